//! Creating, growing and deleting topics.

use klamm_wire::TopicId;
use klamm_wire::messages::create_partitions::*;
use klamm_wire::messages::create_topics::{CreatableTopic, CreateTopicsRequest};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};

use super::prelude::*;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<CreateTopicsRequest>("topics: creating", creating),
        Scenario::of::<CreatePartitionsRequest>("topics: growing", growing),
        Scenario::of::<DeleteTopicsRequest>("topics: deleting", deleting),
    ]
}

pub fn grow(name: &str, count: i32, replicas: Option<&[&[i32]]>) -> CreatePartitionsRequest {
    let assign = |ids: &&[i32]| CreatePartitionsAssignment { broker_ids: brokers(ids) };
    let assignments = replicas.map(|replicas| replicas.iter().map(assign).collect());
    let topics = vec![CreatePartitionsTopic { name: name.into(), count, assignments }];
    CreatePartitionsRequest { topics, timeout_ms: TIMEOUT_MS, validate_only: false }
}

fn creating(probe: &mut Probe) -> Result<()> {
    let [existing, colliding, defaults, placed, configured, good, checked, bad, longest, long] = [
        "a.b",
        "a_b",
        "defaults",
        "placed",
        "configured",
        "good",
        "checked",
        "bad",
        &"x".repeat(241),
        &"x".repeat(242),
    ]
    .map(|name| probe.name(name));
    let with_configs = |name: &str, configs: &[(&str, &str)]| CreatableTopic {
        configs: topic_configs(configs),
        ..new_topic(name, 1, 1)
    };
    let numbered = |indexes: [i32; 2]| {
        let mut topic = placed_topic(&bad, &[&[0], &[0]]);
        topic
            .assignments
            .iter_mut()
            .zip(indexes)
            .for_each(|(it, index)| it.partition_index = index);
        topic
    };
    for (case, topic) in [
        ("a topic", new_topic(&existing, 2, 1)),
        ("the defaults", new_topic(&defaults, -1, -1)),
        ("an assignment", placed_topic(&placed, &[&[0], &[0]])),
        (
            "configs",
            with_configs(&configured, &[("retention.ms", "99999999"), ("flush.ms", " 5 ")]),
        ),
        ("the longest name", new_topic(&longest, 1, 1)),
    ] {
        probe.check(case, &create_topics([topic]));
    }
    for (case, topic) in [
        ("an existing topic", new_topic(&existing, 1, 1)),
        ("an existing topic, badly", new_topic(&existing, 0, 9)),
        ("a colliding name", new_topic(&colliding, 1, 1)),
        ("an invalid name", new_topic("not a name!", 1, 1)),
        ("an empty name", new_topic("", 1, 1)),
        ("a dot", new_topic(".", 1, 1)),
        ("a name that is too long", new_topic(&long, 1, 1)),
        ("the offsets topic", new_topic("__consumer_offsets", 1, 1)),
        ("the metadata topic", new_topic("__cluster_metadata", 1, 1)),
        ("no partitions", new_topic(&bad, 0, 1)),
        ("negative partitions", new_topic(&bad, -2, 1)),
        ("too many partitions", new_topic(&bad, 10_001, 1)),
        ("no replicas", new_topic(&bad, 1, 0)),
        ("negative replicas", new_topic(&bad, 1, -2)),
        ("more replicas than brokers", new_topic(&bad, 1, 2)),
        ("no partitions and no replicas", new_topic(&bad, 0, 0)),
        ("an assignment and a count", with(numbered([0, 1]), |it| it.num_partitions = 2)),
        ("an assignment and a factor", with(numbered([0, 1]), |it| it.replication_factor = 1)),
        ("an unknown broker", placed_topic(&bad, &[&[7]])),
        ("a negative broker", placed_topic(&bad, &[&[-1]])),
        ("a broker twice", placed_topic(&bad, &[&[0, 0]])),
        ("a partition without brokers", placed_topic(&bad, &[&[]])),
        ("a partition twice", numbered([0, 0])),
        ("a gap in the partitions", numbered([0, 2])),
        ("a negative partition", numbered([-1, 0])),
        ("an unknown config", with_configs(&bad, &[("no.such", "1")])),
        ("a bad config", with_configs(&bad, &[("retention.ms", "soon")])),
        (
            "a null config",
            with(with_configs(&bad, &[("retention.ms", "")]), |it| it.configs[0].value = None),
        ),
        (
            "a bad config and no partitions",
            with(with_configs(&bad, &[("no.such", "1")]), |it| it.num_partitions = 0),
        ),
    ] {
        let request = create_topics([topic]);
        probe.check(case, &request);
        probe.check(
            &format!("{case}, validated"),
            &CreateTopicsRequest { validate_only: true, ..request },
        );
    }
    let validate = |topic| CreateTopicsRequest { validate_only: true, ..create_topics([topic]) };
    probe.check("validating", &validate(new_topic(&checked, 3, 1)));
    let twice =
        with_configs(&checked, &[("retention.ms", "99999998"), ("retention.ms", "99999999")]);
    probe.check("a config twice", &validate(twice));
    probe.check("no topics", &create_topics([]));
    let topics = [new_topic(&bad, 1, 1), new_topic(&good, 1, 1), new_topic(&bad, 2, 1)];
    probe.check("a topic twice, around a good one", &create_topics(topics));
    probe.settle()?;
    probe.check(
        "what came of it",
        &metadata(&[&existing, &defaults, &placed, &good, &checked, &bad]),
    );
    let hurried = create_topics([new_topic(&probe.name("hurried"), 1, 1)]);
    probe.check("no time to wait", &CreateTopicsRequest { timeout_ms: 0, ..hurried });
    Ok(())
}

