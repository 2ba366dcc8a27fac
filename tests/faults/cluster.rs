//! Three brokers, and what they say about their cluster.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use klamm_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_rig::network::{KAFKA_PORT, Network};
use klamm_rig::peer::{Peer, View};
use klamm_rig::sandbox::Sandbox;
use klamm_rig::store_link::controller_in;
use klamm_rig::wait;
use klamm_wire::BrokerId;
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};

use crate::broker::Broker;
use crate::checker::transactions::Ends;
use crate::plan::Aim;
use crate::{PATIENCE, pipeline, transactions};

pub const BROKERS: usize = 3;
pub const PARTITIONS: i32 = 6;
pub const TOPIC: &str = "faults";
pub const GROUP: &str = "faults";

/// With their numbers of partitions.
const CREATED_TOPICS: [(&str, i32); 3] = [
    (TOPIC, PARTITIONS),
    (transactions::TOPIC, transactions::PARTITIONS),
    (pipeline::TOPIC, pipeline::PARTITIONS),
];
const INTERNAL_TOPICS: [(&str, i32); 2] = [(OFFSETS_TOPIC, 1), (TRANSACTIONS_TOPIC, 1)];

/// A fault is not held up for long by a broker that cannot say whom to aim at.
const AIM_LIMIT: Duration = Duration::from_millis(100);

pub struct Cluster {
    pub network: Network,
    pub brokers: Vec<Broker>,
    store: PathBuf,
    /// The newest that any broker has given.
    view: View,
}

impl Cluster {
    pub fn start(sandbox: &Sandbox, folder: &Path) -> Result<Self> {
        let network = Network::build(sandbox, BROKERS)?;
        let brokers = (0..BROKERS).map(|id| Broker::new(id, network, folder));
        let brokers = brokers.collect::<Result<_>>()?;
        let view = View(Default::default());
        let mut cluster = Self { network, brokers, store: folder.join("store"), view };
        cluster.brokers.iter_mut().try_for_each(Broker::start)?;
        cluster.await_health(&INTERNAL_TOPICS.map(|(topic, _)| topic))?;
        for (topic, partitions) in CREATED_TOPICS {
            let leaders: Vec<_> = (0..BROKERS).cycle().take(partitions as usize).collect();
            cluster.peer(0, PATIENCE)?.create_topic(topic, &leaders, BROKERS)?;
        }
        cluster.await_health(&CREATED_TOPICS.map(|(topic, _)| topic))?;
        Ok(cluster)
    }

    pub fn bootstrap(&self) -> String {
        let addresses = (0..BROKERS).map(|id| self.network.address(id, KAFKA_PORT).to_string());
        addresses.collect::<Vec<_>>().join(",")
    }

    /// Waits until every broker is ready, knows `topics`, and sees every replica in sync.
    pub fn await_health(&mut self, topics: &[&str]) -> Result<()> {
        let outcome = wait::until("the cluster to be healthy", PATIENCE, || {
            self.brokers.iter_mut().try_for_each(Broker::ensure_alive)?;
            // First, since the view of a moment ago may list a restarted broker as still in sync.
            if !self.brokers.iter().all(Broker::is_ready) {
                return Ok(None);
            }
            for id in 0..BROKERS {
                let Ok(view) = self.peer(id, PATIENCE)?.view() else { return Ok(None) };
                self.view = view;
                let has_topics = topics.iter().all(|topic| self.view.topic(topic).is_some());
                if !has_topics || !self.view.is_whole(BROKERS) {
                    return Ok(None);
                }
            }
            Ok(Some(()))
        });
        outcome.with_context(|| {
            let ready: Vec<_> = self.brokers.iter().map(Broker::is_ready).collect();
            format!("ready: {ready:?}; the last view: {:?}", self.view)
        })
    }

    pub fn resolve(&mut self, aim: Aim) -> Result<usize> {
        let (topic, index) = match aim {
            Aim::Broker(id) => return Ok(id),
            Aim::Controller => return Ok(controller_in(&self.store)?.0),
            Aim::LeaderOf(index) => (TOPIC, index),
            Aim::GroupCoordinator => (OFFSETS_TOPIC, 0),
            Aim::TransactionCoordinator => (TRANSACTIONS_TOPIC, 0),
        };
        self.leader_of(topic, index)
    }

