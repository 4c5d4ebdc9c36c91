//! The process's one Wasmtime engine, and the pool that instances come from.

use std::sync::OnceLock;

use tokio::sync::Semaphore;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use super::MIB;

/// Each slot reserves address space, not memory.
const POOL_INSTANCES: usize = 1024;
const STACK_BYTES: usize = 512 * 1024;
pub(super) const TABLE_ELEMENTS: usize = 20_000;

/// One permit per instance, so that a full pool means a wait and not an error.
pub(super) static SLOTS: Semaphore = Semaphore::const_new(POOL_INSTANCES);

/// Whether an instance may be kept between calls. Idle ones never take more
/// than half of the pool, so a call cannot wait on one that waits on it.
pub(super) fn has_spare_slots() -> bool {
    SLOTS.available_permits() > POOL_INSTANCES / 2
}

/// The engine that runs guests: pooled, where the system grants the address space.
pub(super) fn shared() -> wasmtime::Result<&'static Engine> {
    static ENGINE: OnceLock<wasmtime::Result<Engine>> = OnceLock::new();
    let engine = ENGINE.get_or_init(|| {
        Engine::new(config().allocation_strategy(pool())).or_else(|error| {
            tracing::warn!("plugins run slower, because their pool cannot be reserved: {error:#}");
            unpooled()
        })
    });
    engine.as_ref().map_err(|error| wasmtime::format_err!("{error:#}"))
}

/// An engine that maps each instance on demand. It compiles the same code.
pub(super) fn unpooled() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .max_wasm_stack(STACK_BYTES)
        .wasm_multi_memory(false)
        .wasm_memory64(false)
        .relaxed_simd_deterministic(true)
        // A trap stays cheap, and a guest reports its own panics.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    config
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_core_instances(POOL_INSTANCES as u32)
        .total_memories(POOL_INSTANCES as u32)
        .total_tables(POOL_INSTANCES as u32)
        .table_elements(TABLE_ELEMENTS)
        .table_keep_resident(64 * 1024)
        // Rewriting the pages that a call touched beats faulting them in again.
        .linear_memory_keep_resident(MIB)
        .pagemap_scan(Enabled::Auto);
    pool
}
