//! Members keep what they have, free partitions go to whoever has fewest, and then partitions move
//! one by one for as long as a holder has two more than some other member that could read one.
//!
//! Topics with the same subscribers form a pool, within which any partition will do. If all
//! members subscribe alike there is one pool, and the result is even, with the fewest moves.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::{PartitionId, TopicId};

use super::{Partitions, Subscriber, Topics, partitions_of, subscribers};

/// A move in one pool can call for one in another. What is left after this many rounds is valid,
/// and the next assignment carries on from there.
const MAX_ROUNDS: usize = 64;

struct Pool {
    /// Positions among all members.
    readers: Vec<usize>,
    /// What each reader has of this pool.
    shares: Vec<Vec<PartitionId>>,
    free: Vec<PartitionId>,
}

pub(super) fn assign(members: &[Subscriber<'_>], topics: &Topics) -> Vec<Partitions> {
    let mut pools = pools(members, topics);
    let mut loads = vec![0; members.len()];
    for pool in &pools {
        pool.readers.iter().zip(&pool.shares).for_each(|(&it, share)| loads[it] += share.len());
    }
    // Those with the least choice first, so that the others can even them out.
    pools.sort_by_key(|pool| pool.readers.len());
    pools.iter_mut().for_each(|pool| pool.hand_out(&mut loads));
    for _ in 0..MAX_ROUNDS {
        if pools.iter_mut().map(|pool| pool.even_out(&mut loads)).sum::<usize>() == 0 {
            break;
        }
    }

    let mut targets = vec![Partitions::new(); members.len()];
    for pool in pools {
        pool.readers.into_iter().zip(pool.shares).for_each(|(it, share)| targets[it].extend(share));
    }
    targets
}

fn pools(members: &[Subscriber<'_>], topics: &Topics) -> Vec<Pool> {
    let mut holders = BTreeMap::new();
    for (position, member) in members.iter().enumerate() {
        holders.extend(member.target.iter().map(|&partition| (partition, position)));
    }
    let mut by_readers = BTreeMap::<Vec<usize>, Vec<TopicId>>::new();
    for (topic, readers) in subscribers(members) {
        by_readers.entry(readers).or_default().push(topic);
    }
    let pool = |(readers, pooled): (Vec<usize>, Vec<TopicId>)| {
        let (mut shares, mut free) = (vec![Vec::new(); readers.len()], Vec::new());
        for partition in pooled.into_iter().flat_map(|topic| partitions_of(topic, topics)) {
            match holders.get(&partition).and_then(|holder| readers.binary_search(holder).ok()) {
                Some(reader) => shares[reader].push(partition),
                None => free.push(partition),
            }
        }
        // A member gives from the end, and so some of each topic, not all of one.
        shares.iter_mut().for_each(|share| share.sort_by_key(|partition| partition.index));
        Pool { readers, shares, free }
    };
    by_readers.into_iter().map(pool).collect()
}

impl Pool {
    /// Each reader's load and its position in the pool, the lightest first.
    fn by_load(&self, loads: &[usize]) -> BTreeSet<(usize, usize)> {
        self.readers.iter().enumerate().map(|(reader, &member)| (loads[member], reader)).collect()
    }

    fn hand_out(&mut self, loads: &mut [usize]) {
        let mut queue = self.by_load(loads);
        for partition in self.free.drain(..) {
            let Some((load, reader)) = queue.pop_first() else { return };
            self.shares[reader].push(partition);
            loads[self.readers[reader]] = load + 1;
            queue.insert((load + 1, reader));
        }
    }

    /// Returns how many partitions have moved.
    fn even_out(&mut self, loads: &mut [usize]) -> usize {
        let (mut queue, mut moves) = (self.by_load(loads), 0);
        while let Some((most, giver)) = queue.pop_last()
            && let Some(&(least, taker)) = queue.first().filter(|(least, _)| least + 1 < most)
        {
            // One whose load comes from other pools drops out: as the heaviest, it takes none.
            let Some(partition) = self.shares[giver].pop() else { continue };
            self.shares[taker].push(partition);
            (loads[self.readers[giver]], loads[self.readers[taker]]) = (most - 1, least + 1);
            queue.pop_first();
            queue.extend([(most - 1, giver), (least + 1, taker)]);
            moves += 1;
        }
        moves
    }
}
