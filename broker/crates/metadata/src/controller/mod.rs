//! The active controller: it turns commands and the passing of time into records.

mod access;
mod brokers;
mod configs;
mod election;
mod internal_topics;
mod isr;
mod moves;
mod partitions;
mod sessions;
mod topics;
mod unregister;
mod validation;

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use klamm_settings::{BrokerSettings, Configs};
use klamm_wire::{ApiError, BrokerEpoch, BrokerId, ErrorCode, PartitionId, TopicId};

pub use self::configs::MAX_CONFIGURED_GROUPS;
use self::election::Elections;
use self::sessions::Sessions;
pub use self::validation::{
    MAX_PARTITIONS_PER_CLUSTER, MAX_PARTITIONS_PER_REQUEST, validate_topic_name,
};
use crate::record::MAX_PARTITIONS_PER_RECORD;
use crate::{Broker, Command, Image, Partition, Record, Reply, Topic};

/// Keeps a rebalance from delaying a failover that is queued behind it.
const MAX_PREFERRED_ELECTIONS_PER_TICK: usize = 1000;

/// Decides every change to cluster metadata, on a working image that runs ahead of the store.
///
/// Each call applies its records to that image and returns them. The caller commits each call's
/// records together and in order, and holds a reply until all records up to it are committed. If a
/// commit fails for good, the caller drops the controller. `now` is any monotonic clock.
pub struct Controller {
    image: Image,
    static_settings: Arc<BrokerSettings>,
    /// With the cluster-wide live settings on top. One broker's own never count: the role moves.
    settings: BrokerSettings,
    sessions: Sessions,
    rng: fastrand::Rng,
    /// Applied to `image` during the current call.
    records: Vec<Record>,
    /// Whether the image has been brought in line with this controller's static settings.
    reconciled: bool,
    last_rebalance: Duration,
}

impl Controller {
    /// Takes over `image` as broker `me`.
    ///
    /// Every unfenced broker gets a fresh session, except that the `predecessor`, whose silence may
    /// be the reason for the takeover, gets only the given time. Topic ids come from `seed`, so
    /// no two controllers may have the same.
    pub fn new(
        image: Image,
        settings: Arc<BrokerSettings>,
        me: BrokerId,
        predecessor: Option<(BrokerId, Duration)>,
        seed: u64,
        now: Duration,
    ) -> Self {
        let timeout = settings.broker_session_timeout;
        let mut sessions = Sessions::new(me, timeout);
        for broker in image.brokers().filter(|broker| !broker.is_fenced()) {
            let grace = match predecessor {
                Some((id, grace)) if id == broker.id && id != me => grace.min(timeout),
                _ => timeout,
            };
            sessions.presume_alive(broker.id, now.saturating_add(grace));
        }
        Self {
            settings: settings.with_live(image.cluster_configs(), &Configs::new()),
            static_settings: settings,
            image,
            sessions,
            rng: fastrand::Rng::with_seed(seed),
            records: Vec::new(),
            reconciled: false,
            last_rebalance: now,
        }
    }

    /// The working image, which has records that may never be committed.
    pub fn image(&self) -> &Image {
        &self.image
    }

    pub fn handle(&mut self, command: Command, now: Duration) -> (Vec<Record>, Reply) {
        self.reconcile_once();
        let reply = match command {
            Command::Register(registration) => self.register(registration, now),
            Command::Heartbeat(heartbeat) => self.heartbeat(heartbeat, now),
            Command::Leave { id, epoch } => self.leave(id, epoch),
            Command::Unregister(id) => self.unregister(id),
            Command::AlterIsr { leader, epoch, changes } => self.alter_isr(leader, epoch, &changes),
            Command::CreateTopics { topics, validate_only } => {
                Ok(self.rehearse_if(validate_only, |this| this.create_topics(&topics)))
            }
            Command::DeleteTopics { topics } => Ok(self.delete_topics(&topics)),
            Command::CreatePartitions { topics, validate_only } => {
                Ok(self.rehearse_if(validate_only, |this| this.create_partitions(&topics)))
            }
            Command::AlterConfigs { changes, validate_only } => {
                Ok(self.alter_configs(&changes, validate_only))
            }
            Command::Reassign { topics, may_resize } => Ok(self.reassign(&topics, may_resize)),
            Command::ElectLeaders { election, topics } => Ok(self.elect_leaders(election, &topics)),
            Command::CreateAcls(acls) => Ok(self.create_acls(acls)),
            Command::DeleteAcls(filters) => self.delete_acls(&filters),
            Command::AlterCredentials(changes) => Ok(self.alter_credentials(changes)),
            Command::AlterQuotas { changes, validate_only } => {
                Ok(self.alter_quotas(changes, validate_only))
            }
        };
        (mem::take(&mut self.records), reply.unwrap_or_else(Reply::Refused))
    }

