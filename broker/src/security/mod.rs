//! Who a client is, what it may do, and how fast.

mod access;
mod certificates;
mod gate;
mod meters;
mod sasl;

pub use access::{Access, Identity, Resource};
pub use gate::{Gate, GateError};
pub use meters::{Meters, Quota};
pub use sasl::{Passage, SaslSession};
