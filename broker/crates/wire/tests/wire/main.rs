//! The wire crate through its public API, with `kafka-protocol` as an oracle.

/// Calls `$check::<Ours, Theirs>()` for every request that the oracle knows too.
macro_rules! for_each_api {
    ($check:ident) => {
        klamm_wire::with_kafka_requests!(for_each_api!($check:))
    };
    ($check:ident: $($module:ident::$name:ident)*) => {
        [$($check::<klamm_wire::messages::$module::$name, kafka_protocol::messages::$name>()),*]
    };
}

mod allocation;
mod batches;
mod client;
mod codecs;
mod debug_tree;
mod hostile;
mod messages;
mod oracle;
mod samples;
