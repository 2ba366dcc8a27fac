//! The state that a rebuild starts the cluster in: every topic, no broker unfenced and no leader.

use std::iter::repeat;

use klamm_wire::{BrokerEpoch, BrokerId, LeaderEpoch, PartitionEpoch};

use super::JUMP;
use crate::{Broker, BrokerState, Image, Move, Partition, Record, Topic};

/// `copies` are latest first. Brokers that are not `present` are not waited for by any election.
pub(super) fn rebuilt(copies: &[Image], present: impl Fn(BrokerId) -> bool) -> Image {
    let mut image = Image::default();
    let last_epoch = copies.iter().map(Image::last_broker_epoch).max().unwrap_or_default();
    image.apply(&Record::LastBrokerEpoch(BrokerEpoch(last_epoch.0.saturating_add(JUMP.into()))));
    // Oldest first, so that the latest has the last word.
    let records = copies.iter().enumerate().rev();
    for (age, record) in records.flat_map(|(age, copy)| repeat(age).zip(copy.snapshot())) {
        match record {
            // No process has this registration, so each makes a new one.
            Record::Broker(old) => {
                let epoch = BrokerEpoch(image.last_broker_epoch().0.saturating_add(1));
                let state = BrokerState::Fenced;
                image.apply(&Record::Broker(Broker { epoch, incarnation: 0, state, ..old }));
            }
            Record::Topic { .. } | Record::Partitions { .. } => {}
            Record::Deletion(_) => image.apply(&record),
            // An older copy must not bring back a right, a password or a setting that was removed.
            _ if age > 0 => {}
            record => image.apply(&record),
        }
    }
    for topic in copies.iter().flat_map(Image::topics) {
        let Topic { id, name, configs, min_insync_replicas, .. } = Topic::clone(topic);
        if image.topic(id).is_none() {
            // The image ignores a topic that is deleted, or whose name a later copy has given away.
            image.apply(&Record::Topic { id, name, configs, min_insync_replicas });
            let versions: Vec<_> = copies.iter().filter_map(|copy| copy.topic(id)).collect();
            let partitions = (0..).map_while(|index| {
                let versions: Vec<_> =
                    versions.iter().filter_map(|it| it.partition(index)).collect();
                Some((index, leaderless(&versions, &present)?))
            });
            image.apply(&Record::Partitions { topic: id, partitions: partitions.collect() });
        }
    }
    image
}

/// Leaves the election to a comparison of the trusted replicas' logs. The others stay out of it: a
/// deposed leader's log can end in a later epoch than the committed records, and lack them.
fn leaderless(versions: &[&Partition], present: impl Fn(BrokerId) -> bool) -> Option<Partition> {
    let latest = versions.first()?;
    let (mut replicas, mut trusted) = (latest.replicas.clone(), Vec::new());
    for version in versions {
        for id in version.trusted() {
            trusted.push(id);
            if !replicas.contains(&id) {
                replicas.push(id);
            }
        }
    }
    let those = |keep: &dyn Fn(BrokerId) -> bool| -> Vec<_> {
        replicas.iter().copied().filter(|&id| keep(id)).collect()
    };
    let choices =
        [those(&|id| trusted.contains(&id) && present(id)), those(&present), replicas.clone()];
    let last_known = choices.into_iter().find(|choice| !choice.is_empty())?;
    let jumped = |epoch: fn(&Partition) -> i32| {
        versions.iter().map(|it| epoch(it)).max().unwrap_or(0).saturating_add_unsigned(JUMP)
    };
    // Replicas that only a fork trusts may hold the best log. They leave as in any move.
    let shedding = (replicas.len() > latest.replicas.len())
        .then(|| Box::new(Move { from: replicas.clone(), to: latest.replicas.clone() }));
    let mut removed: Vec<_> = versions.iter().flat_map(|it| &it.removed).copied().collect();
    removed.retain(|(former, _)| !replicas.contains(former));
    removed.sort_unstable();
    removed.dedup_by_key(|(former, _)| *former);
    Some(Partition {
        moving: latest.moving.clone().or(shedding),
        removed,
        leader_epoch: LeaderEpoch(jumped(|it| it.leader_epoch.0)),
        partition_epoch: PartitionEpoch(jumped(|it| it.partition_epoch.0)),
        adding: latest.adding.iter().copied().filter(|id| !last_known.contains(id)).collect(),
        last_known,
        replicas,
        ..Partition::default()
    })
}
