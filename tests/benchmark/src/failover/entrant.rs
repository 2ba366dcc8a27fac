//! Three brokers of one contender on a network of their own, and the questions put to them.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use klamm_rig::network::{KAFKA_PORT, Network};
use klamm_rig::peer::{Peer, View};
use klamm_rig::sandbox::Sandbox;
use klamm_rig::store_link::controller_in;
use klamm_rig::wait;
use klamm_wire::Records;
use klamm_wire::batch::BatchBuilder;
use klamm_wire::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};

use crate::Options;
use crate::cluster::{Cluster, Contender, Security, Site};
use crate::tools::Tools;

pub const BROKERS: usize = 3;
pub const LIMIT: Duration = Duration::from_secs(180);
const CALL_LIMIT: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_millis(5);

pub struct Entrant {
    pub name: &'static str,
    pub cluster: Cluster,
    pub network: Network,
    peers: Vec<Peer>,
}

impl Entrant {
    pub fn start(
        name: &'static str,
        contender: Contender,
        extra_settings: &str,
        sandbox: &Sandbox,
        options: &Options,
    ) -> Result<Self> {
        eprintln!("starting {name}");
        let network = Network::build(sandbox, BROKERS)?;
        let site = (Site::Hosts(network), Security::Plain);
        let cluster = Cluster::start(contender, BROKERS, site, extra_settings, options)?;
        let peers = (0..BROKERS).map(|id| Peer::new(network.address(id, KAFKA_PORT), CALL_LIMIT));
        let mut entrant = Self { name, cluster, network, peers: peers.collect::<Result<_>>()? };
        entrant.await_health(|_| true)?;
        Ok(entrant)
    }

    /// Waits until every broker sees all replicas in sync, and whatever else is `wanted`.
    pub fn await_health(&mut self, wanted: impl Fn(&View) -> bool) -> Result<()> {
        wait::until(&format!("{} to be healthy", self.name), LIMIT, || {
            self.cluster.ensure_running()?;
            let mut views = self.peers.iter_mut().map(Peer::view);
            let is_good = |view: View| view.is_whole(BROKERS) && wanted(&view);
            Ok(views.all(|view| view.is_ok_and(is_good)).then_some(()))
        })
    }

    /// Each broker leads the partition with its own number. Returns once all have taken a write.
    pub fn create_topic(&mut self, topic: &str) -> Result<()> {
        let leaders: Vec<_> = (0..BROKERS).collect();
        self.patient_peer()?.create_topic(topic, &leaders, BROKERS)?;
        self.await_health(|view| (0..BROKERS).all(|id| view.leader(topic, id as i32) == Some(id)))?;
        (0..BROKERS).try_for_each(|id| {
            wait::until(&format!("{} to take a first write", self.name), LIMIT, || {
                let view = self.peers[id].view();
                Ok(view.is_ok_and(|view| self.write(id, &view, topic, id)).then_some(()))
            })
        })
    }

    /// Waits until a survivor names another leader for `victim`'s partition, and that takes a write.
    pub fn await_successor(&mut self, victim: usize, topic: &str) -> Result<()> {
        let start = Instant::now();
        loop {
            for survivor in (0..BROKERS).filter(|&id| id != victim) {
                if let Ok(view) = self.peers[survivor].view()
                    && let Some(leader) = view.leader(topic, victim as i32)
                    && leader != victim
                    && self.write(leader, &view, topic, victim)
                {
                    return Ok(());
                }
            }
            ensure!(start.elapsed() < LIMIT, "no new leader took a write within {LIMIT:?}");
            wait::sleep(PROBE_INTERVAL)?;
        }
    }

    /// The active controller's id and epoch. Kafka's Metadata names a broker at random instead.
    pub fn controller(&self, tools: &mut Tools) -> Result<(usize, u64)> {
        match self.cluster.contender {
            Contender::Kafka => tools.quorum_leader(&self.cluster),
            Contender::Klamm => controller_in(&self.cluster.store()),
        }
    }

    pub fn patient_peer(&self) -> Result<Peer> {
        Peer::new(self.network.address(0, KAFKA_PORT), LIMIT)
    }

    /// Whether `broker` acknowledges a record with acks=all.
    fn write(&mut self, broker: usize, view: &View, topic: &str, index: usize) -> bool {
        let Some(topic_id) = view.topic(topic).map(|topic| topic.topic_id) else { return false };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut batch = BatchBuilder::new(now.as_millis() as i64);
        batch.push(None, Some(b"probe"));
        let records = Records::Bytes(batch.finish().to_bytes());
        let partition_data = vec![PartitionProduceData { index: index as i32, records }];
        let request = ProduceRequest {
            acks: -1,
            timeout_ms: CALL_LIMIT.as_millis() as i32,
            topic_data: vec![TopicProduceData { name: topic.into(), topic_id, partition_data }],
            ..Default::default()
        };
        self.peers[broker].call(&request).is_ok_and(|response| {
            let mut answers = response.responses.iter().flat_map(|it| &it.partition_responses);
            answers.next().is_some_and(|answer| answer.error_code.is_ok())
        })
    }
}
