//! Groups and offsets that are deleted or expire stay gone.

use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use rdkafka::admin::AdminOptions;
use rdkafka::error::RDKafkaErrorCode;

use super::*;
use crate::harness::block_on;

fn delete_group(cluster: &Cluster) -> Result<(), RDKafkaErrorCode> {
    let mut results =
        block_on(cluster.admin().delete_groups(&["g"], &AdminOptions::new())).unwrap();
    results.remove(0).map(drop).map_err(|(_, code)| code)
}

fn delete_offset(cluster: &Cluster) -> ErrorCode {
    let partitions = vec![OffsetDeleteRequestPartition { partition_index: 0 }];
    let topics = vec![OffsetDeleteRequestTopic { name: "t".into(), partitions }];
    let response = cluster.connect().call(&OffsetDeleteRequest { group_id: "g".into(), topics });
    response.topics[0].partitions[0].error_code
}

fn listed(cluster: &Cluster) -> Vec<String> {
    let response = wait_for("the coordinator", || {
        Some(cluster.connect().call(&ListGroupsRequest::default()))
            .filter(|it| it.error_code.is_ok())
    });
    response.groups.into_iter().map(|group| group.group_id).collect()
}

#[test]
fn a_group_and_its_offsets_are_deleted_once_its_members_have_left() {
    let mut cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    cluster.write("t", &numbered(0..3));
    let mut member = Member::join(&cluster, &[]);
    member.take(3);
    member.commit();
    assert_eq!(delete_group(&cluster), Err(RDKafkaErrorCode::NonEmptyGroup));
    assert_eq!(delete_offset(&cluster), ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC);

    drop(member);
    wait_until("the offset to be deleted", || delete_offset(&cluster).is_ok());
    assert_eq!(committed(&cluster, "g").0, Offset::Invalid);
    assert_eq!(delete_group(&cluster), Ok(()));
    assert_eq!(delete_group(&cluster), Err(RDKafkaErrorCode::GroupIdNotFound));
    cluster[0].kill();
    cluster[0].start();
    assert_eq!(listed(&cluster), [""; 0]);
}

#[test]
fn an_offset_expires_when_its_commit_says_and_takes_its_group_along() {
    let cluster = Cluster::single(&["offsets.retention.check.interval.ms=50"]);
    cluster.create_topic("t", 1, &[]);
    for (group, retention_time_ms) in [("kept", -1), ("brief", 1)] {
        let partitions = vec![OffsetCommitRequestPartition::default()];
        let topics =
            vec![OffsetCommitRequestTopic { name: "t".into(), partitions, ..Default::default() }];
        let request = OffsetCommitRequest {
            group_id: group.into(),
            retention_time_ms,
            topics,
            ..Default::default()
        };
        // The last version with a retention time.
        let version = 4;
        wait_until("a commit", || {
            let mut connection = cluster.connect();
            let sent = connection.send_in(version, &request);
            let response = connection.receive_in::<OffsetCommitRequest>(version, sent);
            response.topics[0].partitions[0].error_code.is_ok()
        });
    }
    wait_until("one group to expire", || listed(&cluster) == ["kept"]);
}