fn growing(probe: &mut Probe) -> Result<()> {
    let (name, unknown) = (&probe.topic("topic", 2)?.name, &probe.unknown_topic().name);
    for (case, request) in [
        ("the same count", grow(name, 2, None)),
        ("a lower count", grow(name, 1, None)),
        ("a negative count", grow(name, -1, None)),
        ("an unknown topic", grow(unknown, 3, None)),
        ("an invalid topic", grow("not a name!", 3, None)),
        ("an empty assignment", grow(name, 3, Some(&[]))),
        ("too short an assignment", grow(name, 4, Some(&[&[0]]))),
        ("too long an assignment", grow(name, 3, Some(&[&[0], &[0]]))),
        ("an unknown broker", grow(name, 3, Some(&[&[7]]))),
        ("a broker twice", grow(name, 3, Some(&[&[0, 0]]))),
        ("a partition without brokers", grow(name, 3, Some(&[&[]]))),
        ("a topic twice", with(grow(name, 3, None), |it| it.topics.push(it.topics[0].clone()))),
        ("no topics", with(grow(name, 3, None), |it| it.topics.clear())),
        ("validating", with(grow(name, 9, None), |it| it.validate_only = true)),
        (
            "validating the offsets topic",
            with(grow("__consumer_offsets", 9, None), |it| it.validate_only = true),
        ),
        ("one more", grow(name, 3, None)),
        ("one more, assigned", grow(name, 4, Some(&[&[0]]))),
    ] {
        probe.check(case, &request);
    }
    probe.settle()?;
    probe.check("what came of it", &metadata(&[name]));
    Ok(())
}

fn deleting(probe: &mut Probe) -> Result<()> {
    let (a, b, unknown) = (probe.topic("a", 1)?, probe.topic("b", 1)?, probe.unknown_topic());
    probe.check("unknown and invalid topics", &delete_topics(&[&unknown.name, "not a name!", ""]));
    probe.check("no topics", &delete_topics(&[]));
    probe.check("a topic twice", &delete_topics(&[&a.name, &a.name]));
    probe.check("a topic beside an unknown one", &delete_topics(&[&a.name, &unknown.name]));
    probe.check("a deleted topic", &delete_topics(&[&a.name]));
    if probe.version() >= 6 {
        let (name, none) = (Some(&b.name), TopicId::NONE);
        for (case, entries) in [
            ("an unknown id", &[(unknown.id, None)][..]),
            ("a deleted id", &[(a.id, None)]),
            ("neither id nor name", &[(none, None)]),
            ("both id and name", &[(b.id, name)]),
            ("an id twice", &[(b.id, None), (b.id, None)]),
            ("a topic by id, and by name", &[(b.id, None), (none, name)]),
            ("an id", &[(b.id, None)]),
        ] {
            let entry = |&(topic_id, name): &(_, Option<&String>)| DeleteTopicState {
                topic_id,
                name: name.cloned(),
            };
            let topics = entries.iter().map(entry).collect();
            probe.check(case, &DeleteTopicsRequest { topics, ..delete_topics(&[]) });
        }
    }
    probe.settle()?;
    probe.check("what came of it", &metadata(&[&a.name, &b.name]));
    probe.check("writing to a deleted topic", &produce(&[(&a, 0, batches::plain(1).to_bytes())]));
    probe.check("reading a deleted topic", &fetch(&[(&a, 0, 0)]));
    Ok(())
}
