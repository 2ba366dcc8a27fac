//! Why a cluster cannot do with as few brokers as `spec.replicas`.

use std::collections::BTreeSet;

use klamm_metadata::{Image, Topic};

use crate::cluster::KafkaCluster;
use crate::cluster::properties::{
    DEFAULT_FACTOR, OFFSETS_FACTOR, TRANSACTIONS_FACTOR, configured_count,
};
use crate::status::{Verdict, listed};

/// The internal topics are no reason unless `spec.config` makes them one: they shrink to fit.
pub fn refusal(
    cluster: &KafkaCluster,
    image: &Image,
    pinned: &BTreeSet<String>,
) -> Option<Verdict> {
    let wanted = cluster.spec.replicas;
    let fits = |factor: usize| i32::try_from(factor).is_ok_and(|factor| factor <= wanted);
    let too_wide = |topic: &Topic| {
        let factor = topic.partitions.iter().map(|it| it.target().len()).max()?;
        (!fits(factor) && !topic.is_internal()).then(|| format!("{} ({factor})", topic.name))
    };
    let is_stuck = |name: &&String| {
        let partitions = image.topic_named(name).into_iter().flat_map(|topic| &topic.partitions);
        partitions.flat_map(|partition| partition.target()).any(|id| id.0 >= wanted)
    };
    let topics = image.topics().filter_map(|topic| too_wide(topic));
    let settings = [DEFAULT_FACTOR, OFFSETS_FACTOR, TRANSACTIONS_FACTOR].into_iter();
    let settings = settings.filter(|key| !configured_count(cluster, key).is_none_or(fits));

    let causes = [
        ("these topics have more replicas", listed(topics)),
        ("spec.config asks for more replicas in", listed(settings)),
        (
            "these topics are assigned to brokers that would go",
            listed(pinned.iter().filter(is_stuck)),
        ),
    ];
    let causes = causes.iter().filter(|(_, names)| !names.is_empty());
    let causes: Vec<String> = causes.map(|(cause, names)| format!("{cause}: {names}")).collect();
    (!causes.is_empty()).then(|| {
        let message = format!(
            "cannot go down to {wanted} brokers, as {}; change those, or raise spec.replicas",
            causes.join("; and ")
        );
        Verdict::blocked("TooFewReplicas", message)
    })
}
