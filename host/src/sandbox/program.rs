//! A guest's code, compiled on first use, and the choice of where each call runs.

use std::{
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, oneshot};

use super::{
    Budget, CodeCache, Fault, Instance, Lane, MIB, Outcome, Usage, engine, instance::Linked,
};

/// What a call may use on an async worker: a few hundred microseconds.
const INLINE_FUEL: u64 = 3_000_000;
const INLINE_MEMORY_BYTES: usize = 4 * MIB;
const INLINE_INPUT_BYTES: usize = 256 * 1024;
/// Catches work that fuel underrates, such as faulting in pages.
const INLINE_TIME: Duration = Duration::from_millis(5);
/// So that code which cannot be compiled here does not start a compiler on every call.
const COMPILE_RETRY: Duration = Duration::from_secs(30);

/// A function that a guest may export.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Export {
    Normalize,
    Filter,
    Merge,
    Rank,
    /// The template engine's.
    Render,
    /// Takes a program's prelude.
    Load,
}

impl Export {
    pub(super) const ALL: [Self; 6] =
        [Self::Normalize, Self::Filter, Self::Merge, Self::Rank, Self::Render, Self::Load];

    pub fn name(self) -> &'static str {
        match self {
            Self::Normalize => "feedloom_normalize",
            Self::Filter => "feedloom_filter",
            Self::Merge => "feedloom_merge",
            Self::Rank => "feedloom_rank",
            Self::Render => "feedloom_render",
            Self::Load => "feedloom_load",
        }
    }
}

/// A module, and its machine code once anything has needed it.
pub struct Code {
    wasm: Bytes,
    digest: OnceLock<String>,
    cache: CodeCache,
    linked: OnceCell<Arc<Linked>>,
    last_failure: Mutex<Option<(Instant, Fault)>>,
}

impl Code {
    pub fn new(wasm: Bytes, cache: &CodeCache) -> Arc<Self> {
        let (digest, linked, last_failure) = Default::default();
        Arc::new(Self { wasm, digest, cache: cache.clone(), linked, last_failure })
    }

    pub fn wasm(&self) -> &Bytes {
        &self.wasm
    }

    /// The module's SHA-256, in hexadecimal.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| hex::encode(Sha256::digest(&self.wasm)))
    }

    /// Compiles the module or loads it from the cache, unless that is done.
    pub async fn prepare(self: &Arc<Self>) -> Result<(), Fault> {
        self.linked().await.map(drop)
    }

    async fn linked(self: &Arc<Self>) -> Result<&Arc<Linked>, Fault> {
        match self.linked.get() {
            Some(linked) => Ok(linked),
            None => {
                Box::pin(self.linked.get_or_try_init(|| self.link_unless_it_just_failed())).await
            }
        }
    }

    async fn link_unless_it_just_failed(self: &Arc<Self>) -> Result<Arc<Linked>, Fault> {
        if let Some((when, fault)) = &*self.last_failure.lock()
            && when.elapsed() < COMPILE_RETRY
        {
            return Err(fault.clone());
        }
        let linked = self.clone().link().await;
        linked
            .inspect_err(|fault| *self.last_failure.lock() = Some((Instant::now(), fault.clone())))
    }

    /// A thread of its own, because the runtime would wait for it at shutdown.
    async fn link(self: Arc<Self>) -> Result<Arc<Linked>, Fault> {
        let (sender, receiver) = oneshot::channel();
        let link = move || {
            let module = self.cache.module(&self.wasm, self.digest());
            let _ = sender.send(module.and_then(|module| Linked::new(&module)));
        };
        let thread = thread::Builder::new().name("compiler".into()).spawn(link);
        thread.map_err(|error| Fault::Load(error.to_string()))?;
        let linked = receiver.await.map_err(|_| Fault::Load("the compiler crashed".into()))?;
        linked.map(Arc::new).map_err(|error| Fault::Load(format!("{error:#}")))
    }
}

