//! Asks the planner where every partition belongs, and picks the moves to start now. No I/O.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::{
    Change, Host, Image, OFFSETS_TOPIC, Partition, Placed, Scope, TRANSACTIONS_TOPIC, Topic,
    rebalance, stages,
};
use klamm_wire::BrokerId;

use super::{Disks, Situation};
use crate::admin::Move;
use crate::cluster::properties::{OFFSETS_FACTOR, TRANSACTIONS_FACTOR, configured_count};
use crate::cluster::{KafkaCluster, names};
use crate::status::{Verdict, listed};

/// What the internal topics have, where there are brokers for it.
const INTERNAL_REPLICATION_FACTOR: usize = 3;
/// Changes that copy nothing end at once, so only the size of a request limits them.
const MAX_UNCOPIED_MOVES: usize = 1000;

#[derive(Default)]
pub struct Batch {
    pub moves: Vec<Move>,
    /// The partitions being copied, once `moves` have started.
    pub moving: i32,
    /// Those that are to be copied later.
    pub waiting: i32,
    pub bytes_left: u64,
    /// What needs a person before the moves can end.
    pub obstacle: Option<Verdict>,
}

/// One partition, as the planner is to see it.
struct Entry<'a> {
    topic: &'a Topic,
    index: i32,
    partition: &'a Partition,
    /// Where it is, or is going; see [`basis`].
    basis: Cow<'a, [BrokerId]>,
    bytes: u64,
}

impl Entry<'_> {
    fn is_in_flight(&self) -> bool {
        self.partition.moving.is_some() || !self.partition.adding.is_empty()
    }

    /// Those of `target` that would have to copy it.
    fn newcomers(&self, target: &[BrokerId]) -> impl Iterator<Item = BrokerId> {
        target.iter().copied().filter(|id| !self.basis.contains(id))
    }
}

/// The brokers that may be given replicas.
pub fn staying_hosts(cluster: &KafkaCluster, image: &Image) -> Vec<Host> {
    let staying = image.brokers().filter(|broker| broker.id.0 < cluster.spec.replicas);
    staying.map(|broker| Host { id: broker.id, rack: broker.rack.clone() }).collect()
}

pub fn next_batch(situation: &Situation, image: &Image) -> Result<Batch, Verdict> {
    let Situation { cluster, disks, pinned, .. } = *situation;
    let stays = |id: &BrokerId| id.0 < cluster.spec.replicas;
    let hosts = staying_hosts(cluster, image);
    let entries = entries(image, disks, stays);

    let mut placed = Vec::with_capacity(entries.len());
    for (number, entries) in entries.chunk_by(|a, b| a.topic.id == b.topic.id).enumerate() {
        let topic = entries[0].topic;
        let (least, is_pinned) = (least_factor(cluster, topic), pinned.contains(&topic.name));
        placed.extend(entries.iter().map(|entry| Placed {
            topic: number,
            replicas: &entry.basis,
            replication_factor: entry.basis.len().max(least).min(hosts.len()),
            bytes: entry.bytes,
            // What is under way is left to end, unless it ends on a broker that is to go.
            pinned: is_pinned
                || (entry.is_in_flight() && entry.partition.target().iter().all(stays)),
        }));
    }
    let changes = rebalance(&hosts, &placed, Scope::Even)
        .map_err(|error| Verdict::blocked("TooFewReplicas", error.to_string()))?;
    Ok(pick(situation, image, &entries, changes, |copies| stages(&hosts, &placed, copies)))
}

fn entries<'a>(
    image: &'a Image,
    disks: &Disks,
    stays: impl Fn(&BrokerId) -> bool,
) -> Vec<Entry<'a>> {
    let entry = |topic: &'a Topic, index, partition: &'a Partition| {
        let sizes = partition.replicas.iter().map(|&id| size_on(disks, id, topic, index));
        let (basis, bytes) = (basis(partition, &stays), sizes.max().unwrap_or(0));
        Entry { topic, index, partition, basis, bytes }
    };
    let partitions =
        image.topics().flat_map(|topic| (0..).zip(&topic.partitions).map(move |it| (topic, it)));
    partitions.map(|(topic, (index, partition))| entry(topic, index, partition)).collect()
}

fn size_on(disks: &Disks, broker: BrokerId, topic: &Topic, index: i32) -> u64 {
    let disk = disks.get(&broker).and_then(|disk| disk.as_ref().ok());
    disk.and_then(|disk| disk.replica_bytes.get(&topic.name)?.get(&index).copied()).unwrap_or(0)
}

/// The partition's target. Where that names a broker that is to go, a replica that the move was
/// about to drop takes its place: it has the records already.
fn basis(partition: &Partition, stays: impl Fn(&BrokerId) -> bool) -> Cow<'_, [BrokerId]> {
    let target = partition.target();
    if partition.moving.is_none() {
        return Cow::Borrowed(target);
    }
    let mut spare = partition.replicas.iter().filter(|id| stays(id) && !target.contains(id));
    target.iter().map(|id| *if stays(id) { id } else { spare.next().unwrap_or(id) }).collect()
}

