//! What the group coordinator is told by its caller, and what it answers.

use std::net::IpAddr;
use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatResponse;
use klamm_wire::messages::delete_groups::DeletableGroupResult;
use klamm_wire::messages::heartbeat::HeartbeatResponse;
use klamm_wire::messages::join_group::JoinGroupResponse;
use klamm_wire::messages::leave_group::LeaveGroupResponse;
use klamm_wire::messages::offset_commit::OffsetCommitResponse;
use klamm_wire::messages::offset_delete::OffsetDeleteResponse;
use klamm_wire::messages::offset_fetch::OffsetFetchResponseGroup;
use klamm_wire::messages::sync_group::SyncGroupResponse;
use klamm_wire::messages::txn_offset_commit::TxnOffsetCommitResponse;

use super::Assignor;
use crate::Token;

#[derive(Clone, Debug)]
pub struct GroupConfig {
    /// `group.initial.rebalance.delay.ms`
    pub initial_rebalance_delay: Duration,
    /// `group.min.session.timeout.ms`
    pub min_session_timeout: Duration,
    /// `group.max.session.timeout.ms`
    pub max_session_timeout: Duration,
    /// `group.max.size`
    pub max_size: usize,
    /// `offset.metadata.max.bytes`
    pub max_offset_metadata_bytes: usize,
    /// `offsets.retention.minutes`
    pub offsets_retention: Duration,
    /// `offsets.retention.check.interval.ms`
    pub retention_check_interval: Duration,
    pub consumer: ConsumerConfig,
}

/// For groups under the consumer protocol.
#[derive(Clone, Debug)]
pub struct ConsumerConfig {
    /// `group.consumer.assignors`. The first is the default.
    pub assignors: Vec<Assignor>,
    /// `group.consumer.max.size`
    pub max_size: usize,
    /// `group.consumer.migration.policy`
    pub may_upgrade: bool,
    pub may_downgrade: bool,
}

/// Who sent a request, and in which version of its API.
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    pub token: Token,
    pub version: i16,
    pub client_id: &'a str,
    pub address: IpAddr,
}

impl Caller<'_> {
    /// As Java prints an address. Tools strip the slash.
    pub(super) fn host(&self) -> String {
        format!("/{}", self.address)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupState {
    /// No members, though perhaps offsets.
    Empty,
    /// Classic: waiting for the members to join.
    PreparingRebalance,
    /// Classic: waiting for the leader's assignment.
    CompletingRebalance,
    /// Consumer protocol: the assignor has yet to run.
    Assigning,
    /// Consumer protocol: members are moving to their targets.
    Reconciling,
    Stable,
}

impl GroupState {
    pub const ALL: [Self; 6] = [
        Self::Empty,
        Self::PreparingRebalance,
        Self::CompletingRebalance,
        Self::Assigning,
        Self::Reconciling,
        Self::Stable,
    ];

    /// As DescribeGroups and ListGroups spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
        }
    }
}

/// Whether a transaction's marker was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MarkerOutcome(pub ErrorCode);

macro_rules! responses {
    ($($variant:ident($body:ty),)*) => {
        /// An answer to any request that goes through [`crate::Effects`].
        #[derive(Clone, Debug, PartialEq)]
        pub enum Response {
            $($variant($body),)*
        }

        $(
            impl From<$body> for Response {
                fn from(body: $body) -> Self {
                    Self::$variant(body)
                }
            }

            impl TryFrom<Response> for $body {
                type Error = Response;

                fn try_from(response: Response) -> Result<Self, Response> {
                    match response {
                        Response::$variant(body) => Ok(body),
                        other => Err(other),
                    }
                }
            }
        )*
    };
}

responses! {
    Join(JoinGroupResponse),
    Sync(SyncGroupResponse),
    Heartbeat(HeartbeatResponse),
    Leave(LeaveGroupResponse),
    ConsumerHeartbeat(ConsumerGroupHeartbeatResponse),
    DeleteGroup(DeletableGroupResult),
    OffsetDelete(OffsetDeleteResponse),
    OffsetCommit(OffsetCommitResponse),
    OffsetFetch(OffsetFetchResponseGroup),
    TxnOffsetCommit(TxnOffsetCommitResponse),
    Marker(MarkerOutcome),
}
