//! Stored formats and the choice of partition. Apache Kafka 4.4's classes made the expected values.

use klamm_coordinator::StateMachine;
use klamm_coordinator::groups::{
    ClassicTerms, Entry, GroupCoordinator, GroupEpoch, GroupMetadataValue, Holding, Matches,
    Member, MemberMetadata, OffsetCommitValue, OffsetKey, Progress, Record, TargetEpoch,
    partition_for,
};
use klamm_wire::{LeaderEpoch, Offset, PartitionId, TopicId};
use uuid::Uuid;

const OFFSET_KEY: &str = "0001 000167 00066f7264657273 00000001";

fn bytes(hex: &str) -> Vec<u8> {
    let hex = hex.replace(' ', "");
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn decode(key: &str, value: &str) -> Result<Record, String> {
    GroupCoordinator::decode(&bytes(key), Some(&bytes(value))).map_err(|error| error.to_string())
}

fn assert_stored_as(record: Record, key: &str, value: &str) {
    let encoded = GroupCoordinator::encode(&record).unwrap();
    assert_eq!(encoded.key, bytes(key));
    assert_eq!(encoded.value.unwrap(), bytes(value));
    assert_eq!(decode(key, value), Ok(record));
}

fn offset(leader_epoch: LeaderEpoch, topic_id: TopicId) -> Record {
    let key = OffsetKey { group: "g".into(), topic: "orders".into(), partition: 1 };
    let value = OffsetCommitValue {
        offset: Offset(42),
        leader_epoch,
        metadata: "m".to_owned(),
        commit_timestamp: 1000,
        expire_timestamp: -1,
        topic_id,
        tagged_expire_timestamp: -1,
    };
    Record::Offset(key, Some(value))
}

#[test]
fn an_offset_is_stored_as_kafka_stores_it() {
    assert_stored_as(
        offset(LeaderEpoch(3), TopicId(Uuid::from_u128(7))),
        OFFSET_KEY,
        "0004 000000000000002a 00000003 026d 00000000000003e8 010010 00000000000000000000000000000007",
    );
}

#[test]
fn older_offset_values_are_read() {
    for (value, epoch) in [
        ("0000 000000000000002a 00016d 00000000000003e8", -1),
        ("0001 000000000000002a 00016d 00000000000003e8 ffffffffffffffff", -1),
        ("0002 000000000000002a 00016d 00000000000003e8", -1),
        ("0003 000000000000002a 00000003 00016d 00000000000003e8", 3),
    ] {
        assert_eq!(decode(OFFSET_KEY, value), Ok(offset(LeaderEpoch(epoch), TopicId::NONE)));
    }
}

#[test]
fn a_group_is_stored_as_kafka_stores_it() {
    let member = MemberMetadata {
        member_id: "a".to_owned(),
        group_instance_id: Some("i".to_owned()),
        client_id: "c".to_owned(),
        client_host: "/h".to_owned(),
        rebalance_timeout: 30_000,
        session_timeout: 10_000,
        subscription: "s".into(),
        assignment: "p".into(),
    };
    let group = GroupMetadataValue {
        protocol_type: "consumer".to_owned(),
        generation: 5,
        protocol: Some("range".to_owned()),
        leader: Some("a".to_owned()),
        current_state_timestamp: 1000,
        members: vec![member],
    };
    assert_stored_as(
        Record::Group("g".into(), Some(group)),
        "0002 000167",
        "0003 0008636f6e73756d6572 00000005 000572616e6765 000161 00000000000003e8 \
         00000001 000161 000169 000163 00022f68 00007530 00002710 0000000173 0000000170",
    );
}

#[test]
fn a_group_under_the_consumer_protocol_is_stored_as_kafka_stores_it() {
    let check = |entry, key: &str, value: &str| {
        assert_stored_as(Record::Consumer("g".into(), entry), key, value);
    };
    let epoch = GroupEpoch { epoch: 5, topics_hash: 9 };
    check(Entry::Epoch(Some(epoch)), "0003 000167", "0000 00000005 010008 0000000000000009");
    let epoch = TargetEpoch { epoch: 5, computed_ms: 1000 };
    check(Entry::TargetEpoch(Some(epoch)), "0006 000167", "0000 00000005 010008 00000000000003e8");

    let mut member = Member {
        instance_id: Some("i".to_owned()),
        client_id: "c".to_owned(),
        client_host: "/h".to_owned(),
        topics: ["t".to_owned()].into(),
        rebalance_timeout_ms: 30_000,
        ..Default::default()
    };
    let (key, common) = ("0005 000167 000161", "0000 0269 00 0263 032f68 020274 01 00007530 00");
    check(Entry::Member("a".into(), Some(member.clone())), key, &format!("{common} 010001 00"));
    let protocols = vec![("r".to_owned(), "m".into())];
    member.classic = Some(ClassicTerms { session_timeout_ms: 10_000, protocols });
    let value = format!("{common} 01000c 01 00002710 02 0272 026d 00 00");
    check(Entry::Member("a".into(), Some(member)), key, &value);

    let partition = |index| PartitionId { topic: TopicId(Uuid::from_u128(7)), index };
    let topic = "02 00000000000000000000000000000007";
    check(
        Entry::Target("a".into(), Some([partition(1)].into())),
        "0007 000167 000161",
        &format!("0000 {topic} 0200000001 00 00"),
    );
    let holding = Holding {
        epoch: 5,
        previous_epoch: 4,
        progress: Progress::Revoking,
        assigned: [(partition(1), 3)].into(),
        revoking: [(partition(2), 4)].into(),
    };
    check(
        Entry::Holding("a".into(), Some(holding)),
        "0008 000167 000161",
        &format!(
            "0000 00000005 00000004 01 {topic} 0200000001 010005 0200000003 \
             {topic} 0200000002 010005 0200000004 00"
        ),
    );
    let matches = Matches { topics: ["t".to_owned()].into(), version: 6, matched_ms: 1000 };
    check(
        Entry::Pattern("t.*".to_owned(), Some(matches)),
        "0010 000167 0003742e2a",
        "0000 020274 0000000000000006 00000000000003e8 00",
    );
}

#[test]
fn newer_and_damaged_records_are_refused_by_name() {
    let refusal = |key, value| decode(key, value).unwrap_err();
    assert!(refusal("0063 000167", "0000").contains("record type 99 is unknown"));
    assert!(refusal(OFFSET_KEY, "0005").contains("OffsetCommitValue has no version 5"));
    assert!(refusal(OFFSET_KEY, "0004 00").contains("ends before its last field"));
    assert!(refusal("00", "").contains("too short"));
}

#[test]
fn a_group_lands_on_the_partition_that_kafka_chooses() {
    // The second has a negative hash, and the fourth the one whose absolute value overflows.
    let groups = ["", "billing", "console-consumer-12345", "polygenelubricants", "grüppe-😀"];
    assert_eq!(groups.map(|group| partition_for(group, 50)), [0, 9, 6, 0, 14].map(Some));
    assert_eq!(partition_for("billing", 0), None);
}
