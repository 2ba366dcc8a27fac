//! The rules for one partition: who stays in sync, who remains trusted, and who leads.
//!
//! A leader is taken from the first of these that has one to offer:
//!
//! 1. the ISR;
//! 2. the eligible replicas, which have every committed record (KIP-966);
//! 3. with no eligible replica left, the longest log of the last-known replicas, once all have
//!    reported, since any of them may be the one that lost nothing;
//! 4. any active replica, where `unclean.leader.election.enable` allows records to be lost.

use klamm_settings::BrokerSettings;
use klamm_wire::{BrokerId, LeaderEpoch, PartitionEpoch, PartitionId};

use super::moves;
use super::sessions::Sessions;
use crate::{BrokerState, Image, Partition, Topic};

/// What elections go by.
pub(super) struct Elections<'a> {
    pub image: &'a Image,
    pub sessions: &'a Sessions,
    pub settings: &'a BrokerSettings,
}

impl Elections<'_> {
    /// The partition after `edit` and all that follows from it, under new epochs, if that differs.
    pub fn revise(
        &self,
        topic: &Topic,
        id: PartitionId,
        edit: impl FnOnce(&mut Partition, usize),
    ) -> Option<Partition> {
        let old = topic.partition(id.index)?;
        let mut new = old.clone();
        edit(&mut new, topic.min_isr(old));

        let min_isr = topic.min_isr(&new);
        let staying = self.staying_in_isr(id, &new, min_isr);
        set_isr(&mut new, staying, min_isr);
        if new.isr.is_empty() {
            self.recover(topic, id, &mut new);
        }
        moves::finish_if_ready(&mut new, topic.min_insync_replicas, |it| self.image.is_active(it));
        let successor = self.best(id, &new, &new.isr);
        let is_better = |leader| {
            !self.image.is_active(leader) && successor.is_some_and(|it| self.image.is_active(it))
        };
        if new.leader.is_none_or(|leader| !new.isr.contains(&leader) || is_better(leader)) {
            new.leader = successor;
        }

        if new == *old {
            return None;
        }
        if new.leader != old.leader {
            new.leader_epoch = LeaderEpoch(old.leader_epoch.0.saturating_add(1));
        }
        note_removals(old, &mut new);
        new.partition_epoch = next_partition_epoch(old);
        Some(new)
    }

    /// The active members, and as many full ones as it takes to keep committed records readable.
    /// Failing those, a leader that is shutting down serves for as long as it can.
    fn staying_in_isr(
        &self,
        id: PartitionId,
        partition: &Partition,
        min_isr: usize,
    ) -> Vec<BrokerId> {
        let members =
            |state| partition.isr.iter().copied().filter(move |&it| self.is(state, it, id));
        let mut isr: Vec<_> = members(BrokerState::Active).collect();
        let mut full: Vec<_> = members(BrokerState::Full).collect();
        full.sort_by_key(|&member| partition.leader != Some(member));
        isr.extend(full.into_iter().take(min_isr.saturating_sub(isr.len())));
        if isr.is_empty() {
            isr.extend(
                members(BrokerState::ShuttingDown).filter(|&it| partition.leader == Some(it)),
            );
        }
        // In the old order, or a revision would find a change where there is none.
        partition.isr.iter().copied().filter(|member| isr.contains(member)).collect()
    }

    /// Starts a new ISR with one replica, if the rules allow any.
    fn recover(&self, topic: &Topic, id: PartitionId, partition: &mut Partition) {
        let safe = if partition.eligible.is_empty() {
            self.longest_log(id, partition)
        } else {
            self.best(id, partition, &partition.eligible)
        };
        if let Some(leader) = safe {
            set_isr(partition, vec![leader], topic.min_isr(partition));
        } else if let Some(leader) = self.unclean_choice(id, partition)
            && self.settings.topic(&topic.configs).unclean_leader_election_enable
        {
            start_afresh(partition, leader, topic.min_isr(partition));
        }
    }

    fn longest_log(&self, id: PartitionId, partition: &Partition) -> Option<BrokerId> {
        let mut longest = partition.last_known.clone();
        if longest.len() > 1 {
            let end = |replica| self.sessions.log_end(replica, id, partition.leader_epoch);
            let ends = longest.iter().map(|&replica| end(replica)).collect::<Option<Vec<_>>>()?;
            let furthest = ends.into_iter().max();
            longest.retain(|&replica| end(replica) == furthest);
        }
        self.best(id, partition, &longest)
    }

    /// The running replica that is likely to lack the least.
    pub fn unclean_choice(&self, id: PartitionId, partition: &Partition) -> Option<BrokerId> {
        let mut once_in_sync = partition.replicas.clone();
        once_in_sync.retain(|replica| !partition.adding.contains(replica));
        let ranks = [&partition.last_known, &once_in_sync, &partition.replicas];
        ranks.into_iter().find_map(|among| self.best(id, partition, among))
    }

    /// The first replica `among` these that is active, or else the first that is full.
    fn best(&self, id: PartitionId, partition: &Partition, among: &[BrokerId]) -> Option<BrokerId> {
        [BrokerState::Active, BrokerState::Full].into_iter().find_map(|state| {
            let mut replicas = partition.replicas.iter().copied();
            replicas.find(|&replica| among.contains(&replica) && self.is(state, replica, id))
        })
    }

    /// Whether the replica's broker is in that state, and can open its log.
    fn is(&self, state: BrokerState, replica: BrokerId, id: PartitionId) -> bool {
        self.image.broker(replica).is_some_and(|broker| broker.state == state)
            && !self.sessions.is_offline(replica, id)
    }
}

