//! The plan against the brokers' real controller: transcripts, and properties of random histories.

mod properties;
mod transcripts;
mod world;
