//! What the plan reports of a group in each state.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::admin::{AdminError, Backlog, Group, GroupMember};
use crate::fixtures::{layout, parse};
use crate::group::observe::Observed;
use crate::group::plan::{Plan, plan};
use crate::group::status::{ConsumerGroupStatus, Ledger};
use crate::status::Verdict;

/// A group that has committed 90 in the first of two partitions, which hold 0..100 and 20..50.
fn reading_orders() -> Observed {
    Observed {
        group: Group {
            state: Some("Stable".to_owned()),
            protocol: Some("classic"),
            members: vec![member("b", json!({})), member("a", json!({"orders": [1, 0]}))],
            receipt: None,
            commits: parse(json!({"orders": {"0": 90}})),
        },
        topics: [("orders".to_owned(), layout(2, 3))].into(),
        starts: parse(json!({"orders": {"0": 0, "1": 20}})),
        ends: parse(json!({"orders": {"0": 100, "1": 50}})),
        backlogs: [("orders".to_owned(), vec![spans(50_500, 95_000), spans(20_999, 30_000)])]
            .into(),
        ..Default::default()
    }
}

fn spans(first_ms: i64, newest_ms: i64) -> Backlog {
    Backlog::Spans { first_ms, newest_ms }
}

fn member(id: &str, partitions: Value) -> GroupMember {
    let (member_id, client_id, client_host) = (id.into(), id.into(), "/10.0.0.7".into());
    GroupMember {
        member_id,
        client_id,
        client_host,
        instance_id: None,
        partitions: parse(partitions),
    }
}

struct Report {
    status: ConsumerGroupStatus,
    verdicts: [Verdict; 2],
}

fn plan_for(mut spec: Value, observed: Result<Observed, Verdict>) -> Report {
    spec["clusterRef"] = json!({"name": "main"});
    let (spec, ledger) = (parse(spec), Ledger::default());
    let plan = match observed {
        Ok(observed) => plan(&spec, ledger, &observed),
        Err(verdict) => Plan::unseen(ledger, verdict),
    };
    Report { verdicts: plan.verdicts(&spec), status: plan.status }
}

fn reasons(plan: &Report) -> [&str; 2] {
    plan.verdicts.each_ref().map(|verdict| verdict.reason)
}

