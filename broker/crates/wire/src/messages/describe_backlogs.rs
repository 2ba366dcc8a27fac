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
        /// Whether the sender has the timestamp of a record there. These two spare reads of the disk.
        has_first: bool,
        /// The high watermark for which the sender has the last record's timestamp.
        has_last_below: Offset,
    }

    pub struct DescribeBacklogsResponse {
        error_code: ErrorCode,
        /// In the order of the positions.
        backlogs: Vec<Backlog>,
    }

    pub struct Backlog {
        error_code: ErrorCode,
        log_start: Offset,
        high_watermark: Offset,
        /// No record lies between the position and this. A search that was cut short resumes here.
        clear_until: Offset,
        /// The timestamp of the record there, or -1 if none was looked for or found.
        first_ms: i64 = -1,
        /// The same of the last record below the high watermark.
        last_ms: i64 = -1,
    }
}
