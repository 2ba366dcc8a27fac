//! DescribeBacklogs: Klamm's own API, by which a group coordinator learns from a leader how far its
//! groups are behind.

use crate::{ErrorCode, Offset, TopicId, api, structs};

api!(DESCRIBE_BACKLOGS: DescribeBacklogsRequest => DescribeBacklogsResponse, versions 0..=0, flexible from 0);

structs! {
    pub struct DescribeBacklogsRequest {
        positions: Vec<Position>,
    }

    pub struct Position {
        topic_id: TopicId,
        partition: i32,
        offset: Offset,
        /// Whether to look for the first record from there on, which may take a read of the disk.
        wants_first: bool,
    }

    pub struct DescribeBacklogsResponse {
        error_code: ErrorCode,
        /// In the order of the positions.
        backlogs: Vec<Backlog>,
    }

    pub struct Backlog {
        error_code: ErrorCode,
        high_watermark: Offset,
        /// No record lies between the position and this. A search that was cut short resumes here.
        clear_until: Offset,
        /// The timestamp of the record there, or -1 if none was found.
        first_ms: i64 = -1,
        /// The newest timestamp at the log's end, or -1 if nothing is unread.
        newest_ms: i64 = -1,
    }
}
