//! DescribeGroups, ConsumerGroupDescribe and ListGroups. They show rebalances in progress, so they
//! wait for no commit.

use klamm_wire::messages::consumer_group_describe::DescribedGroup as DescribedConsumerGroup;
use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;
use klamm_wire::messages::describe_groups::DescribedGroup;
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_wire::{ApiError, ErrorCode};

use super::{GroupCoordinator, GroupState};
use crate::Cluster;

pub(super) const CLASSIC: &str = "classic";
pub(super) const CONSUMER: &str = "consumer";

/// Earlier versions tell of a missing group only by the state `Dead`.
const FIRST_WITH_NOT_FOUND: i16 = 6;

impl GroupCoordinator {
    pub fn describe(&self, group_id: &str, version: i16) -> DescribedGroup {
        if let Some(group) = self.groups.get(group_id) {
            return group.describe();
        }
        let mut dead = DescribedGroup {
            group_id: group_id.to_owned(),
            group_state: "Dead".to_owned(),
            ..Default::default()
        };
        if version >= FIRST_WITH_NOT_FOUND {
            let ApiError { code, message } = self.not_found(group_id, CLASSIC);
            (dead.error_code, dead.error_message) = (code, Some(message));
        }
        dead
    }

    pub fn describe_consumer_group(
        &self,
        group_id: &str,
        cluster: &dyn Cluster,
    ) -> Result<DescribedConsumerGroup, ApiError> {
        let group = self.consumers.get(group_id);
        let group = group.ok_or_else(|| self.not_found(group_id, CONSUMER))?;
        Ok(group.describe(group_id, &self.config, cluster))
    }

    /// The error for a group that does not exist, or is not of this type.
    pub(super) fn not_found(&self, group_id: &str, group_type: &str) -> ApiError {
        // Cut short, since an id may fill a whole string by itself.
        let message = match self.state_of(group_id) {
            Some(_) => format!("Group {group_id:.255} is not a {group_type} group."),
            None => format!("Group {group_id:.255} not found."),
        };
        ApiError::new(ErrorCode::GROUP_ID_NOT_FOUND, message)
    }

    pub fn list(&self, request: &ListGroupsRequest) -> Vec<ListedGroup> {
        let allows = |filter: &[String], name: &str| {
            filter.is_empty() || filter.iter().any(|entry| entry.trim().eq_ignore_ascii_case(name))
        };
        let wanted = GroupState::ALL.map(|state| allows(&request.states_filter, state.name()));
        let [lists_classic, lists_consumer] =
            [CLASSIC, CONSUMER].map(|group_type| allows(&request.types_filter, group_type));
        let classic = (self.groups.iter().filter(|_| lists_classic))
            .map(|(id, group)| (id, group.protocol_type(), group.state(), CLASSIC));
        let consumer = (self.consumers.iter().filter(|_| lists_consumer))
            .map(|(id, group)| (id, PROTOCOL_TYPE, group.state(), CONSUMER));
        classic
            .chain(consumer)
            .filter(|&(_, _, state, _)| wanted[state as usize])
            .map(|(id, protocol_type, state, group_type)| ListedGroup {
                group_id: id.to_string(),
                protocol_type: protocol_type.to_owned(),
                group_state: state.name().to_owned(),
                group_type: group_type.to_owned(),
            })
            .collect()
    }
}
