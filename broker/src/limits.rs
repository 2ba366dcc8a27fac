//! Fits the broker's limits into those of its process. `docs/limits.md` lists them all.

use klamm_settings::BrokerSettings;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::info;

/// Log files kept open at most. Others are reopened when they are used.
const MAX_OPEN_LOG_FILES: usize = 4000;
/// Files kept back for event loops, fetchers, HTTP, the store and files in brief use.
const MAX_SPARE_FILES: usize = 1000;

/// Under a limit on address space, the fraction of it that each of these may take.
const POOL_DIVISOR: usize = 64;
const GROUPS_DIVISOR: usize = 8;
const TRANSACTIONS_DIVISOR: usize = 16;
const ADDRESS_BYTES_PER_CONNECTION: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub open_log_files: usize,
    /// Whatever `max.connections` says, which may change.
    pub connections: usize,
    pub pool_bytes: usize,
    pub group_bytes: usize,
    pub transaction_bytes: usize,
}

impl Limits {
    /// Also raises the limit on open files as far as it goes. Call it before starting threads.
    pub fn of_process(settings: &BrokerSettings) -> Self {
        let maximum = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        let current = |resource| usize::try_from(getrlimit(resource).current?).ok();
        let (files, address_bytes) = (current(Resource::Nofile), current(Resource::As));
        if let Some(address_bytes) = address_bytes {
            limit_malloc_arenas(address_bytes);
        }
        let limits = Self::within(
            settings,
            files.unwrap_or(usize::MAX),
            address_bytes.unwrap_or(usize::MAX),
        );
        let Self { open_log_files, connections, pool_bytes, group_bytes, transaction_bytes } =
            limits;
        let connections = connections.min(settings.max_connections);
        info!(
            connections,
            open_log_files, pool_bytes, group_bytes, transaction_bytes, "limits in force"
        );
        limits
    }

    fn within(settings: &BrokerSettings, files: usize, address_bytes: usize) -> Self {
        let open_log_files = (files / 2).min(MAX_OPEN_LOG_FILES);
        let spare_files = (files / 4).min(MAX_SPARE_FILES);
        Self {
            open_log_files,
            connections: (files - open_log_files - spare_files)
                .min(address_bytes / ADDRESS_BYTES_PER_CONNECTION),
            pool_bytes: settings.socket_memory_pool_bytes.min(address_bytes / POOL_DIVISOR),
            group_bytes: settings.group_memory_max_bytes.min(address_bytes / GROUPS_DIVISOR),
            transaction_bytes: (settings.transaction_memory_max_bytes)
                .min(address_bytes / TRANSACTIONS_DIVISOR),
        }
    }
}

/// glibc reserves 64 MiB of address space for each thread's arena, used or not. This keeps all
/// arenas to a sixteenth of the limit.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "no library wraps mallopt")]
fn limit_malloc_arenas(address_bytes: usize) {
    let arenas = (address_bytes >> 30).max(1).try_into().unwrap_or(i32::MAX);
    // SAFETY: it takes two integers, and no other thread is allocating yet.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas) };
}

#[cfg(not(target_env = "gnu"))]
fn limit_malloc_arenas(_address_bytes: usize) {}
