//! The state machines of consumer groups and of transactions. They have no socket, disk or clock:
//! time is an argument, and records and responses are returned for the caller to append and deliver.

mod cluster;
pub mod groups;
mod machine;
mod pattern;
mod recovery;
mod running;
mod tally;
mod timers;
pub mod transactions;

pub use cluster::{Cluster, GroupTiming, TopicInfo};
pub use machine::{Effects, EncodedRecord, Now, RecordError, StateMachine, Token};
pub use recovery::{Progress, Recovery, RecoveryError};
pub use running::{Held, Running, Undone, build_batch};
