//! Describing topics, and finding coordinators.

use klamm_wire::TopicId;
use klamm_wire::messages::describe_topic_partitions::*;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};

use super::prelude::*;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<MetadataRequest>("metadata: topics", topics),
        Scenario::of::<DescribeTopicPartitionsRequest>("metadata: pages", pages),
        Scenario::of::<FindCoordinatorRequest>("metadata: coordinators", coordinators),
    ]
}

pub fn describe_partitions(names: &[&str]) -> DescribeTopicPartitionsRequest {
    let topics = names.iter().map(|&name| TopicRequest { name: name.into() }).collect();
    DescribeTopicPartitionsRequest { topics, ..default() }
}

fn topics(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (probe.topic("a.b", 2)?, probe.unknown_topic());
    probe.check("a topic", &metadata(&[&topic.name]));
    probe.check("a topic twice", &metadata(&[&topic.name, &topic.name]));
    probe.check("an internal topic", &metadata(&["__consumer_offsets"]));
    probe.check("an empty list", &metadata(&[]));
    probe.check("everything", &MetadataRequest { topics: None, ..default() });
    let (long, colliding) = (probe.name(&"x".repeat(250)), probe.name("a_b"));
    for allow_auto_topic_creation in [false, true] {
        let request =
            |names: &[&str]| MetadataRequest { allow_auto_topic_creation, ..metadata(names) };
        let case = |what| format!("{what}, creation allowed: {allow_auto_topic_creation}");
        probe.check(&case("invalid names"), &request(&["not a name!", "", ".", "..", &long]));
        probe.check(&case("a colliding name"), &request(&[&colliding]));
        if allow_auto_topic_creation || probe.version() >= 4 {
            probe.check(&case("an unknown topic"), &request(&[&unknown.name]));
        }
    }
    probe.await_leader(&unknown, 0, 0)?;
    probe.check("a topic that was created by asking", &metadata(&[&unknown.name]));

    let mut request = metadata(&[&topic.name, "not a name!"]);
    request.include_cluster_authorized_operations = true;
    request.include_topic_authorized_operations = true;
    probe.check("authorized operations", &request);
    if probe.version() >= 10 {
        let (name, none) = (Some(&topic.name), TopicId::NONE);
        for (case, entries) in [
            ("an id", &[(topic.id, None)][..]),
            ("an id twice", &[(topic.id, None), (topic.id, None)]),
            ("an unknown id", &[(unknown.id, None)]),
            ("an id and its name", &[(topic.id, name)]),
            ("an unknown id and a known name", &[(unknown.id, name)]),
            ("an id, then another's name", &[(topic.id, None), (none, Some(&unknown.name))]),
            ("neither id nor name", &[(none, None)]),
        ] {
            let entry = |&(topic_id, name): &(_, Option<&String>)| MetadataRequestTopic {
                topic_id,
                name: name.cloned(),
            };
            let topics = Some(entries.iter().map(entry).collect());
            probe.check(case, &MetadataRequest { topics, ..metadata(&[]) });
        }
    }
    Ok(())
}

fn pages(probe: &mut Probe) -> Result<()> {
    let (a, b) = (&probe.topic("a", 3)?.name, &probe.topic("b", 2)?.name);
    let unknown = &probe.unknown_topic().name;
    probe.check("two topics", &describe_partitions(&[b, a]));
    probe.check("a topic twice", &describe_partitions(&[b, b]));
    probe.check("unknown and invalid topics", &describe_partitions(&[unknown, "not a name!", b]));
    probe.check("an empty name", &describe_partitions(&["", b]));
    probe.check("an internal topic", &describe_partitions(&["__consumer_offsets"]));
    probe.check("everything", &describe_partitions(&[]));
    let page = |response_partition_limit, cursor: Option<(&String, i32)>| {
        let cursor = cursor
            .map(|(name, partition_index)| Cursor { topic_name: name.clone(), partition_index });
        DescribeTopicPartitionsRequest {
            response_partition_limit,
            cursor,
            ..describe_partitions(&[a, b])
        }
    };
    for limit in [-1, 0, 2, 3, 4, 5] {
        probe.check(&format!("a limit of {limit}"), &page(limit, None));
    }
    for (case, cursor) in [
        ("a cursor inside a topic", (a, 2)),
        ("a cursor at the second topic", (b, 0)),
        ("a cursor past a topic's end", (a, 9)),
        ("a negative cursor", (a, -1)),
        ("a cursor at a topic not asked for", (unknown, 0)),
    ] {
        probe.check(case, &page(2, Some(cursor)));
    }
    probe.check("a cursor into everything", &with(page(2, Some((a, 2))), |it| it.topics.clear()));
    Ok(())
}

fn coordinators(probe: &mut Probe) -> Result<()> {
    probe.check("a group", &find_coordinator(0, &["group"]));
    probe.check("an empty key", &find_coordinator(0, &[""]));
    probe.check("several keys", &find_coordinator(0, &["b", "a", "b"]));
    probe.check("no keys", &find_coordinator(0, &[]));
    probe.check("a transaction", &find_coordinator(1, &["transaction"]));
    probe.check("an empty transactional id", &find_coordinator(1, &[""]));
    probe.check("several transactions", &find_coordinator(1, &["b", "a", "b"]));
    probe.check("a malformed share key", &find_coordinator(2, &["share"]));
    probe.check("an unknown type", &find_coordinator(9, &["key"]));
    Ok(())
}