/// The controller adds no replica to a partition that moves, so a move has to add them itself.
fn least_factor(cluster: &KafkaCluster, topic: &Topic) -> usize {
    let key = match topic.name.as_str() {
        OFFSETS_TOPIC => OFFSETS_FACTOR,
        TRANSACTIONS_TOPIC => TRANSACTIONS_FACTOR,
        _ => return 1,
    };
    configured_count(cluster, key).unwrap_or(INTERNAL_REPLICATION_FACTOR)
}

/// What each broker has left, once the copies that are counted have arrived.
struct Room(BTreeMap<BrokerId, u64>);

impl Room {
    fn new(disks: &Disks, image: &Image) -> Self {
        let free = disks.iter().map(|(&id, disk)| {
            let free = disk.as_ref().ok().and_then(|disk| disk.free_bytes).unwrap_or(u64::MAX);
            (id, if image.is_full(id) { 0 } else { free })
        });
        Self(free.collect())
    }

    fn has(&self, broker: BrokerId, bytes: u64) -> bool {
        self.0.get(&broker).is_none_or(|&free| free > bytes)
    }

    fn take(&mut self, broker: BrokerId, bytes: u64) {
        self.0.entry(broker).and_modify(|free| *free = free.saturating_sub(bytes));
    }
}

fn pick(
    &Situation { cluster, disks, .. }: &Situation,
    image: &Image,
    entries: &[Entry],
    mut changes: Vec<Change>,
    into_stages: impl FnOnce(Vec<Change>) -> Vec<Vec<Change>>,
) -> Batch {
    let mut redirected: BTreeMap<_, _> =
        changes.extract_if(.., |(at, _)| entries[*at].is_in_flight()).collect();
    let (mut batch, mut room) = (Batch::default(), Room::new(disks, image));
    let (mut cramped, mut leaderless) = (BTreeSet::new(), Vec::new());
    let to = |entry: &Entry, replicas| Move {
        topic: entry.topic.name.clone(),
        partition: entry.index,
        replicas,
    };

    for (position, entry) in entries.iter().enumerate().filter(|(_, it)| it.is_in_flight()) {
        let Entry { topic, index, partition, bytes, .. } = *entry;
        let target = redirected.remove(&position).unwrap_or_else(|| entry.basis.to_vec());
        for &id in &target {
            if partition.adding.contains(&id) || !partition.replicas.contains(&id) {
                let missing = bytes.saturating_sub(size_on(disks, id, topic, index));
                batch.bytes_left = batch.bytes_left.saturating_add(missing);
                room.take(id, missing);
                cramped.extend(image.is_full(id).then_some(id));
            }
        }
        batch.moving += 1;
        leaderless.extend(partition.leader.is_none().then(|| format!("{}-{index}", topic.name)));
        batch.moves.extend((target != partition.target()).then(|| to(entry, target)));
    }
    let is_stalled = !cramped.is_empty();

    let (mut copies, uncopied): (Vec<_>, Vec<_>) = changes
        .into_iter()
        .partition(|(at, target)| entries[*at].newcomers(target).next().is_some());
    let planned = copies.len();
    let mut fits = |room: &Room, (at, target): &Change| {
        let too_small =
            entries[*at].newcomers(target).find(|&id| !room.has(id, entries[*at].bytes));
        cramped.extend(too_small.filter(|_| !is_stalled));
        too_small.is_none()
    };
    copies.retain(|change @ (at, target)| {
        let entry = &entries[*at];
        batch.bytes_left = entry
            .newcomers(target)
            .fold(batch.bytes_left, |sum, _| sum.saturating_add(entry.bytes));
        fits(&room, change)
    });
    let held_back = planned - copies.len();
    let stages = into_stages(copies);
    batch.waiting = count(held_back + stages.iter().map(Vec::len).sum::<usize>());
    for stage in stages {
        // A stage starts whole, so one that is above the limit starts alone.
        let moving = batch.moving.saturating_add(count(stage.len()));
        let has_turn = batch.moving == 0 || moving <= cluster.spec.rebalance.concurrent_moves;
        if !has_turn || !stage.iter().all(|change| fits(&room, change)) {
            break;
        }
        (batch.moving, batch.waiting) = (moving, batch.waiting - count(stage.len()));
        for (at, target) in stage {
            entries[at].newcomers(&target).for_each(|id| room.take(id, entries[at].bytes));
            batch.moves.push(to(&entries[at], target));
        }
    }
    // Last, since a later plan may choose other copies, and so other leaders.
    if batch.waiting == 0 {
        let uncopied = uncopied.into_iter().take(MAX_UNCOPIED_MOVES);
        batch.moves.extend(uncopied.map(|(at, target)| to(&entries[at], target)));
    }

    if !leaderless.is_empty() {
        let message = format!(
            "these partitions have no leader to copy from: {}; bring back a broker that has them",
            listed(leaderless)
        );
        batch.obstacle = Some(Verdict::blocked("MovesStalled", message));
    } else if is_stalled || (batch.moving == 0 && !cramped.is_empty()) {
        let pods = listed(cramped.iter().map(|id| names::pod(cluster, id.0)));
        let message =
            format!("there is no room on {pods} for the partitions; raise spec.storage.size");
        batch.obstacle = Some(Verdict::blocked("NotEnoughSpace", message));
    }
    batch
}

fn count(moves: usize) -> i32 {
    moves.try_into().unwrap_or(i32::MAX)
}