    /// Fences silent brokers and moves leaderships back to preferred replicas. Call it a few times
    /// a second: when nothing is due it only looks at each session.
    pub fn tick(&mut self, now: Duration) -> Vec<Record> {
        self.reconcile_once();
        let silent = self.sessions.end_expired(now);
        self.fence(&silent);
        let rebalance_at =
            self.last_rebalance.saturating_add(self.settings.leader_imbalance_check_interval);
        if self.settings.auto_leader_rebalance_enable && now >= rebalance_at {
            self.elect_preferred_leaders(now);
        }
        mem::take(&mut self.records)
    }

    /// Fences a broker whose connection closed and whose address then refused a new one.
    pub fn broker_died(&mut self, id: BrokerId, epoch: BrokerEpoch) -> Vec<Record> {
        self.reconcile_once();
        if self.registered(id, epoch).is_ok() {
            self.sessions.end(id);
            self.fence(&[id]);
        }
        mem::take(&mut self.records)
    }

    /// Gives every open session its full time again, after a spell in which none could be renewed.
    pub fn renew_sessions(&mut self, now: Duration) {
        self.sessions.renew_all(now);
    }

    /// The predecessor may have run with other static settings.
    fn reconcile_once(&mut self) {
        if !mem::replace(&mut self.reconciled, true) {
            self.apply_settings_to_topics();
            self.provide_internal_topics();
        }
    }

    /// Runs `decide`, and with `validate_only` takes back all that it did.
    fn rehearse_if(
        &mut self,
        validate_only: bool,
        decide: impl FnOnce(&mut Self) -> Reply,
    ) -> Reply {
        let saved = validate_only.then(|| (self.image.clone(), mem::take(&mut self.records)));
        let reply = decide(self);
        if let Some(saved) = saved {
            (self.image, self.records) = saved;
        }
        reply
    }

    fn elect_preferred_leaders(&mut self, now: Duration) {
        let misled: Vec<_> = (self.image.partitions())
            .filter(|(_, it)| self.image.has_displaced_leader(it))
            .map(|(id, _)| id)
            .take(MAX_PREFERRED_ELECTIONS_PER_TICK)
            .collect();
        if misled.len() < MAX_PREFERRED_ELECTIONS_PER_TICK {
            self.last_rebalance = now;
        }
        for id in misled {
            self.revise(id, |partition, _| election::prefer(partition));
        }
    }

    /// Edits one partition, then settles its ISR and leader. `edit` is also given the minimum ISR.
    fn revise(&mut self, id: PartitionId, edit: impl FnOnce(&mut Partition, usize)) {
        let topic = self.image.topic(id.topic);
        let revised = topic.and_then(|topic| self.elections().revise(topic, id, edit));
        if let Some(partition) = revised {
            self.emit_partition(id, partition);
        }
    }

    /// Like [`Self::revise`], for every partition that is `affected`.
    fn revise_all(
        &mut self,
        affected: impl Fn(&Partition) -> bool,
        edit: impl Fn(&mut Partition, usize),
    ) {
        let elections = self.elections();
        let mut revised = Vec::new();
        for topic in self.image.topics() {
            for (id, _) in topic.partitions_by_id().filter(|(_, partition)| affected(partition)) {
                revised.extend(elections.revise(topic, id, &edit).map(|new| (id, new)));
            }
        }
        for (id, partition) in revised {
            self.emit_partition(id, partition);
        }
    }

    fn elections(&self) -> Elections<'_> {
        Elections { image: &self.image, sessions: &self.sessions, settings: &self.settings }
    }

    fn emit(&mut self, record: Record) {
        self.image.apply(&record);
        match (self.records.last_mut(), record) {
            (
                Some(Record::Partitions { topic: last_topic, partitions: last }),
                Record::Partitions { topic, partitions },
            ) if *last_topic == topic && last.len() < MAX_PARTITIONS_PER_RECORD => {
                last.extend(partitions);
            }
            (_, record) => self.records.push(record),
        }
    }

    fn emit_partition(&mut self, id: PartitionId, partition: Partition) {
        self.emit(Record::Partitions { topic: id.topic, partitions: vec![(id.index, partition)] });
    }

    fn broker_with_id(&self, id: BrokerId) -> Result<&Broker, ApiError> {
        self.image.broker(id).ok_or_else(|| {
            let message = format!("broker {id} is not registered");
            ApiError::new(ErrorCode::BROKER_ID_NOT_REGISTERED, message)
        })
    }

    fn topic_named(&self, name: &str) -> Result<&Topic, ApiError> {
        self.image.topic_named(name).map(Arc::as_ref).ok_or_else(|| {
            // No topic has a longer name, and the message must fit the protocol's strings.
            let name = &name[..name.floor_char_boundary(validation::MAX_TOPIC_NAME_BYTES)];
            let message = format!("topic {name:?} does not exist");
            ApiError::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message)
        })
    }

    fn topic_with_id(&self, id: TopicId) -> Result<&Topic, ApiError> {
        let unknown =
            || ApiError::new(ErrorCode::UNKNOWN_TOPIC_ID, format!("no topic has id {id}"));
        self.image.topic(id).map(Arc::as_ref).ok_or_else(unknown)
    }
}
