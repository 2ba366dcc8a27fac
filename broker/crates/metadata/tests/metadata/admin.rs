//! Admin commands: what they do, and how they explain a refusal.

use insta::assert_snapshot;
use klamm_metadata::{
    Command, ConfigChange, ConfigEdit, ConfigResource, MAX_CONFIGURED_GROUPS,
    MAX_PARTITIONS_PER_CLUSTER, MAX_PARTITIONS_PER_REQUEST, NewPartitions, NewTopic, OFFSETS_TOPIC,
    Record, Reply, TRANSACTIONS_TOPIC, TopicRef,
};
use klamm_wire::{BrokerId, ErrorCode, TopicId};

use crate::cluster::{Cluster, codes, configs, errors, ids};

fn named(name: &str) -> NewTopic {
    NewTopic { name: name.into(), ..NewTopic::default() }
}

fn sized(name: &str, partitions: i32, replicas: i16) -> NewTopic {
    NewTopic { partitions: Some(partitions), replication_factor: Some(replicas), ..named(name) }
}

fn rows(rows: &[&[i32]]) -> Vec<Vec<BrokerId>> {
    rows.iter().map(|row| ids(row)).collect()
}

fn assigned(assignments: &[&[i32]]) -> NewTopic {
    NewTopic { assignments: rows(assignments), ..named("t") }
}

fn create(topics: impl Into<Vec<NewTopic>>) -> Command {
    Command::CreateTopics { topics: topics.into(), validate_only: false }
}

fn more(name: &str, count: i32, assignments: Option<&[&[i32]]>) -> NewPartitions {
    NewPartitions { name: name.into(), count, assignments: assignments.map(rows) }
}

fn grow(topics: impl Into<Vec<NewPartitions>>) -> Command {
    Command::CreatePartitions { topics: topics.into(), validate_only: false }
}

fn delete(topics: impl Into<Vec<TopicRef>>) -> Command {
    Command::DeleteTopics { topics: topics.into() }
}

fn change(resource: ConfigResource, edits: &[(&str, ConfigEdit)]) -> ConfigChange {
    let edits = edits.iter().map(|(key, edit)| (key.to_string(), edit.clone())).collect();
    ConfigChange { resource, replaces_all: false, edits }
}

fn alter(changes: impl Into<Vec<ConfigChange>>) -> Command {
    Command::AlterConfigs { changes: changes.into(), validate_only: false }
}

fn set(value: &str) -> ConfigEdit {
    ConfigEdit::Set(value.into())
}

fn topic() -> ConfigResource {
    ConfigResource::Topic("a.b".into())
}

fn group(id: &str) -> ConfigResource {
    ConfigResource::Group(id.into())
}

/// Brokers 1 and 2 are up and 3 is down. There are the offsets topic, and `a.b` with 2 partitions.
fn cluster() -> Cluster {
    let mut cluster = Cluster::new(3, "offsets.topic.replication.factor=3");
    cluster.create(sized("a.b", 2, 2));
    cluster.kill(BrokerId(3));
    cluster
}

/// Sends commands that must each be refused entirely, and lists the reasons.
fn refusals(commands: impl IntoIterator<Item = Command>) -> String {
    let mut cluster = cluster();
    let before = cluster.image.clone();
    let errors = commands.into_iter().flat_map(|command| errors(cluster.send(command)));
    let lines: Vec<_> =
        errors.map(Option::unwrap).map(|it| format!("{}: {}", it.code, it.message)).collect();
    assert_eq!(cluster.image, before);
    lines.join("\n")
}

#[test]
fn bad_topics_are_refused() {
    let names = ["", "..", "../etc", "größe", &"x".repeat(250), "a.b", "a_b", OFFSETS_TOPIC];
    assert_snapshot!(refusals([
        create(names.map(named)),
        create([named("__cluster_metadata"), named("twice"), named("twice")]),
        create([sized("a", 0, 1), sized("b", i32::MIN, 1), sized("c", 1, 0), sized("d", 1, 4)]),
        create([sized("a", i32::MAX, 1)]),
        create([sized("a", 5000, 1), sized("b", 5001, 1)]),
        create([NewTopic { partitions: Some(1), ..assigned(&[&[1]]) }]),
        create([assigned(&[&[]])]),
        create([assigned(&[&[1, 7]])]),
        create([assigned(&[&[1, 1]])]),
        create([assigned(&[&[1, 2], &[1]])]),
        create([assigned(&[&[1], &[3]])]),
    ]));
}

#[test]
fn bad_growth_is_refused() {
    assert_snapshot!(refusals([
        grow([more("missing", 3, None), more(OFFSETS_TOPIC, 60, None)]),
        grow([more("a.b", 3, None), more("a.b", 4, None)]),
        grow([more("a.b", 2, None)]),
        grow([more("a.b", i32::MIN, None)]),
        grow([more("a.b", i32::MAX, None)]),
        grow([more("a.b", 4, Some(&[&[1, 2]]))]),
        grow([more("a.b", 3, Some(&[&[1]]))]),
    ]));
}

