//! Measurements. They print figures and assert no time.

mod roll;
mod topics;
