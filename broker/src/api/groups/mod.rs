//! Consumer groups and their offsets.

mod classic;
mod consumer;
mod coordinate;
mod deletion;
mod offsets;
mod refusal;
mod transactional;

super::table::apis! {
    offset_commit::OffsetCommitRequest => offsets::offset_commit,
    offset_fetch::OffsetFetchRequest => offsets::offset_fetch,
    txn_offset_commit::TxnOffsetCommitRequest => transactional::txn_offset_commit,
    join_group::JoinGroupRequest => classic::join_group,
    heartbeat::HeartbeatRequest => classic::heartbeat,
    leave_group::LeaveGroupRequest => classic::leave_group,
    sync_group::SyncGroupRequest => classic::sync_group,
    describe_groups::DescribeGroupsRequest => classic::describe_groups,
    list_groups::ListGroupsRequest => classic::list_groups,
    delete_groups::DeleteGroupsRequest => deletion::delete_groups,
    offset_delete::OffsetDeleteRequest => deletion::offset_delete,
    consumer_group_heartbeat::ConsumerGroupHeartbeatRequest => consumer::heartbeat,
    consumer_group_describe::ConsumerGroupDescribeRequest => consumer::describe,
}