/// Code, and what each of its instances is given before its first call.
#[derive(Clone)]
pub struct Program {
    pub code: Arc<Code>,
    /// The input of [`Export::Load`], with its budget.
    pub prelude: Option<(Bytes, Budget)>,
}

impl Program {
    /// Calls `export` in the instance in `kept`, or else in a fresh one, and
    /// leaves there an instance that is fit for another call, if any.
    pub async fn call(
        &self,
        kept: &mut Option<Instance>,
        lane: &Lane,
        export: Export,
        input: Vec<u8>,
        budget: Budget,
    ) -> Outcome<Vec<u8>> {
        let linked = match self.code.linked().await {
            Ok(linked) => linked,
            Err(fault) => return Outcome::refused(fault),
        };
        if !lane.is_slow()
            && input.len() <= INLINE_INPUT_BYTES
            && let Some(mut instance) = kept.take().or_else(|| self.quick_instance(linked))
        {
            let slice = Budget {
                fuel: budget.fuel.min(INLINE_FUEL),
                memory_bytes: budget.memory_bytes.min(INLINE_MEMORY_BYTES),
                ..budget
            };
            let outcome = instance.call(linked, export, &input, slice);
            let overran = matches!(outcome.result, Err(Fault::Fuel(_) | Fault::Memory(_)));
            lane.note_length(overran || is_long(outcome.usage));
            if !overran {
                lane.note_result(outcome.result.is_err());
                *kept = keep(instance, &outcome);
                return Outcome { budget, ..outcome };
            }
        }
        // Boxed, so that the common case does not carry this one's state.
        let long = Box::pin(self.call_in_lane(linked.clone(), kept, lane, export, input, budget));
        long.await.unwrap_or_else(Outcome::refused)
    }

    /// A fresh instance, if making one takes neither a wait nor a prelude.
    fn quick_instance(&self, linked: &Linked) -> Option<Instance> {
        let slot = self.prelude.is_none().then(|| engine::SLOTS.try_acquire().ok())??;
        Some(Instance::new(linked, slot))
    }

    async fn call_in_lane(
        &self,
        linked: Arc<Linked>,
        kept: &mut Option<Instance>,
        lane: &Lane,
        export: Export,
        input: Vec<u8>,
        budget: Budget,
    ) -> Result<Outcome<Vec<u8>>, Fault> {
        let turn = match lane.try_turn() {
            Some(turn) => turn,
            None => {
                // One plugin's queue must not hold the slots that others need.
                *kept = None;
                lane.turn().await?
            }
        };
        let mut instance = match kept.take() {
            Some(instance) => instance,
            None => Instance::new(&linked, lane.wait_for(engine::SLOTS.acquire()).await?),
        };
        let prelude = self.prelude.clone().filter(|_| !instance.is_started());
        let call = move || {
            let loaded = prelude
                .map(|(prelude, budget)| instance.call(&linked, Export::Load, &prelude, budget));
            let outcome = match loaded {
                Some(failed) if failed.result.is_err() => failed,
                _ => instance.call(&linked, export, &input, budget),
            };
            let instance = keep(instance, &outcome);
            (outcome, instance)
        };
        let (outcome, instance) = turn.run(call).await?;
        lane.note_length(is_long(outcome.usage));
        lane.note_result(outcome.result.is_err());
        *kept = instance;
        Ok(outcome)
    }
}

fn is_long(usage: Usage) -> bool {
    usage.fuel >= INLINE_FUEL
        || usage.memory_bytes > INLINE_MEMORY_BYTES
        || usage.time > INLINE_TIME
}

fn keep(instance: Instance, outcome: &Outcome<Vec<u8>>) -> Option<Instance> {
    let small = instance.memory_bytes() <= INLINE_MEMORY_BYTES;
    (outcome.result.is_ok() && small && engine::has_spare_slots()).then_some(instance)
}
