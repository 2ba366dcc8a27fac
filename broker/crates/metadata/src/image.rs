//! The state of the cluster that a sequence of records adds up to.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use klamm_settings::{CORDON, Configs};
use klamm_wire::{BrokerEpoch, BrokerId, LeaderEpoch, PartitionId, TopicId};
use serde::{Deserialize, Serialize};

use crate::access::{AclFilter, Acls, Credentials, Quotas};
use crate::record::MAX_PARTITIONS_PER_RECORD;
use crate::{Broker, BrokerState, Deletion, Load, Partition, Record, Topic};

static NO_CONFIGS: Configs = Configs::new();

/// Brokers, topics, live settings and access rules at one moment.
///
/// Clones share everything, and a change copies only what it touches. So a topic whose `Arc` is the
/// same in two images has not changed between them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Record>", into = "Vec<Record>")]
pub struct Image {
    last_broker_epoch: i64,
    brokers: Arc<BTreeMap<BrokerId, Broker>>,
    cluster_configs: Arc<Configs>,
    broker_configs: Arc<BTreeMap<BrokerId, Configs>>,
    group_configs: Arc<BTreeMap<String, Configs>>,
    topics: Arc<BTreeMap<TopicId, Arc<Topic>>>,
    deletions: Arc<BTreeMap<TopicId, Deletion>>,
    acls: Arc<Acls>,
    credentials: Arc<Credentials>,
    quotas: Arc<Quotas>,
    // Derived from `topics`, so that creating a topic need not visit all the others.
    names: Arc<Names>,
    load: Arc<Load>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Names {
    ids: BTreeMap<String, TopicId>,
    folded: BTreeSet<(String, TopicId)>,
}

/// A topic name as metrics systems spell it, which cannot tell `.` from `_`.
pub(crate) fn fold_name(name: &str) -> String {
    name.replace('.', "_")
}

impl Image {
    /// Every registered broker, fenced ones included, by id.
    pub fn brokers(&self) -> impl Iterator<Item = &Broker> {
        self.brokers.values()
    }

    pub fn broker(&self, id: BrokerId) -> Option<&Broker> {
        self.brokers.get(&id)
    }

    /// Whether the broker is registered, and neither fenced, shutting down nor full.
    pub fn is_active(&self, id: BrokerId) -> bool {
        self.broker(id).is_some_and(Broker::is_active)
    }

    pub fn is_full(&self, id: BrokerId) -> bool {
        self.broker(id).is_some_and(|broker| broker.state == BrokerState::Full)
    }

    /// Whether the broker is to get no new replicas.
    pub fn is_cordoned(&self, id: BrokerId) -> bool {
        self.broker_configs(id).get(CORDON).is_some_and(|directories| directories == "*")
    }

    /// The highest epoch that any broker has had; 0 before the first registration.
    pub fn last_broker_epoch(&self) -> BrokerEpoch {
        BrokerEpoch(self.last_broker_epoch)
    }

    /// Every topic, by name.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.names.ids.values().filter_map(|id| self.topics.get(id))
    }

