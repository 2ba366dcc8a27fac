//! One partition's replication rules: who is in sync, where the high watermark stands, and where
//! two logs part. There is no I/O and no clock: `now` is any monotonic time that the caller keeps.

mod divergence;
mod error;
mod gaps;
mod leader;
mod log;
mod progress;
mod replica;

pub use error::PartitionError;
pub use leader::{Assignment, IsrAnswer, Leader, Refusal};
pub use log::ReplicaLog;
pub use replica::{
    Acks, Admitted, Answer, Assigned, Bound, Followed, Guard, Position, Protocol, Reader, Replica,
    Terms, Uncommitted, Write,
};
