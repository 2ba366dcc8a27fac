//! The suite is worth only as much as its ability to fail.

use klamm_wire::messages::api_versions::ApiVersion;
use klamm_wire::messages::fetch::{FetchResponse, FetchableTopicResponse, PartitionData};
use klamm_wire::{ApiKey, ErrorCode, Records};

use super::deliberate::{Deliberate, matches};
use super::normalise::Names;
use super::report::Report;
use super::value::Value;
use crate::drive::batches;
use crate::drive::play::{Side, Transcript};
use crate::drive::probe::Step;
use crate::drive::requests::{default, with};

const EXCUSE: &str = "
- difference: An error.
  reason: For a test.
  matches: [{api: Fetch, field: '*.error_code', klamm: CORRUPT_MESSAGE}]
";

/// A side that advertises Fetch 4 and 5, and gave this answer in version 4.
fn side(partitions: Vec<PartitionData>) -> Side {
    let topic = FetchableTopicResponse { topic: "a \"b\", {c}".into(), partitions, ..default() };
    let mut answer = Value::of(&FetchResponse { responses: vec![topic], ..default() });
    Names::new(1, [1, 2]).normalise(ApiKey::FETCH, &mut answer);
    let steps = vec![Step { case: "case".into(), api: ApiKey::FETCH, version: 4, answer }];
    Side {
        advertised: vec![ApiVersion { api_key: ApiKey::FETCH, min_version: 4, max_version: 5 }],
        transcripts: vec![Transcript { scenario: "scenario", version: 4, steps, failure: None }],
    }
}

fn partition(partition_index: i32) -> PartitionData {
    PartitionData { partition_index, ..default() }
}

fn complaint(kafka: Vec<PartitionData>, klamm: Vec<PartitionData>) -> Option<String> {
    let (kafka, klamm, deliberate) = (side(kafka), side(klamm), Deliberate::parse(EXCUSE).unwrap());
    let report = Report::of(&kafka, &klamm, &deliberate);
    (!report.is_clean()).then(|| report.to_string())
}

#[test]
fn a_field_an_entry_an_order_and_a_record_are_each_noticed() {
    let holding = |value: &str| {
        let record = batches::Record { value: Some(value.into()), ..default() };
        let records = Records::Bytes(batches::gzipped(batches::of(&[record])).to_bytes());
        vec![PartitionData { records, ..partition(0) }]
    };
    let failed = with(partition(0), |it| it.error_code = ErrorCode::UNKNOWN_TOPIC_ID);
    for (kafka, klamm, expected) in [
        (vec![partition(0)], vec![failed], "[0].error_code: Kafka NONE, Klamm UNKNOWN_TOPIC_ID"),
        (vec![partition(0)], vec![partition(0), partition(0)], "[0#2]: Kafka absent"),
        (
            vec![partition(0), partition(1)],
            vec![partition(1), partition(0)],
            "Kafka 0, 1, Klamm 1, 0",
        ),
        (holding("one"), holding("two"), r#"entries[0].value: Kafka "one", Klamm "two""#),
    ] {
        assert_eq!(complaint(kafka.clone(), kafka.clone()), None);
        let complaint = complaint(kafka, klamm).unwrap();
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[test]
fn a_deliberate_difference_passes() {
    let failed = with(partition(0), |it| it.error_code = ErrorCode::CORRUPT_MESSAGE);
    assert_eq!(complaint(vec![partition(0)], vec![failed]), None);
}

#[test]
fn an_idle_entry_and_an_untried_version_each_fail() {
    let (side, deliberate) = (side(Vec::new()), Deliberate::parse(EXCUSE).unwrap());
    let mut report = Report::of(&side, &side, &deliberate);
    report.require_every_entry_to_match();
    assert!(!report.is_clean());
    let mut report = Report::of(&side, &side, &deliberate);
    report.require_every_version(&side);
    assert!(!report.is_clean() && report.to_string().contains("never compared v5"));
}

#[test]
fn patterns_match_whole_texts() {
    assert!(matches("a[*].(b|c*)", "a[x.y].cd"));
    assert!(!matches("a[*].(b|c*)", "a[x.y].bd"));
    assert!(!matches("a", "ab"));
}
