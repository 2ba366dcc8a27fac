//! This broker's replicas: what it hosts, leading and following, and the threads that look after them.

mod backlogs;
mod bell;
mod commit;
mod fetcher;
mod hosted;
mod isr_keeper;
mod log_keeper;
mod markers;
mod parked;
mod partition;
mod refusals;
mod replicas;
mod throttle;
mod verification;
mod waiters;
mod worklist;

use std::io;
use std::sync::Arc;

pub use backlogs::describe_backlogs;
pub use bell::Bell;
pub use commit::{Pending, await_commit};
pub use hosted::{Hosted, HostedTopic, TopicKey};
pub use isr_keeper::Proposals;
pub use klamm_replica::{
    Acks, Bound, Guard, PartitionError, Position, Protocol, Reader, Terms, Uncommitted, Write,
};
pub use markers::{markers_response, write_markers};
pub use parked::{Seen, await_change, await_change_or};
pub use partition::{Extent, Fetched, Isolation, OffsetQuery, Partition, Read, Tripwire, Written};
pub use refusals::Refusals;
pub use replicas::Replicas;
pub use throttle::{Throttle, throttled_rate};
pub use verification::{Claim, protocol_of, verify};
pub use waiters::Watcher;

use crate::broker::Broker;
use crate::threads;

/// Starts the threads that do what no request triggers. Fetchers start as they are needed.
pub fn start(broker: &Arc<Broker>, proposals: Proposals) -> io::Result<()> {
    let shared = broker.clone();
    threads::spawn("isr-keeper", move || isr_keeper::run(&shared, &proposals))?;
    log_keeper::start(broker)
}