    /// The topics whose names are `first` or later, by name.
    pub fn topics_from(&self, first: &str) -> impl Iterator<Item = &Arc<Topic>> + use<'_> {
        let names = self.names.ids.range::<str, _>((Bound::Included(first), Bound::Unbounded));
        names.filter_map(|(_, id)| self.topics.get(id))
    }

    pub fn topic(&self, id: TopicId) -> Option<&Arc<Topic>> {
        self.topics.get(&id)
    }

    pub fn topic_named(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topic(*self.names.ids.get(name)?)
    }

    /// A topic whose name differs from `name` at most in `.` against `_`.
    pub(crate) fn topic_named_like(&self, name: &str) -> Option<&Arc<Topic>> {
        let first = (fold_name(name), TopicId::NONE);
        let (folded, id) = self.names.folded.range(&first..).next()?;
        self.topic(*id).filter(|_| *folded == first.0)
    }

    /// Every partition of every topic.
    pub fn partitions(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.topics().flat_map(|topic| topic.partitions_by_id())
    }

    pub fn partition(&self, id: PartitionId) -> Option<&Partition> {
        self.topic(id.topic)?.partition(id.index)
    }

    pub fn deletions(&self) -> impl Iterator<Item = &Deletion> {
        self.deletions.values()
    }

    pub fn deletion(&self, topic: TopicId) -> Option<&Deletion> {
        self.deletions.get(&topic)
    }

    /// The live settings that all brokers share.
    pub fn cluster_configs(&self) -> &Configs {
        &self.cluster_configs
    }

    /// One broker's own live settings.
    pub fn broker_configs(&self, id: BrokerId) -> &Configs {
        self.broker_configs.get(&id).unwrap_or(&NO_CONFIGS)
    }

    /// One consumer group's own settings. They exist apart from the group.
    pub fn group_configs(&self, group: &str) -> &Configs {
        self.group_configs.get(group).unwrap_or(&NO_CONFIGS)
    }

    /// The groups that have settings of their own, by id.
    pub fn configured_groups(&self) -> impl ExactSizeIterator<Item = &str> {
        self.group_configs.keys().map(String::as_str)
    }

    pub fn acls(&self) -> &Arc<Acls> {
        &self.acls
    }

    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    /// How the partitions are spread over the brokers.
    pub fn load(&self) -> &Load {
        &self.load
    }

    /// The partitions whose log ends `broker`'s heartbeats must carry, with the leader epoch to
    /// quote. It reads them only after applying this image, when those logs no longer grow.
    pub fn awaited_log_ends(
        &self,
        broker: BrokerId,
    ) -> impl Iterator<Item = (PartitionId, LeaderEpoch)> {
        self.partitions()
            .filter(move |(_, partition)| partition.awaits_log_end(broker))
            .map(|(id, partition)| (id, partition.leader_epoch))
    }

    /// The logs that moves have taken from `broker`, and that it has yet to report deleted, with
    /// the leader epoch to quote.
    pub fn removals(&self, broker: BrokerId) -> impl Iterator<Item = (PartitionId, LeaderEpoch)> {
        self.partitions().filter_map(move |(id, partition)| {
            let &(_, epoch) = partition.removed.iter().find(|(former, _)| *former == broker)?;
            Some((id, epoch))
        })
    }

    /// Whether `broker` has yet to confirm that any deleted or moved replica is gone.
    pub fn is_deleting(&self, broker: BrokerId) -> bool {
        self.removals(broker).next().is_some()
            || self.deletions().any(|deletion| deletion.unconfirmed.contains(&broker))
    }

    /// Whether the partition's preferred replica could lead it, and does not.
    pub fn has_displaced_leader(&self, partition: &Partition) -> bool {
        partition.replicas.first().is_some_and(|&id| {
            partition.leader != Some(id) && partition.isr.contains(&id) && self.is_active(id)
        })
    }

    /// Whether `broker` is active and in every ISR that it should be in, leaderless partitions and
    /// replicas being added aside. One with a full disk is as far as it can get: it has to serve
    /// for topics to be deleted.
    pub fn is_in_sync(&self, broker: BrokerId) -> bool {
        let lags = || self.partitions().any(|(_, partition)| partition.is_lagging(broker));
        self.is_full(broker) || (self.is_active(broker) && !lags())
    }

    /// Makes the change. A record that does not fit, such as one for an unknown topic, is ignored.
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::LastBrokerEpoch(epoch) => self.raise_broker_epoch(*epoch),
            Record::Broker(broker) => {
                self.raise_broker_epoch(broker.epoch);
                Arc::make_mut(&mut self.brokers).insert(broker.id, broker.clone());
            }
            Record::BrokerState { id, state } => {
                if let Some(broker) = Arc::make_mut(&mut self.brokers).get_mut(id) {
                    broker.state = *state;
                }
            }
            Record::BrokerUnregistered(id) => {
                Arc::make_mut(&mut self.brokers).remove(id);
            }
            Record::ClusterConfigs(configs) => self.cluster_configs = Arc::new(configs.clone()),
            Record::BrokerConfigs { id, configs } if configs.is_empty() => {
                Arc::make_mut(&mut self.broker_configs).remove(id);
            }
            Record::BrokerConfigs { id, configs } => {
                Arc::make_mut(&mut self.broker_configs).insert(*id, configs.clone());
            }
            Record::GroupConfigs { group, configs } if configs.is_empty() => {
                Arc::make_mut(&mut self.group_configs).remove(group);
            }
            Record::GroupConfigs { group, configs } => {
                Arc::make_mut(&mut self.group_configs).insert(group.clone(), configs.clone());
            }
            Record::Topic { id, name, configs, min_insync_replicas } => {
                self.put_topic(*id, name, configs, *min_insync_replicas);
            }
            Record::Partitions { topic, partitions } => self.put_partitions(*topic, partitions),
            Record::Deletion(deletion) => self.delete_topic(deletion),
            Record::DeletionsConfirmed { broker, topics } => {
                self.confirm_deletions(*broker, topics);
            }
            Record::AclAdded(acl) => Arc::make_mut(&mut self.acls).insert(acl),
            Record::AclRemoved(acl) => Arc::make_mut(&mut self.acls).remove(acl),
            Record::Credentials { user, credentials } if credentials.is_empty() => {
                Arc::make_mut(&mut self.credentials).remove(user);
            }
            Record::Credentials { user, credentials } => {
                Arc::make_mut(&mut self.credentials).insert(user.clone(), credentials.clone());
            }
            Record::Quota { entity, rates } if rates.is_empty() => {
                Arc::make_mut(&mut self.quotas).0.remove(entity);
            }
            Record::Quota { entity, rates } => {
                Arc::make_mut(&mut self.quotas).0.insert(entity.clone(), rates.clone());
            }
        }
    }

    /// Records that rebuild this image from an empty one.
    pub fn snapshot(&self) -> Vec<Record> {
        let mut records = Vec::new();
        if self.last_broker_epoch > 0 {
            records.push(Record::LastBrokerEpoch(self.last_broker_epoch()));
        }
        records.extend(self.brokers().cloned().map(Record::Broker));
        if !self.cluster_configs.is_empty() {
            records.push(Record::ClusterConfigs(self.cluster_configs().clone()));
        }
        for (&id, configs) in self.broker_configs.iter() {
            records.push(Record::BrokerConfigs { id, configs: configs.clone() });
        }
        for (group, configs) in self.group_configs.iter() {
            records.push(Record::GroupConfigs { group: group.clone(), configs: configs.clone() });
        }
        records.extend(self.acls.matching(&AclFilter::default()).map(Record::AclAdded));
        for (user, credentials) in Credentials::clone(&self.credentials) {
            records.push(Record::Credentials { user, credentials });
        }
        for (entity, rates) in self.quotas.0.clone() {
            records.push(Record::Quota { entity, rates });
        }
        records.extend(self.deletions().cloned().map(Record::Deletion));
        for topic in self.topics() {
            records.push(Record::Topic {
                id: topic.id,
                name: topic.name.clone(),
                configs: topic.configs.clone(),
                min_insync_replicas: topic.min_insync_replicas,
            });
            let mut rest = (0..).zip(topic.partitions.iter().cloned()).peekable();
            while rest.peek().is_some() {
                let partitions = rest.by_ref().take(MAX_PARTITIONS_PER_RECORD).collect();
                records.push(Record::Partitions { topic: topic.id, partitions });
            }
        }
        records
    }

    fn raise_broker_epoch(&mut self, epoch: BrokerEpoch) {
        self.last_broker_epoch = self.last_broker_epoch.max(epoch.0);
    }

    fn put_topic(&mut self, id: TopicId, name: &str, configs: &Configs, min_insync: usize) {
        let topics = Arc::make_mut(&mut self.topics);
        if let Some(topic) = topics.get_mut(&id) {
            let topic = Arc::make_mut(topic);
            topic.configs = configs.clone();
            topic.min_insync_replicas = min_insync;
        } else if !self.names.ids.contains_key(name) && !self.deletions.contains_key(&id) {
            let names = Arc::make_mut(&mut self.names);
            names.ids.insert(name.to_owned(), id);
            names.folded.insert((fold_name(name), id));
            let topic = Topic {
                id,
                name: name.to_owned(),
                configs: configs.clone(),
                min_insync_replicas: min_insync,
                partitions: Vec::new(),
            };
            topics.insert(id, Arc::new(topic));
        }
    }

    fn put_partitions(&mut self, topic: TopicId, changes: &[(i32, Partition)]) {
        let Some(topic) = Arc::make_mut(&mut self.topics).get_mut(&topic) else { return };
        let partitions = &mut Arc::make_mut(topic).partitions;
        for (index, new) in changes {
            let Ok(index) = usize::try_from(*index) else { continue };
            if let Some(old) = partitions.get_mut(index) {
                if old.replicas != new.replicas {
                    let load = Arc::make_mut(&mut self.load);
                    load.remove(&old.replicas);
                    load.add(&new.replicas);
                }
                *old = new.clone();
            } else if index == partitions.len() {
                Arc::make_mut(&mut self.load).add(&new.replicas);
                partitions.push(new.clone());
            }
        }
    }

    fn delete_topic(&mut self, deletion: &Deletion) {
        if let Some(topic) = Arc::make_mut(&mut self.topics).remove(&deletion.topic) {
            let names = Arc::make_mut(&mut self.names);
            names.ids.remove(&topic.name);
            names.folded.remove(&(fold_name(&topic.name), topic.id));
            let load = Arc::make_mut(&mut self.load);
            for partition in &topic.partitions {
                load.remove(&partition.replicas);
            }
        }
        if !deletion.unconfirmed.is_empty() {
            Arc::make_mut(&mut self.deletions).insert(deletion.topic, deletion.clone());
        }
    }

    fn confirm_deletions(&mut self, broker: BrokerId, topics: &[TopicId]) {
        let deletions = Arc::make_mut(&mut self.deletions);
        for topic in topics {
            let Some(deletion) = deletions.get_mut(topic) else { continue };
            deletion.unconfirmed.retain(|&id| id != broker);
            if deletion.unconfirmed.is_empty() {
                deletions.remove(topic);
            }
        }
    }
}

impl From<Vec<Record>> for Image {
    fn from(records: Vec<Record>) -> Self {
        let mut image = Self::default();
        for record in &records {
            image.apply(record);
        }
        image
    }
}

impl From<Image> for Vec<Record> {
    fn from(image: Image) -> Self {
        image.snapshot()
    }
}
