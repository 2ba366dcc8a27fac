//! DescribeBacklogs, which other brokers send for their groups' lag.

use klamm_wire::messages::describe_backlogs::{DescribeBacklogsRequest, DescribeBacklogsResponse};

use crate::api::{Context, Reply};
use crate::replication;

pub fn describe_backlogs(
    context: Context,
    request: DescribeBacklogsRequest,
    reply: Reply<DescribeBacklogsRequest>,
) {
    let mut response = DescribeBacklogsResponse::default();
    match reply.access.check_broker(context.broker, reply.connection()) {
        Ok(()) => {
            response.backlogs =
                replication::describe_backlogs(&context.hosted(), &request.positions).collect();
        }
        Err(code) => response.error_code = code,
    }
    reply.send(&response);
}