#[test]
fn lag_counts_from_the_commit_or_else_from_the_start_of_the_log() {
    let status = plan_for(json!({}), Ok(reading_orders())).status;
    assert_snapshot!(serde_saphyr::to_string(&status).unwrap(), @r#"
    observedGeneration: 0
    state: Stable
    protocol: classic
    memberCount: 2
    members:
    - memberId: a
      clientId: a
      host: "10.0.0.7"
      partitionCount: 2
      assignment:
      - topic: orders
        partitions:
        - 0
        - 1
    - memberId: b
      clientId: b
      host: "10.0.0.7"
      partitionCount: 0
    lag: 40
    lagSeconds: 44
    oldestUnreadTime: "1970-01-01T00:00:20Z"
    topics:
    - name: orders
      lag: 40
      lagSeconds: 44
      oldestUnreadTime: "1970-01-01T00:00:20Z"
      uncommittedPartitions: 1
    "#);
}

#[test]
fn a_status_reads_back_as_it_was_planned_so_that_it_is_not_written_again() {
    let status = plan_for(json!({}), Ok(reading_orders())).status;
    assert_eq!(parse::<ConsumerGroupStatus>(json!(status)), status);
}

#[test]
fn lag_in_seconds_is_absent_when_a_leader_is_silent_and_never_negative() {
    let seconds = |backlogs| {
        let observed =
            Observed { backlogs: [("orders".into(), backlogs)].into(), ..reading_orders() };
        let total = plan_for(json!({}), Ok(observed)).status.total;
        (total.lag, total.lag_seconds, total.oldest_unread_time.map(|time| time.0.as_second()))
    };
    assert_eq!(seconds(vec![spans(1000, 9000), Backlog::Unknown]), (Some(40), None, None));
    assert_eq!(seconds(vec![spans(1000, 9000), Backlog::Untimed]), (Some(40), Some(8), Some(1)));
    assert_eq!(seconds(vec![spans(9000, -1)]), (Some(40), Some(0), Some(9)));
    assert_eq!(seconds(vec![spans(i64::MAX, i64::MAX)]), (Some(40), Some(0), None));
}

#[test]
fn lagging_means_above_the_limit() {
    let reason = |spec| plan_for(spec, Ok(reading_orders())).verdicts[1].reason;
    assert_eq!(reason(json!({"maxLag": 39})), "AboveMaxLag");
    assert_eq!(reason(json!({"maxLag": 40})), "WithinMaxLag");
    assert_eq!(reason(json!({})), "NoMaxLag");
}

#[test]
fn a_commit_past_the_end_hides_no_other_lag() {
    let mut observed = reading_orders();
    observed.group.commits = parse(json!({"orders": {"0": i64::MAX, "1": 45}}));
    assert_eq!(plan_for(json!({}), Ok(observed)).status.total.lag, Some(5));
}

#[test]
fn a_group_that_nobody_has_used_has_everything_to_read() {
    let unused = Observed { group: Group::default(), ..reading_orders() };
    let plan = plan_for(json!({"topics": ["orders"]}), Ok(unused));
    assert_eq!(
        (plan.status.state.as_deref(), plan.status.total.lag),
        (Some("NotFound"), Some(130))
    );
    assert!(plan.verdicts[0].holds());
}

#[test]
fn lag_that_cannot_be_measured_is_absent_rather_than_low() {
    let one_leader_silent =
        Observed { ends: parse(json!({"orders": {"0": 100}})), ..reading_orders() };
    let plan = plan_for(json!({"maxLag": 1}), Ok(one_leader_silent));
    assert_eq!(
        (plan.status.total.lag, reasons(&plan)),
        (None, ["OffsetsUnavailable", "LagUnknown"])
    );

    let plan = plan_for(json!({"maxLag": 1}), Err(AdminError::NoBroker.into()));
    assert_eq!(
        (plan.status.total.lag, reasons(&plan)),
        (None, ["WaitingForBrokers", "LagUnknown"])
    );
}

#[test]
fn a_missing_topic_is_named() {
    let plan = plan_for(json!({"topics": ["orders", "odrers"]}), Ok(reading_orders()));
    assert_snapshot!(plan.verdicts[0], @"Ready=False (TopicNotFound): no such topic: odrers; create it or correct the spec");
}

#[test]
fn a_huge_group_has_a_small_status_with_true_totals_and_its_worst_topics() {
    let mut observed = reading_orders();
    let held = json!({"orders": Vec::from_iter(0..2000)});
    let name = |n| format!("{n}{}", "\u{1}é".repeat(500));
    observed.group.members = (0..300).map(|n| member(&name(n), held.clone())).collect();
    for lag in 0..1000 {
        let name = format!("topic-{lag}");
        observed.topics.insert(name.clone(), layout(1, 3));
        observed.group.commits.insert(name.clone(), parse(json!({"0": 0})));
        observed.starts.insert(name.clone(), parse(json!({"0": 0})));
        observed.ends.insert(name, parse(json!({"0": lag})));
    }
    let status = plan_for(json!({}), Ok(observed)).status;
    assert_eq!((status.member_count, status.total.lag), (Some(300), Some(499_500 + 40)));
    assert_eq!(status.topics.iter().map(|topic| topic.lag.lag).min(), Some(Some(900)));
    assert!(status.members.iter().all(|member| member.partition_count == 2000));
    assert_eq!(status.members[0].assignment[0].partitions.len(), 2000);
    assert!(json!(status).to_string().len() < 128 * 1024);
}
