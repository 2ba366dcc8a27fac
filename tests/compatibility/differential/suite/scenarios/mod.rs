//! What is asked of both sides. A scenario states no expectations: Kafka's answers are those.

mod classic_groups;
mod cluster;
mod configs;
mod connections;
mod consumer_groups;
mod fetch;
mod group_admin;
mod idempotence;
mod logs;
mod members;
mod metadata;
mod offsets;
mod outage;
mod produce;
mod removal;
mod replicas;
mod security;
mod sessions;
mod topics;
mod transactions;

use std::ops::RangeInclusive;

use anyhow::Result;
use klamm_wire::{ApiKey, Request};

use crate::drive::probe::Probe;

/// What every scenario file uses.
mod prelude {
    pub use anyhow::Result;
    pub use klamm_wire::{BrokerId, LeaderEpoch, Offset};

    pub use super::{Scenario, Stage};
    pub use crate::drive::batches;
    pub use crate::drive::fixtures::Topic;
    pub use crate::drive::probe::Probe;
    pub use crate::drive::requests::*;
}

/// In the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// One broker, and other scenarios meanwhile.
    Shared,
    /// One broker, and nothing else, for changes that everyone would see.
    Alone,
    TwoBrokers,
    /// Two brokers, and one scenario at a time. The last of them may stop a broker.
    Last,
}

pub struct Scenario {
    pub name: &'static str,
    pub stage: Stage,
    pub api: ApiKey,
    pub versions: RangeInclusive<i16>,
    pub play: fn(&mut Probe) -> Result<()>,
}

impl Scenario {
    /// Played once for each version of `R`.
    fn of<R: Request>(name: &'static str, play: fn(&mut Probe) -> Result<()>) -> Self {
        Self { name, stage: Stage::Shared, api: R::KEY, versions: R::VERSIONS, play }
    }

    fn since(self, version: i16) -> Self {
        Self { versions: version..=*self.versions.end(), ..self }
    }

    fn newest(self) -> Self {
        let newest = *self.versions.end();
        self.since(newest)
    }

    fn at(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }
}

pub fn all() -> Vec<Scenario> {
    let files = [
        connections::all,
        produce::all,
        idempotence::all,
        fetch::all,
        sessions::all,
        logs::all,
        metadata::all,
        topics::all,
        configs::all,
        cluster::all,
        classic_groups::all,
        consumer_groups::all,
        offsets::all,
        group_admin::all,
        transactions::all,
        security::all,
        replicas::all,
        removal::all,
        outage::all,
    ];
    files.iter().flat_map(|all| all()).collect()
}
