//! The transaction coordinator, driven by scripts and by seeded crashes.

mod crashes;
mod formats;
mod scenarios;
mod script;
mod world;
