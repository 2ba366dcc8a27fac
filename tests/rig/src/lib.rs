//! What the suites that run real brokers share: processes, private networks and ways to break them.

pub mod http;
pub mod launch;
pub mod network;
pub mod peer;
pub mod port;
pub mod process;
pub mod sandbox;
pub mod store_link;
pub mod wait;
