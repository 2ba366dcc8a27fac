//! Brings the replicas on this broker in line with the cluster's metadata.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, mpsc};
use std::{iter, thread};

use klamm_log::{FlushScope, Log, LogError, LogName, Volume};
use klamm_metadata::{Image, Topic, View};
use klamm_settings::{BrokerSettings, TopicSettings};
use klamm_wire::{BrokerEpoch, LeaderEpoch, PartitionId, TopicId};
use parking_lot::{Mutex, RwLock};
use tracing::{error, info};

use super::fetcher::Fetchers;
use super::hosted::Slot;
use super::partition::{Surroundings, flush};
use super::{Hosted, HostedTopic, Partition, Proposals};
use crate::metrics::Metrics;
use crate::purgatory::Wakeups;
use crate::security::Gate;

const FINAL_FLUSH_THREADS: usize = 16;

pub struct Replicas {
    pub volume: Volume,
    pub(super) surroundings: Arc<Surroundings>,
    hosted: RwLock<Option<Arc<Hosted>>>,
    /// Held for the whole of a change. `None` once the broker has closed its logs.
    changing: Mutex<Option<Changing>>,
}

#[derive(Default)]
struct Changing {
    fetchers: Fetchers,
    /// Of the metadata's deleted topics, those that are gone from the volume.
    deleted: HashSet<TopicId>,
    /// The same for the logs that moves have taken from this broker.
    removed: HashSet<PartitionId>,
}

/// One pass over new metadata.
struct Pass<'a> {
    image: &'a Image,
    settings: &'a BrokerSettings,
    epoch: BrokerEpoch,
    wakeups: &'a mut Wakeups,
}

impl Replicas {
    pub fn new(
        settings: Arc<BrokerSettings>,
        metrics: Arc<Metrics>,
        gate: Arc<Gate>,
        volume: Volume,
    ) -> (Self, Proposals) {
        let (sender, proposals) = mpsc::channel();
        let replicas = Self {
            volume,
            surroundings: Arc::new(Surroundings::new(settings, metrics, gate, sender)),
            hosted: RwLock::new(None),
            changing: Mutex::new(Some(Changing::default())),
        };
        (replicas, proposals)
    }

    /// `None` until the first metadata is applied.
    pub fn hosted(&self) -> Option<Arc<Hosted>> {
        self.hosted.read().clone()
    }

    pub fn apply(&self, view: &Arc<View>, epoch: BrokerEpoch, wakeups: &mut Wakeups) {
        let mut changing = self.changing.lock();
        let Some(changing) = changing.as_mut() else { return };
        let (image, old) = (&view.image, self.hosted());
        let me = self.surroundings.settings.node_id;
        let live = (self.surroundings.settings)
            .with_live(image.cluster_configs(), image.broker_configs(me));
        let only_topics_changed = old.as_ref().is_some_and(|old| {
            old.image().brokers().eq(image.brokers())
                && old.image().cluster_configs() == image.cluster_configs()
                && old.image().broker_configs(me) == image.broker_configs(me)
        });

        // Deletions come first, since a new topic may take over an old one's name and folders.
        let gone = old.iter().flat_map(|old| old.topics());
        for topic in gone.filter(|topic| image.topic(topic.metadata.id).is_none()) {
            topic.stop(wakeups);
        }
        changing.deleted = self.delete_topics(image, &changing.deleted);

        let mut pass = Pass { image, settings: &live, epoch, wakeups };
        let mut topics = HashMap::new();
        for topic in image.topics() {
            let hosted = match old.as_ref().and_then(|old| old.topics.get(&topic.id)) {
                Some(old)
                    if only_topics_changed
                        && (Arc::ptr_eq(&old.metadata, topic) || old.metadata == *topic)
                        && old.offline_replicas() == 0 =>
                {
                    Some(old.clone())
                }
                old => self.host_topic(topic, old.map(Arc::as_ref), &mut pass),
            };
            topics.extend(hosted.map(|hosted| (topic.id, hosted)));
        }

        let hosted = Arc::new(Hosted { view: view.clone(), settings: Arc::new(live), topics });
        *self.hosted.write() = Some(hosted.clone());
        changing.fetchers.assign(&hosted, epoch, &self.surroundings);
        changing.removed = self.delete_moved_logs(image, &changing.removed);
    }

    /// Their replicas have stopped by now, since the image no longer assigns them here.
    fn delete_moved_logs(
        &self,
        image: &Image,
        gone: &HashSet<PartitionId>,
    ) -> HashSet<PartitionId> {
        let ours: Vec<_> =
            image.removals(self.surroundings.settings.node_id).map(|(id, _)| id).collect();
        if let Err(error) = self.volume.delete_logs(&ours) {
            error!(%error, "cannot delete the logs of partitions that have moved away");
            return HashSet::new();
        }
        let partitions = ours.iter().filter(|id| !gone.contains(id)).count();
        if partitions > 0 {
            info!(partitions, "deleted the logs of partitions that have moved away");
        }
        ours.into_iter().collect()
    }

