//! One instance of a guest, and one call into it on the current thread.

use std::{mem, time::Instant};

use tokio::sync::SemaphorePermit;
use wasmtime::{
    Caller, Extern, ExternType, InstancePre, Linker, Memory, Module, ModuleExport, ResourceLimiter,
    Store, Trap, ValType, bail, format_err,
};

use super::{Budget, Export, Fault, Level, LogLine, Outcome, Usage, engine};

const LOG_LINES: usize = 32;
const LOG_LINE_BYTES: usize = 2048;
/// The host's share of a log call, which the guest's own fuel would not count.
const LOG_FUEL: u64 = 50;

/// A compiled module, ready to be instantiated.
#[derive(Clone)]
pub(super) struct Linked {
    pre: InstancePre<Guest>,
    memory: ModuleExport,
    alloc: ModuleExport,
    exports: [Option<ModuleExport>; Export::ALL.len()],
}

impl Linked {
    /// Checks the module's imports and the types of its exports.
    pub fn new(module: &Module) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(module.engine());
        linker.func_wrap("feedloom", "log", log)?;
        let function = |name: &str, params: &[ValType], result: ValType| {
            let same = |a: ValType, b: &ValType| ValType::eq(&a, b);
            match module.get_export(name) {
                None => Ok(None),
                Some(ExternType::Func(found))
                    if (found.params().len(), found.results().len()) == (params.len(), 1)
                        && found.params().zip(params).all(|(a, b)| same(a, b))
                        && found.results().all(|a| same(a, &result)) =>
                {
                    Ok(module.get_export_index(name))
                }
                Some(_) => bail!("`{name}` must be a function from {params:?} to {result}"),
            }
        };
        let mut exports = [None; Export::ALL.len()];
        for (slot, export) in exports.iter_mut().zip(Export::ALL) {
            *slot = function(export.name(), &[ValType::I32, ValType::I32], ValType::I64)?;
        }
        let alloc = function("feedloom_alloc", &[ValType::I32], ValType::I32)?;
        let memory = module.get_export("memory").filter(|found| found.memory().is_some());
        let memory = memory.and_then(|_| module.get_export_index("memory"));
        Ok(Self {
            pre: linker.instantiate_pre(module)?,
            memory: memory.ok_or_else(|| format_err!("it exports no `memory`"))?,
            alloc: alloc.ok_or_else(|| format_err!("it exports no `feedloom_alloc`"))?,
            exports,
        })
    }
}

/// A guest's memory and globals. After a fault it must be dropped.
pub struct Instance {
    store: Store<Guest>,
    /// Made by the first call, so that a start function spends that call's fuel.
    started: Option<(wasmtime::Instance, Memory)>,
    // Declared last, so that the slot is free before the permit is.
    _slot: SemaphorePermit<'static>,
}

impl Instance {
    pub(super) fn new(linked: &Linked, slot: SemaphorePermit<'static>) -> Self {
        let mut store = Store::new(linked.pre.module().engine(), Guest::default());
        store.limiter(|guest| guest);
        Self { store, started: None, _slot: slot }
    }

    pub(super) fn is_started(&self) -> bool {
        self.started.is_some()
    }

    /// The size of its linear memory, which never shrinks.
    pub fn memory_bytes(&self) -> usize {
        self.store.data().memory_bytes
    }

    pub(super) fn call(
        &mut self,
        linked: &Linked,
        export: Export,
        input: &[u8],
        budget: Budget,
    ) -> Outcome<Vec<u8>> {
        let start = Instant::now();
        self.store.data_mut().memory_limit_bytes = budget.memory_bytes;
        let result = self.exchange(linked, export, input, budget).map_err(|e| fault(e, budget));
        let usage = Usage {
            fuel: budget.fuel.saturating_sub(self.store.get_fuel().unwrap_or(0)),
            memory_bytes: self.memory_bytes(),
            time: start.elapsed(),
        };
        Outcome { result, budget, usage, logs: self.store.data_mut().take_logs() }
    }

