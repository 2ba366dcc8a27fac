//! The group coordinator, driven by scripts. The transcripts are in `snapshots/`.

mod compacted;
mod consumer_scenarios;
mod fleet;
mod formats;
mod ownership;
mod removal_scenarios;
mod render;
mod replay;
mod scenarios;
mod script;
mod transaction_scenarios;
mod world;
