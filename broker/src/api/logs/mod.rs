//! Questions about a partition's log.

mod describe_backlogs;
mod describe_producers;
mod list_offsets;

super::table::apis! {
    describe_backlogs::DescribeBacklogsRequest => describe_backlogs::describe_backlogs,
    describe_producers::DescribeProducersRequest => describe_producers::describe_producers,
    list_offsets::ListOffsetsRequest => list_offsets::list_offsets,
    offset_for_leader_epoch::OffsetForLeaderEpochRequest => list_offsets::offset_for_leader_epoch,
}
