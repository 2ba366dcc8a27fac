//! A fetch may name a topic or a partition several times, and is answered once for each.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use klamm_wire::messages::fetch::FetchTopic;

/// As in Kafka, a repeated partition keeps its first place and takes its last offset.
pub(super) fn merge_repeats(topics: Vec<FetchTopic>) -> Vec<FetchTopic> {
    if let [only] = &topics[..]
        && only.partitions.is_sorted_by(|a, b| a.partition < b.partition)
    {
        return topics;
    }
    let mut merged: Vec<FetchTopic> = Vec::with_capacity(topics.len());
    let (mut topic_places, mut partition_places) = (HashMap::new(), HashMap::new());
    for FetchTopic { topic, topic_id, partitions } in topics {
        // A version has either the name or the id, and leaves the other at its default.
        let place = *topic_places.entry((topic.clone(), topic_id)).or_insert_with(|| {
            merged.push(FetchTopic { topic, topic_id, partitions: Vec::new() });
            merged.len() - 1
        });
        let kept = &mut merged[place].partitions;
        for wanted in partitions {
            match partition_places.entry((place, wanted.partition)) {
                Entry::Occupied(first) => kept[*first.get()] = wanted,
                Entry::Vacant(first) => {
                    first.insert(kept.len());
                    kept.push(wanted);
                }
            }
        }
    }
    merged
}
