//! How much one request may ask for. A response can be far larger than its request, so the size
//! of a frame is no bound on the work.

use klamm_wire::DecodeLimits;

use crate::broker::Broker;
use crate::replication::Hosted;

/// Topics, partitions, groups and other array elements in one request, all counted together.
const BASE_ENTRIES: usize = 100_000;
/// A follower's fetch may name every partition, each in a topic of its own.
const ENTRIES_PER_PARTITION: usize = 2;
const MEMORY_BYTES_PER_ENTRY: usize = 160;

const BASE_DECOMPRESSED_BYTES: usize = 64 << 20;
const DECOMPRESSED_BYTES_PER_BYTE: usize = 32;

/// A request between brokers has one field, which may hold a whole request of a client as JSON.
pub const CONTROL: DecodeLimits = DecodeLimits { entries: 0, memory_bytes: 64 << 20 };

/// What the batches of one Produce may decompress to in all. The next ones wait for a retry.
pub fn decompressed_bytes(request_bytes: usize) -> usize {
    request_bytes
        .saturating_mul(DECOMPRESSED_BYTES_PER_BYTE)
        .saturating_add(BASE_DECOMPRESSED_BYTES)
}

pub fn entries(hosted: Option<&Hosted>) -> usize {
    let partitions = hosted.map_or(0, |hosted| hosted.image().load().partitions());
    BASE_ENTRIES + ENTRIES_PER_PARTITION * partitions
}

pub fn of_request(broker: &Broker, body_bytes: usize) -> DecodeLimits {
    // Each entry takes a byte, so only a large request needs a look at the cluster.
    let hosted = (body_bytes > BASE_ENTRIES).then(|| broker.replicas.hosted()).flatten();
    let entries = entries(hosted.as_deref());
    DecodeLimits { entries, memory_bytes: entries * MEMORY_BYTES_PER_ENTRY }
}
