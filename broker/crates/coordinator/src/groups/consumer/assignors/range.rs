//! Cuts each topic into consecutive ranges, one for each subscriber in order. Topics with the same
//! subscribers and as many partitions are thus cut alike.

use super::{Partitions, Subscriber, Topics, partitions_of, subscribers};

pub(super) fn assign(members: &[Subscriber<'_>], topics: &Topics) -> Vec<Partitions> {
    let mut targets = vec![Partitions::new(); members.len()];
    for (topic, readers) in subscribers(members) {
        let (share, extra) = (topics[&topic] / readers.len(), topics[&topic] % readers.len());
        let mut partitions = partitions_of(topic, topics);
        for (rank, member) in readers.into_iter().enumerate() {
            targets[member].extend(partitions.by_ref().take(share + usize::from(rank < extra)));
        }
    }
    targets
}
