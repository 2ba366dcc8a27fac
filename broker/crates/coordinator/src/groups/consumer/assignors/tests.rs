//! What the assignors promise, on random groups that change.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uuid::Uuid;

use super::*;

const TOPICS: usize = 5;
const ALL_TOPICS: u8 = (1 << TOPICS) - 1;

/// Each topic's partition count, and each member's topics as bits.
type Shape = (Vec<usize>, Vec<u8>);

fn shape(subscription: impl Strategy<Value = u8>) -> impl Strategy<Value = Shape> {
    (vec(1..30usize, TOPICS), vec(subscription, 1..12))
}

fn id(topic: usize) -> TopicId {
    TopicId(Uuid::from_u128(topic as u128))
}

fn topics_in(bits: u8) -> BTreeSet<TopicId> {
    (0..TOPICS).filter(|topic| bits >> topic & 1 == 1).map(id).collect()
}

/// Assigns, and checks that each subscribed partition goes to exactly one subscriber.
fn assign(assignor: Assignor, (counts, members): &Shape, old: &[Partitions]) -> Vec<Partitions> {
    let none = Partitions::new();
    let subscriber = |(position, &bits): (usize, &u8)| Subscriber {
        topics: topics_in(bits),
        target: old.get(position).unwrap_or(&none),
    };
    let members: Vec<_> = members.iter().enumerate().map(subscriber).collect();
    let mut topics: Topics =
        counts.iter().enumerate().map(|(it, &count)| (id(it), count)).collect();
    topics.retain(|topic, _| members.iter().any(|member| member.topics.contains(topic)));

    let targets = assignor.assign(&members, &topics);
    let mut given: Vec<_> = targets.iter().flatten().copied().collect();
    given.sort();
    let all: Vec<_> = topics.keys().flat_map(|&topic| partitions_of(topic, &topics)).collect();
    assert_eq!(given, all);
    for (member, target) in members.iter().zip(&targets) {
        assert!(target.iter().all(|partition| member.topics.contains(&partition.topic)));
    }
    targets
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(848),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn uniform_leaves_no_move_that_would_help_and_then_stays_put(
        before in shape(0..=ALL_TOPICS),
        after in shape(0..=ALL_TOPICS),
    ) {
        let old = assign(Assignor::Uniform, &before, &[]);
        let targets = assign(Assignor::Uniform, &after, &old);
        for heavy in &targets {
            for (light, &bits) in targets.iter().zip(&after.1) {
                let could_take = heavy.iter().any(|it| topics_in(bits).contains(&it.topic));
                prop_assert!(!could_take || heavy.len() <= light.len() + 1);
            }
        }
        prop_assert_eq!(&assign(Assignor::Uniform, &after, &targets), &targets);
    }

    #[test]
    fn uniform_keeps_all_that_an_even_result_allows(
        before in shape(Just(ALL_TOPICS)),
        members in 1..12usize,
    ) {
        let mut old = assign(Assignor::Uniform, &before, &[]);
        old.resize(members, Partitions::new());
        let total: usize = before.0.iter().sum();
        let targets = assign(Assignor::Uniform, &(before.0, vec![ALL_TOPICS; members]), &old);

        let (share, extra) = (total / members, total % members);
        prop_assert!(targets.iter().all(|target| (share..=share + 1).contains(&target.len())));
        let could_keep = old.iter().map(|old| old.len().min(share)).sum::<usize>()
            + old.iter().filter(|old| old.len() > share).count().min(extra);
        let kept = old.iter().zip(&targets).map(|(old, new)| old.intersection(new).count());
        prop_assert_eq!(kept.sum::<usize>(), could_keep);
    }

    #[test]
    fn range_cuts_each_topic_evenly_and_like_topics_alike(mut shape in shape(0..=ALL_TOPICS)) {
        // The first two topics are as large, and have the same subscribers.
        shape.0[1] = shape.0[0];
        shape.1.iter_mut().for_each(|bits| *bits = *bits & !2 | (*bits & 1) << 1);
        let targets = assign(Assignor::Range, &shape, &[]);
        let readers = shape.1.iter().filter(|&&bits| bits & 1 == 1).count();
        for target in &targets {
            let of = |topic| -> Vec<i32> {
                target.iter().filter(|it| it.topic == id(topic)).map(|it| it.index).collect()
            };
            prop_assert_eq!(of(0), of(1));
            prop_assert!(of(0).len() <= shape.0[0].div_ceil(readers.max(1)));
            prop_assert!(of(0).windows(2).all(|pair| pair[0] + 1 == pair[1]));
        }
    }
}