    /// Only a recorded deletion removes data, never a topic's absence from the metadata.
    fn delete_topics(&self, image: &Image, deleted: &HashSet<TopicId>) -> HashSet<TopicId> {
        let me = self.surroundings.settings.node_id;
        let ours = image.deletions().filter(|deletion| deletion.unconfirmed.contains(&me));
        ours.filter(|deletion| {
            let topic = deletion.name.as_str();
            deleted.contains(&deletion.topic)
                || (self.volume.delete_topic(deletion.topic))
                    .inspect(|()| info!(topic, "deleted a topic's logs"))
                    .inspect_err(|error| error!(topic, %error, "cannot delete a topic's logs"))
                    .is_ok()
        })
        .map(|deletion| deletion.topic)
        .collect()
    }

    fn host_topic(
        &self,
        topic: &Arc<Topic>,
        old: Option<&HostedTopic>,
        pass: &mut Pass,
    ) -> Option<Arc<HostedTopic>> {
        let me = self.surroundings.settings.node_id;
        if !topic.partitions.iter().any(|p| p.replicas.contains(&me)) {
            old.inspect(|old| old.stop(pass.wakeups));
            return None;
        }
        let settings = Arc::new(pass.settings.topic(&topic.configs));

        let slots = topic.partitions_by_id().map(|(id, partition)| {
            let slot = old.and_then(|old| old.slots.get(id.index as usize));
            let open = match slot {
                Some(Slot::Open(open)) => Some(open.clone()),
                _ => None,
            };
            if !partition.replicas.contains(&me) {
                open.inspect(|open| drop(open.stop(pass.wakeups)));
                return Slot::Elsewhere;
            }
            let is_retry = matches!(slot, Some(Slot::Offline));
            let Some(open) = open.or_else(|| {
                self.open(&topic.name, (id, partition.leader_epoch), &settings, is_retry)
            }) else {
                return Slot::Offline;
            };
            let assignment = (partition, topic.min_isr(partition));
            open.assign((me, pass.epoch), pass.image, assignment, &settings, pass.wakeups);
            Slot::Open(open)
        });
        let slots = slots.collect();
        let metrics = old.map(|old| old.metrics.clone()).unwrap_or_default();
        Some(Arc::new(HostedTopic { metadata: topic.clone(), settings, metrics, slots }))
    }

    fn open(
        &self,
        topic: &str,
        (id, epoch): (PartitionId, LeaderEpoch),
        settings: &Arc<TopicSettings>,
        is_retry: bool,
    ) -> Option<Arc<Partition>> {
        let name = LogName { topic: topic.to_owned(), id };
        match self.volume.open_log(&name, self.surroundings.log_config(topic, settings, epoch)) {
            Ok(log) => Some(Partition::new(name, log, settings.clone(), self.surroundings.clone())),
            Err(_) if is_retry => None,
            Err(error) => {
                error!(partition = %name, %error, "cannot open a log; the replica is offline");
                None
            }
        }
    }

    /// Whether files of a topic that the metadata has as deleted may remain.
    pub fn holds(&self, topic: TopicId) -> bool {
        self.changing.lock().as_ref().is_none_or(|changing| !changing.deleted.contains(&topic))
    }

    /// The same for a log that the metadata has as moved away.
    pub fn holds_log(&self, id: PartitionId) -> bool {
        self.changing.lock().as_ref().is_none_or(|changing| !changing.removed.contains(&id))
    }

    /// Stops every replica and flushes its log. Returns whether the volume is now as good as its
    /// replicas' standing in the cluster says, so that it may be marked clean.
    pub fn close(&self) -> Result<bool, LogError> {
        drop(self.changing.lock().take());
        let Some(hosted) = self.hosted() else { return Ok(self.volume.clean_epoch().is_some()) };
        let mut wakeups = Wakeups::default();
        let mut logs: Vec<_> = hosted.partitions().filter_map(|p| p.stop(&mut wakeups)).collect();
        wakeups.run();

        flush_all(&mut logs)?;
        self.volume.checkpoint(logs.iter().map(Log::checkpoint))?;
        Ok(hosted.topics().all(|topic| topic.offline_replicas() == 0))
    }
}

/// On several threads, since the file system commits concurrent syncs together.
fn flush_all(logs: &mut [Log]) -> Result<(), LogError> {
    let unflushed = Mutex::new(logs.iter_mut());
    let flush_some = || {
        let mut mine = iter::from_fn(|| unflushed.lock().next());
        mine.try_for_each(|log| flush(log, FlushScope::Final))
    };
    thread::scope(|scope| {
        let flushers: Vec<_> = (0..FINAL_FLUSH_THREADS).map(|_| scope.spawn(flush_some)).collect();
        flushers.into_iter().try_for_each(|flusher| flusher.join().expect("a panic aborts"))
    })
}