#[test]
fn bad_deletions_are_refused() {
    let name = |name: &str| TopicRef::Name(name.into());
    let id = TopicRef::Id(cluster().partition("a.b", 0).0.topic);
    assert_snapshot!(refusals([
        delete([name("missing"), TopicRef::Id(TopicId::NONE), name(OFFSETS_TOPIC)]),
        delete([name("a.b"), name("a.b")]),
        delete([name("a.b"), id]),
    ]));

    let mut cluster = Cluster::new(1, "delete.topic.enable=false");
    cluster.create(named("t"));
    assert_eq!(codes(cluster.send(delete([name("t")]))), [ErrorCode::TOPIC_DELETION_DISABLED]);
}

#[test]
fn bad_config_changes_are_refused() {
    let broker = |id| ConfigResource::Broker(BrokerId(id));
    assert_snapshot!(refusals([
        alter([change(ConfigResource::Topic("missing".into()), &[]), change(broker(7), &[])]),
        alter([change(topic(), &[]), change(topic(), &[])]),
        alter([change(topic(), &[("retention.ms", set("1")), ("retention.ms", set("2"))])]),
        alter([change(topic(), &[("retention.ms", ConfigEdit::Append("1".into()))])]),
        alter([change(broker(1), &[("min.insync.replicas", set("2"))])]),
    ]));
}

#[test]
fn settings_are_validated_and_changed_all_or_none() {
    let mut cluster = cluster();
    let before = cluster.image.clone();
    for command in [
        create([NewTopic { configs: configs("retention.ms=soon"), ..named("t") }]),
        alter([change(topic(), &[("retention.ms", set("1")), ("no.such", set("1"))])]),
        alter([change(group("g"), &[("consumer.session.timeout.ms", set("1"))])]),
    ] {
        assert_eq!(codes(cluster.send(command)), [ErrorCode::INVALID_CONFIG]);
    }
    let lags = "log.cleaner.min.compaction.lag.ms=2 log.cleaner.max.compaction.lag.ms=1";
    for resource in [ConfigResource::Cluster, ConfigResource::Broker(BrokerId(1))] {
        for pairs in ["node.id=1", lags] {
            assert_eq!(codes(cluster.set(resource.clone(), pairs)), [ErrorCode::INVALID_REQUEST]);
        }
    }
    assert_eq!(cluster.image, before);

    assert_eq!(codes(cluster.set(topic(), "min.compaction.lag.ms=2")), [ErrorCode::NONE]);
    assert_eq!(codes(cluster.set(topic(), "max.compaction.lag.ms=1")), [ErrorCode::INVALID_CONFIG]);
}

#[test]
fn groups_with_settings_are_limited() {
    let mut cluster = Cluster::new(1, "");
    let pair = "consumer.session.timeout.ms=50000";
    let too_much = [ErrorCode::POLICY_VIOLATION];
    assert_eq!(codes(cluster.set(group(&"g".repeat(1001)), pair)), too_much);
    for number in 0..MAX_CONFIGURED_GROUPS {
        let record = Record::GroupConfigs { group: number.to_string(), configs: configs(pair) };
        cluster.image.apply(&record);
    }
    cluster.take_over(None, "");
    assert_eq!(codes(cluster.set(group("one more"), pair)), too_much);

    let emptied = ConfigChange { replaces_all: true, ..change(group("0"), &[]) };
    assert_eq!(codes(cluster.send(alter([emptied]))), [ErrorCode::NONE]);
    assert_eq!(codes(cluster.set(group("one more"), pair)), [ErrorCode::NONE]);
    assert_eq!(*cluster.image.group_configs("one more"), configs(pair));
}

#[test]
fn a_topic_that_grows_during_a_move_takes_the_targets_replication_factor() {
    let mut cluster = cluster();
    cluster.reassign("a.b", 0, Some(ids(&[3, 1])));
    assert_eq!(cluster.partition("a.b", 0).1.replicas.len(), 3);
    cluster.send(grow([more("a.b", 3, None)]));
    assert_eq!(cluster.partition("a.b", 2).1.replicas.len(), 2);
}

#[test]
fn edits_set_delete_append_and_subtract() {
    let mut cluster = cluster();
    let mut policy_after = |edit| {
        let resource = ConfigResource::Topic(OFFSETS_TOPIC.into());
        cluster.send(alter([change(resource, &[("cleanup.policy", edit)])]));
        cluster.image.topic_named(OFFSETS_TOPIC).unwrap().configs.get("cleanup.policy").cloned()
    };
    assert_eq!(policy_after(set("delete")).unwrap(), "delete");
    assert_eq!(policy_after(ConfigEdit::Delete), None);
    assert_eq!(policy_after(ConfigEdit::Subtract("compact".into())).unwrap(), "delete");
    assert_eq!(policy_after(ConfigEdit::Delete), None);
    assert_eq!(policy_after(ConfigEdit::Append(" delete,".into())).unwrap(), "delete");

    cluster.set(ConfigResource::Broker(BrokerId(1)), "log.retention.ms=5000");
    assert_eq!(*cluster.image.broker_configs(BrokerId(1)), configs("log.retention.ms=5000"));
    assert!(cluster.image.broker_configs(BrokerId(2)).is_empty());
}

