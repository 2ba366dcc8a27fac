//! Questions about a partition's log.

mod list_offsets;

super::table::apis! {
    list_offsets::ListOffsetsRequest => list_offsets::list_offsets,
    offset_for_leader_epoch::OffsetForLeaderEpochRequest => list_offsets::offset_for_leader_epoch,
}
