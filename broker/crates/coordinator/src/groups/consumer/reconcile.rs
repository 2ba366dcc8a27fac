//! Moves one member a step towards its target. A partition is given to it only while no other
//! member holds that partition, and a member holds one until it says that it has let go.

use klamm_wire::PartitionId;

use super::entry::{Held, Partitions, by_topic};
use super::{Draft, Entry, Holding, Progress};
use crate::groups::MemberId;

impl Draft<'_> {
    /// `owned` is what the member says that it has, if it says. `resubscribed` makes it give up
    /// the topics that it has dropped without waiting for the assignor.
    pub(super) fn reconcile(
        &mut self,
        id: &MemberId,
        owned: Option<&Partitions>,
        resubscribed: bool,
    ) {
        let (old, epoch) = (self.group.holding(id), self.group.target_epoch());
        let owns_any = |held: &Held| match owned {
            Some(owned) => held.keys().any(|partition| owned.contains(partition)),
            None => !held.is_empty(),
        };
        let still_revoking = old.progress == Progress::Revoking && owns_any(&old.revoking);
        let is_there = old.progress == Progress::Stable && old.epoch == epoch;
        if (still_revoking || is_there) && !resubscribed {
            return;
        }

        let wanted = match still_revoking {
            true => self.subscribed(id, old.assigned.keys()),
            false => self.subscribed(id, self.group.target(id)),
        };
        let (mut assigned, mut revoking): (Held, Held) =
            old.assigned.iter().partition(|(partition, _)| wanted.contains(partition));
        if still_revoking {
            revoking.extend(&old.revoking);
        }
        let mut new = if owns_any(&revoking) {
            Holding { progress: Progress::Revoking, assigned, revoking, ..*old }
        } else {
            let mut progress = Progress::Stable;
            for partition in wanted.into_iter().filter(|it| !old.assigned.contains_key(it)) {
                if self.is_held_by_another(old, partition) {
                    progress = Progress::Waiting;
                } else {
                    assigned.insert(partition, epoch);
                }
            }
            Holding { epoch, progress, assigned, revoking: Held::new(), ..*old }
        };
        if new != *old {
            new.previous_epoch = old.epoch;
            self.write(Entry::Holding(id.clone(), Some(new)));
        }
    }

    /// Whether other members still hold some of this one's target.
    pub(super) fn must_wait(&self, id: &str) -> bool {
        let holding = self.group.holding(id);
        let mut missing =
            self.group.target(id).iter().filter(|it| !holding.assigned.contains_key(it));
        missing.any(|&partition| self.is_held_by_another(holding, partition))
    }

    fn is_held_by_another(&self, own: &Holding, partition: PartitionId) -> bool {
        let own_count = usize::from(own.revoking.contains_key(&partition));
        self.group.tallies.holders.count(&partition) > own_count
    }

    /// Those of `partitions` whose topic exists and is still in the member's subscription.
    fn subscribed<'a>(
        &self,
        id: &str,
        partitions: impl IntoIterator<Item = &'a PartitionId>,
    ) -> Partitions {
        let Some(member) = self.group.members.get(id) else { return Partitions::new() };
        let matched = self.group.matched_for(member);
        let mut kept = Partitions::new();
        for (topic, indexes) in by_topic(partitions) {
            let Some(name) = self.cluster.topic(topic).map(|topic| topic.name) else { continue };
            if member.topics.contains(name) || matched.is_some_and(|names| names.contains(name)) {
                kept.extend(indexes.into_iter().map(|index| PartitionId { topic, index }));
            }
        }
        kept
    }
}