#[test]
fn a_topic_takes_the_defaults_and_starts_without_fenced_replicas() {
    let mut cluster = Cluster::new(3, "num.partitions=4 default.replication.factor=3");
    cluster.kill(BrokerId(3));
    let Reply::Topics(created) = cluster.create(named("t")) else { panic!("no topics") };
    let summary = created[0].as_ref().unwrap();
    assert_eq!((summary.partitions, summary.replication_factor), (4, 3));

    cluster.send(grow([more("t", 6, None)]));
    cluster.send(grow([more("t", 7, Some(&[&[3, 2, 1]]))]));
    let partitions = &cluster.image.topic(summary.id).unwrap().partitions;
    let leaders: Vec<_> = partitions.iter().filter_map(|partition| partition.leader).collect();
    assert_eq!(leaders, ids(&[1, 2, 1, 2, 1, 2, 2]));
    assert!(partitions.iter().all(|it| it.replicas.len() == 3 && it.isr.len() == 2));
}

#[test]
fn validate_only_gives_the_real_answers_and_changes_nothing() {
    let mut cluster = cluster();
    let before = cluster.image.clone();
    let topics = vec![named("x.y"), named("x_y")];
    let reply = cluster.send(Command::CreateTopics { topics, validate_only: true });
    assert_eq!(codes(reply), [ErrorCode::NONE, ErrorCode::INVALID_TOPIC_EXCEPTION]);
    let topics = vec![more("a.b", 3, None)];
    let reply = cluster.send(Command::CreatePartitions { topics, validate_only: true });
    assert_eq!(codes(reply), [ErrorCode::NONE]);
    let changes = [topic(), ConfigResource::Cluster]
        .map(|resource| change(resource, &[("min.insync.replicas", set("2"))]));
    let reply =
        cluster.send(Command::AlterConfigs { changes: changes.into(), validate_only: true });
    assert_eq!(codes(reply), [ErrorCode::NONE; 2]);
    assert_eq!(cluster.image, before);
}

#[test]
fn the_offsets_topic_is_compacted_and_its_name_is_kept_for_it() {
    let mut cluster = Cluster::new(1, "offsets.topic.replication.factor=2");
    let reply = cluster.send(create([named(OFFSETS_TOPIC), named("..consumer.offsets")]));
    assert_eq!(codes(reply), [ErrorCode::INVALID_REQUEST; 2]);
    cluster.start(BrokerId(2));
    assert_eq!(
        cluster.image.topic_named(OFFSETS_TOPIC).unwrap().configs,
        configs(
            "cleanup.policy=compact compression.type=producer delete.retention.ms=86400000 segment.bytes=8388608"
        )
    );
    let reply = cluster.set(ConfigResource::Topic(OFFSETS_TOPIC.into()), "min.insync.replicas=2");
    assert_eq!(codes(reply), [ErrorCode::NONE]);
}

#[test]
fn the_transactions_topic_waits_for_its_replicas_and_has_its_own_minimum() {
    let settings =
        "transaction.state.log.replication.factor=2 transaction.state.log.num.partitions=4";
    let mut cluster = Cluster::new(1, settings);
    assert_eq!(
        codes(cluster.send(create([named(TRANSACTIONS_TOPIC)]))),
        [ErrorCode::INVALID_REQUEST]
    );
    assert!(cluster.image.topic_named(TRANSACTIONS_TOPIC).is_none());

    cluster.start(BrokerId(2));
    let topic = cluster.image.topic_named(TRANSACTIONS_TOPIC).unwrap();
    assert!(topic.is_internal());
    let replicas = topic.partitions.iter().map(|it| (it.replicas.len(), topic.min_isr(it)));
    assert_eq!(replicas.collect::<Vec<_>>(), [(2, 2); 4]);
    assert_eq!(topic.configs["cleanup.policy"], "compact");
}

#[test]
fn partitions_are_limited_per_cluster() {
    let mut cluster = Cluster::new(1, "");
    cluster.create(named("big"));
    let (id, partition) = cluster.partition("big", 0);
    let filler = (0..).zip(vec![partition; MAX_PARTITIONS_PER_CLUSTER - 1]).collect();
    cluster.image.apply(&Record::Partitions { topic: id.topic, partitions: filler });
    cluster.take_over(None, "");

    let reply = cluster.send(create([sized("a", 2, 1), sized("b", 1, 1), sized("c", 1, 1)]));
    let too_many = ErrorCode::POLICY_VIOLATION;
    assert_eq!(codes(reply), [too_many, ErrorCode::NONE, too_many]);
    assert_eq!(codes(cluster.send(grow([more("b", 2, None)]))), [too_many]);
    cluster.send(delete([TopicRef::Id(id.topic)]));
    let reply = cluster.create(sized("a", MAX_PARTITIONS_PER_REQUEST as i32, 1));
    assert_eq!(codes(reply), [ErrorCode::NONE]);
}
