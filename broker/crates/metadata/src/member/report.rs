//! What a broker's heartbeats say about its replicas.

use std::collections::BTreeSet;

use klamm_wire::{BrokerEpoch, BrokerId, EpochEnd, LeaderEpoch, PartitionId, TopicId};

use crate::{Broker, Image};

/// What a broker has on its volume.
pub trait Holdings {
    /// The replicas that are assigned here, and whose logs cannot be opened.
    fn offline(&self) -> BTreeSet<PartitionId>;
    /// Whether any file of the topic is left.
    fn holds(&self, topic: TopicId) -> bool;
    /// The same for a log that a move has taken away.
    fn holds_log(&self, partition: PartitionId) -> bool;
    fn log_end(&self, partition: PartitionId) -> Option<EpochEnd>;
}

/// A change is news for the controller, and sends a heartbeat at once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// The registration that the applied image holds.
    pub(super) epoch: BrokerEpoch,
    pub(super) offline: BTreeSet<PartitionId>,
    pub(super) deleted: Vec<TopicId>,
    pub(super) removed: Vec<(PartitionId, LeaderEpoch)>,
    pub(super) log_ends: Vec<(PartitionId, LeaderEpoch, EpochEnd)>,
    /// A broker that finds itself fenced should not wait an interval to show that it is alive.
    fenced: bool,
    /// Part of the image could not be applied, and is worth another try.
    pub incomplete: bool,
}

impl Report {
    /// Call it only after applying `image`, when the logs that elections wait for no longer grow.
    pub fn gather(local: &dyn Holdings, image: &Image, me: BrokerId, epoch: BrokerEpoch) -> Report {
        let (fenced, offline) = (image.broker(me).is_some_and(Broker::is_fenced), local.offline());
        let incomplete = !offline.is_empty();
        let mut report = Report { epoch, fenced, offline, incomplete, ..Report::default() };
        for deletion in image.deletions().filter(|it| it.unconfirmed.contains(&me)) {
            if local.holds(deletion.topic) {
                report.incomplete = true;
            } else {
                report.deleted.push(deletion.topic);
            }
        }
        for removal @ (partition, _) in image.removals(me) {
            if local.holds_log(partition) {
                report.incomplete = true;
            } else {
                report.removed.push(removal);
            }
        }
        for (partition, leader_epoch) in image.awaited_log_ends(me) {
            match local.log_end(partition) {
                Some(end) => report.log_ends.push((partition, leader_epoch, end)),
                None => report.incomplete = true,
            }
        }
        report
    }
}