    fn leader_of(&mut self, topic: &str, index: i32) -> Result<usize> {
        let before = self.view.leader(topic, index);
        for id in (0..BROKERS).filter(|&id| self.brokers[id].is_running()) {
            if let Ok(view) = self.peer(id, AIM_LIMIT)?.view()
                && view.leader_epochs() > self.view.leader_epochs()
            {
                self.view = view;
            }
        }
        Ok(self.view.leader(topic, index).or(before).unwrap_or(0))
    }

    /// How often a partition's leader has changed, and how often the controller.
    pub fn elections(&self) -> Result<(i64, u64)> {
        Ok((self.view.leader_epochs(), controller_in(&self.store)?.1 - 1))
    }

    /// A group's committed offset in each partition.
    pub fn committed_offsets(&mut self, group: &str) -> Result<Vec<Option<i64>>> {
        let group = OffsetFetchRequestGroup { group_id: group.into(), ..Default::default() };
        let groups = vec![OffsetFetchRequestGroup { topics: None, ..group }];
        let request = OffsetFetchRequest { groups, ..Default::default() };
        let group = wait::until("the coordinator to answer", PATIENCE, || {
            let coordinator = self.resolve(Aim::GroupCoordinator)?;
            let mut response = self.peer(coordinator, PATIENCE)?.call(&request)?;
            Ok(response.groups.pop_if(|group| group.error_code.is_ok()))
        })?;
        let mut offsets = vec![None; PARTITIONS as usize];
        for partition in group.topics.iter().flat_map(|topic| &topic.partitions) {
            offsets[partition.partition_index as usize] =
                partition.committed_offset.known().map(|offset| offset.0);
        }
        Ok(offsets)
    }

    /// Every partition's ends, once no transaction is open or when patience runs out.
    pub fn ends_once_stable(&mut self) -> Result<Vec<Ends>> {
        let mut latest = None;
        let outcome = wait::until("all transactions to end", PATIENCE, || {
            let ends = all_partitions().map(|(topic, index)| self.ends(topic, index));
            let Some(ends) = ends.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
            let ends = latest.insert(ends);
            Ok(ends.iter().all(|it| it.last_stable == it.high_watermark).then_some(()))
        });
        latest.with_context(|| format!("some partition never told its ends: {outcome:?}"))
    }

    fn ends(&mut self, topic: &str, partition_index: i32) -> Result<Option<Ends>> {
        let leader = self.leader_of(topic, partition_index)?;
        let mut peer = self.peer(leader, PATIENCE)?;
        let mut end = |isolation_level| {
            let latest =
                ListOffsetsPartition { partition_index, timestamp: -1, ..Default::default() };
            let topics = vec![ListOffsetsTopic { name: topic.into(), partitions: vec![latest] }];
            let request = ListOffsetsRequest {
                replica_id: BrokerId(-1),
                isolation_level,
                topics,
                timeout_ms: 0,
            };
            let mut answers = peer.call(&request)?.topics.into_iter().flat_map(|it| it.partitions);
            anyhow::Ok(answers.find(|it| it.error_code.is_ok()).map(|it| it.offset.0))
        };
        let partition = format!("{topic}-{partition_index}");
        let ends = end(1)?.zip(end(0)?);
        Ok(ends.map(|(last_stable, high_watermark)| Ends {
            partition,
            last_stable,
            high_watermark,
        }))
    }

    /// Waits until all replicas of each partition hold the same bytes.
    pub fn await_identical_logs(&self) -> Result<()> {
        for name in all_partitions().map(|(topic, index)| format!("{topic}-{index}")) {
            wait::until(&format!("the replicas of {name} to be identical"), PATIENCE, || {
                let logs = self.brokers.iter().map(|broker| broker.stored(&name));
                let logs = logs.collect::<Result<Vec<_>>>()?;
                Ok(logs.iter().all(|log| !log.is_empty() && *log == logs[0]).then_some(()))
            })?;
        }
        Ok(())
    }

    fn peer(&self, id: usize, limit: Duration) -> Result<Peer> {
        Peer::new(self.network.address(id, KAFKA_PORT), limit)
    }
}

fn all_partitions() -> impl Iterator<Item = (&'static str, i32)> {
    let topics = CREATED_TOPICS.into_iter().chain(INTERNAL_TOPICS);
    topics.flat_map(|(topic, partitions)| (0..partitions).map(move |index| (topic, index)))
}
