//! Rights to topics.

use klamm_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use klamm_wire::messages::delete_topics::DeleteTopicState;
use klamm_wire::messages::describe_topic_partitions::{
    DescribeTopicPartitionsRequest, TopicRequest,
};
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use klamm_wire::messages::offset_for_leader_epoch::*;

use super::rights::*;
use crate::drive::users::{Caller, HOLDERS, NOBODY};
use crate::scenarios::idempotence::describe_producers;
use crate::scenarios::prelude::*;

pub fn records(probe: &mut Probe) -> Result<()> {
    let all = &topics(probe)?;
    let at = |position: i64| all.each_ref().map(|topic| (topic, 0, position));
    let batch = batches::plain(1).to_bytes();
    ask_everyone(probe, "a batch", &produce(&all.each_ref().map(|it| (it, 0, batch.clone()))));
    ask_everyone(probe, "by a consumer", &fetch(&at(0)));
    let by_follower = with(fetch(&at(0)[..2]), |it| {
        (it.replica_id, it.replica_state.replica_id) = (BrokerId(7), BrokerId(7));
    });
    ask_everyone(probe, "by a follower", &by_follower);
    ask_everyone(probe, "the end", &list_offsets(&at(LATEST)));
    let topics = by_topic(
        &at(0),
        |partition, _| OffsetForLeaderPartition {
            partition,
            leader_epoch: LeaderEpoch(0),
            ..default()
        },
        |topic, partitions| OffsetForLeaderTopic { topic: topic.name, partitions },
    );
    ask_everyone(probe, "the first", &OffsetForLeaderEpochRequest { topics, ..default() });
    ask_everyone(probe, "of each", &describe_producers(&all.each_ref().map(|it| (it, 0, ()))));
    ask_everyone(probe, "the first", &delete_records(&at(1)));
    probe.act_as(Caller::User(NOBODY));
    let unacknowledged = with(produce(&[(&all[0], 0, batch)]), |it| it.acks = 0);
    probe.check_unanswered("a refused write without acks", &unacknowledged)
}

pub fn describing(probe: &mut Probe) -> Result<()> {
    let all = &topics(probe)?;
    let names = all.each_ref().map(|it| it.name.as_str());
    let asking = |topics| MetadataRequest {
        topics,
        allow_auto_topic_creation: false,
        include_cluster_authorized_operations: true,
        include_topic_authorized_operations: true,
    };
    // Earlier versions would create the unknown topics.
    ask_everyone_since(probe, 4, "by name", &asking(metadata(&names).topics));
    ask_everyone(probe, "that exist", &metadata(&names[..2]));
    let ids = all.iter().map(|it| MetadataRequestTopic { topic_id: it.id, name: None });
    ask_everyone_since(probe, 12, "by id", &asking(Some(ids.collect())));
    ask_everyone_since(probe, 1, "of all", &asking(None));
    let invalid = probe.name("open, but no name");
    ask_everyone_since(probe, 8, "invalid names", &asking(metadata(&[&invalid, "!"]).topics));

    for (case, names) in [("by name", &names[..]), ("of all", &[])] {
        let topics = names.iter().map(|&name| TopicRequest { name: name.into() }).collect();
        ask_everyone(probe, case, &DescribeTopicPartitionsRequest { topics, ..default() });
    }
    Ok(())
}

pub fn managing(probe: &mut Probe) -> Result<()> {
    let all = &topics(probe)?;
    let names = all.each_ref().map(|it| it.name.as_str());
    let creating =
        with(create_topics(names.map(|it| new_topic(it, 1, 1))), |it| it.validate_only = true);
    ask_everyone(probe, "validating", &creating);
    let topics = names.map(|it| CreatePartitionsTopic { name: it.into(), count: 2, ..default() });
    let growing = CreatePartitionsRequest {
        topics: topics.into(),
        timeout_ms: TIMEOUT_MS,
        validate_only: true,
    };
    ask_everyone(probe, "validating", &growing);
    ask_everyone(probe, "by name", &delete_topics(&names));

    let others = [probe.topic("open-too", 1)?, probe.topic("closed-too", 1)?, all[2].clone()];
    let ids = others.map(|it| DeleteTopicState { name: None, topic_id: it.id });
    ask_everyone_since(probe, 6, "by id", &with(delete_topics(&[]), |it| it.topics = ids.into()));

    // The right to create does not imply the right to describe, and it takes both.
    let [by_topic, by_cluster] = ["Create", "cluster-Create"].map(|user| {
        allow(user, "Describe", (ON_TOPIC, LITERAL, &probe.name(&format!("open-of-{user}"))))
    });
    grant(probe, &[by_topic, by_cluster])?;
    let mut wanted = Vec::new();
    for user in [NOBODY].into_iter().chain(HOLDERS) {
        let names = ["open", "closed"].map(|it| probe.name(&format!("{it}-of-{user}")));
        probe.act_as(Caller::User(user));
        let request =
            with(metadata(&[&names[0], &names[1]]), |it| it.allow_auto_topic_creation = true);
        probe.check(&format!("auto-creation, as {user}"), &request);
        wanted.extend(names);
    }
    probe.act_as(Caller::Administrator);
    for user in ["Create", "cluster-Create", "All"] {
        let created = metadata(&[&probe.name(&format!("open-of-{user}"))]);
        probe.until("an auto-created topic", &created, |it| it.topics[0].error_code.is_ok())?;
    }
    probe.settle()?;
    probe.check(
        "what was created",
        &metadata(&wanted.iter().map(String::as_str).collect::<Vec<_>>()),
    );
    Ok(())
}
