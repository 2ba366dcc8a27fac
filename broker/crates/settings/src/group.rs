//! The table of a consumer group's own settings.

use std::time::Duration;

use crate::table::settings;

settings! {
    /// The settings in force for one group under the consumer protocol.
    #[derive(Clone, Debug, PartialEq)]
    pub struct GroupSettings {}
    static GROUP;

    /// The least time between two assignments of the group's partitions.
    "consumer.assignment.interval.ms": Int(0) = "1000",
        behind ["group.consumer.assignment.interval.ms"] => assignment_interval: Duration;
    /// How often members send a heartbeat.
    "consumer.heartbeat.interval.ms": Int(1) = "5000",
        behind ["group.consumer.heartbeat.interval.ms"] => heartbeat_interval: Duration;
    /// A member that has been silent this long is removed.
    "consumer.session.timeout.ms": Int(1) = "45000",
        behind ["group.consumer.session.timeout.ms"] => session_timeout: Duration;
}