/// Tells the replicas that have left to delete their files, and spares one that has come back.
fn note_removals(old: &Partition, new: &mut Partition) {
    new.removed.retain(|(former, _)| !new.replicas.contains(former));
    for &former in old.replicas.iter().filter(|it| !new.replicas.contains(it)) {
        // Leaders may skip images. Within one epoch, a leader that missed the removal would credit
        // a replica that comes back empty with what it had fetched before.
        new.leader_epoch = LeaderEpoch(old.leader_epoch.0.saturating_add(1));
        new.removed.push((former, new.leader_epoch));
    }
}

pub(super) fn next_partition_epoch(partition: &Partition) -> PartitionEpoch {
    PartitionEpoch(partition.partition_epoch.0.saturating_add(1))
}

/// Replaces the ISR. Below `min_isr` nothing more is committed, so those who drop out stay eligible.
pub(super) fn set_isr(partition: &mut Partition, isr: Vec<BrokerId>, min_isr: usize) {
    if isr.len() >= min_isr {
        partition.eligible.clear();
        partition.last_known.clear();
    } else {
        partition.eligible.extend(&partition.isr);
        partition.eligible.retain(|replica| !isr.contains(replica));
        partition.last_known.retain(|replica| !isr.contains(replica));
    }
    partition.adding.retain(|replica| !isr.contains(replica));
    partition.isr = isr;
}

/// An unclean election. The leader's log is the truth from here on, and no other is known to match.
pub(super) fn start_afresh(partition: &mut Partition, leader: BrokerId, min_isr: usize) {
    partition.eligible.clear();
    partition.last_known.clear();
    set_isr(partition, vec![leader], min_isr);
}

/// Takes a replica out of the ISR and the eligible set: it may have lost what it had not flushed.
pub(super) fn distrust(partition: &mut Partition, replica: BrokerId, min_isr: usize) {
    let others = partition.isr.iter().copied().filter(|&member| member != replica).collect();
    set_isr(partition, others, min_isr);
    if partition.eligible.contains(&replica) {
        partition.eligible.retain(|&member| member != replica);
        partition.last_known.push(replica);
    }
}

/// Takes a replica out of every set: its volume has been replaced.
pub(super) fn forget(partition: &mut Partition, replica: BrokerId, min_isr: usize) {
    distrust(partition, replica, min_isr);
    partition.last_known.retain(|&member| member != replica);
    if partition.isr.is_empty() && partition.eligible.is_empty() && partition.last_known.is_empty()
    {
        // The last trusted copy is gone, and no wait brings it back. The longest of the other logs
        // is the best there is; a sole replica begins again, empty.
        partition.last_known = partition.replicas.clone();
        if partition.replicas.len() > 1 {
            partition.last_known.retain(|&member| member != replica);
        }
    }
}

/// Withdraws eligibility, which was granted under another minimum ISR. Those replicas still take
/// part in a comparison of logs, or a leaderless partition would have nobody left to elect.
pub(super) fn clear_eligible(partition: &mut Partition) {
    partition.last_known.append(&mut partition.eligible);
}

/// Hands leadership to the preferred replica, if it is in sync.
pub(super) fn prefer(partition: &mut Partition) {
    if let Some(&preferred) = partition.replicas.first().filter(|id| partition.isr.contains(id)) {
        partition.leader = Some(preferred);
    }
}
