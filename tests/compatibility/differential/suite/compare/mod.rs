//! Turns responses into trees, finds where two differ, and judges the differences.

pub mod deliberate;
mod diff;
pub mod normalise;
mod records;
pub mod report;
#[cfg(test)]
mod tests;
pub mod value;
