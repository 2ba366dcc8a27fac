//! The consumer-group state machine. It has no socket, disk or clock: time is an argument, and
//! records and responses are returned for the caller to append and deliver.

mod cluster;
pub mod groups;
mod machine;
mod recovery;
mod running;
mod tally;
mod timers;

pub use cluster::{Cluster, GroupTiming, TopicInfo};
pub use machine::{Effects, EncodedRecord, Now, RecordError, StateMachine, Token};
pub use recovery::{Progress, Recovery, RecoveryError};
pub use running::{Held, Running, Undone, build_batch};