    fn exchange(
        &mut self,
        linked: &Linked,
        export: Export,
        input: &[u8],
        budget: Budget,
    ) -> wasmtime::Result<Vec<u8>> {
        let store = &mut self.store;
        store.set_fuel(budget.fuel)?;
        let missing = |name: &str| Fault::Load(format!("it exports no `{name}`"));
        let (instance, memory) = match self.started {
            Some(started) => started,
            None => {
                let instance = linked.pre.instantiate(&mut *store)?;
                let memory = instance.get_module_export(&mut *store, &linked.memory);
                let memory = memory.and_then(Extern::into_memory);
                *self.started.insert((instance, memory.ok_or_else(|| missing("memory"))?))
            }
        };
        let mut function = |index: Option<ModuleExport>, name| {
            let found = index.and_then(|index| instance.get_module_export(&mut *store, &index));
            found.and_then(Extern::into_func).ok_or_else(|| missing(name))
        };
        let alloc = function(Some(linked.alloc), "feedloom_alloc")?;
        let hook = function(linked.exports[export as usize], export.name())?;

        let len = u32::try_from(input.len())?;
        let ptr = alloc.typed::<u32, u32>(&*store)?.call(&mut *store, len)?;
        let outside = |what: &str| Fault::Answer(format!("{what} lies outside its memory"));
        memory.write(&mut *store, ptr as usize, input).map_err(|_| outside("the input buffer"))?;
        let answer = hook.typed::<(u32, u32), u64>(&*store)?.call(&mut *store, (ptr, len))?;

        let (ptr, len) = ((answer >> 32) as usize, answer as u32 as usize);
        if len > budget.answer_bytes {
            return Err(Fault::Output(budget.answer_bytes).into());
        }
        Ok(slice(memory.data(&*store), ptr, len).ok_or_else(|| outside("it"))?.to_vec())
    }
}

fn slice(memory: &[u8], ptr: usize, len: usize) -> Option<&[u8]> {
    memory.get(ptr..)?.get(..len)
}

fn fault(error: wasmtime::Error, budget: Budget) -> Fault {
    match (error.downcast_ref::<Trap>(), error.downcast_ref::<Fault>()) {
        (Some(Trap::OutOfFuel), _) => Fault::Fuel(budget.fuel),
        (Some(Trap::StackOverflow), _) => Fault::Stack,
        (Some(trap), _) => Fault::Trap(trap.to_string()),
        (None, Some(fault)) => fault.clone(),
        (None, None) => Fault::Load(format!("{error:#}")),
    }
}

/// The host's state for one instance.
#[derive(Default)]
struct Guest {
    memory_bytes: usize,
    memory_limit_bytes: usize,
    logs: Vec<LogLine>,
    dropped_lines: usize,
    logged_error: bool,
}

impl Guest {
    fn take_logs(&mut self) -> Vec<LogLine> {
        self.logged_error = false;
        if self.dropped_lines > 0 {
            let count = mem::take(&mut self.dropped_lines);
            let message = format!("{count} more lines were dropped: a call may log {LOG_LINES}");
            self.logs.push(LogLine { level: Level::Warn, message });
        }
        mem::take(&mut self.logs)
    }
}

impl ResourceLimiter for Guest {
    /// Ends the call, where a refusal would leave the guest to crash without a reason.
    fn memory_growing(&mut self, _: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        if to > self.memory_limit_bytes {
            return Err(Fault::Memory(self.memory_limit_bytes).into());
        }
        self.memory_bytes = to;
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(to <= engine::TABLE_ELEMENTS)
    }

    fn tables(&self) -> usize {
        1
    }
}

/// The one import: `feedloom.log(level, ptr, len)`.
fn log(mut caller: Caller<'_, Guest>, level: u32, ptr: u32, len: u32) -> wasmtime::Result<()> {
    caller.set_fuel(caller.get_fuel()?.saturating_sub(LOG_FUEL))?;
    let level = match level {
        0 => Level::Debug,
        1 => Level::Info,
        2 => Level::Warn,
        _ => Level::Error,
    };
    let guest = caller.data_mut();
    // A panic's message comes last, and must outlive a flood of other lines.
    let first_error = level == Level::Error && !mem::replace(&mut guest.logged_error, true);
    if guest.logs.len() >= LOG_LINES && !first_error {
        guest.dropped_lines += 1;
        return Ok(());
    }
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let len = LOG_LINE_BYTES.min(len as usize);
    let text = memory.and_then(|memory| slice(memory.data(&caller), ptr as usize, len));
    let message = String::from_utf8_lossy(text.ok_or(Trap::MemoryOutOfBounds)?).into_owned();
    caller.data_mut().logs.push(LogLine { level, message });
    Ok(())
}
