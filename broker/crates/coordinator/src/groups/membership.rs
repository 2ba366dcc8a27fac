//! JoinGroup, SyncGroup, Heartbeat and LeaveGroup: the checks that need no group, and finding it.
//! It may be of either kind.

use klamm_wire::ErrorCode;
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_wire::messages::leave_group::{
    LeaveGroupRequest, LeaveGroupResponse, MemberIdentity, MemberResponse,
};
use klamm_wire::messages::sync_group::SyncGroupRequest;

use super::classic::{join_error, millis, sync_error};
use super::{Caller, GroupCoordinator, GroupId, GroupState};
use crate::{Cluster, Effects, Now};

/// From this version on, a LeaveGroup names any number of members and each has its own error.
const FIRST_BATCHED_LEAVE: i16 = 3;

/// The error for a member whose group does not exist. No group has members under the empty id.
fn no_such_group(group_id: &str) -> ErrorCode {
    if group_id.is_empty() { ErrorCode::INVALID_GROUP_ID } else { ErrorCode::UNKNOWN_MEMBER_ID }
}

impl GroupCoordinator {
    pub fn join(
        &mut self,
        caller: Caller<'_>,
        request: &JoinGroupRequest,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        let group_id = request.group_id.as_str();
        let is_consumer =
            self.consumers.get(group_id).is_some_and(|group| group.state() != GroupState::Empty);
        let is_new = !is_consumer && !self.groups.contains_key(group_id);
        let sessions = self.config.min_session_timeout..=self.config.max_session_timeout;
        let refusal = if request.group_id.is_empty() {
            Some(ErrorCode::INVALID_GROUP_ID)
        } else if request.session_timeout_ms < 0
            || !sessions.contains(&millis(request.session_timeout_ms))
        {
            Some(ErrorCode::INVALID_SESSION_TIMEOUT)
        } else if is_new && !request.member_id.is_empty() {
            Some(ErrorCode::UNKNOWN_MEMBER_ID)
        } else {
            None
        };
        if let Some(code) = refusal {
            effects.respond(caller.token, join_error(&request.member_id, code));
            return effects;
        }

        if is_consumer {
            let joined = self.draft(group_id, cluster, now, &mut effects, |draft| {
                draft.classic_join(caller, request)
            });
            let failure = |error_code| JoinGroupResponse { error_code, ..Default::default() };
            effects.respond(caller.token, joined.unwrap_or_else(failure));
            return effects;
        }

        if is_new {
            // It takes the place of an empty group of the other kind, and keeps its offsets.
            let group_id = GroupId::from(group_id);
            effects.records.extend(self.consumer_tombstones(&group_id));
            self.ensure_group(&group_id);
        }
        self.step(&request.group_id, now, &mut effects, |group, step| {
            if is_new {
                group.store(step);
            }
            if let Err(code) = group.join(caller, request, step) {
                step.effects.respond(caller.token, join_error(&request.member_id, code));
            }
        });
        effects
    }

    pub fn sync(
        &mut self,
        caller: Caller<'_>,
        request: &SyncGroupRequest,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        if self.consumers.contains_key(request.group_id.as_str()) {
            let synced = self.draft(&request.group_id, cluster, now, &mut effects, |draft| {
                draft.classic_sync(request)
            });
            effects.respond(caller.token, synced.unwrap_or_else(sync_error));
            return effects;
        }
        let outcome = self.step(&request.group_id, now, &mut effects, |group, step| {
            group.sync(caller.token, request, step)
        });
        if let Err(code) = outcome.unwrap_or(Err(no_such_group(&request.group_id))) {
            effects.respond(caller.token, sync_error(code));
        }
        effects
    }

    pub fn heartbeat(
        &mut self,
        caller: Caller<'_>,
        request: &HeartbeatRequest,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        let group_id = request.group_id.as_str();
        let error_code = if self.consumers.contains_key(group_id) {
            self.draft(group_id, cluster, now, &mut effects, |it| it.classic_heartbeat(request))
                .unwrap_or_else(|code| code)
        } else {
            self.step(group_id, now, &mut effects, |group, step| group.heartbeat(request, step))
                .map_or(no_such_group(group_id), |outcome| outcome.err().unwrap_or_default())
        };
        effects.respond(caller.token, HeartbeatResponse { error_code, ..Default::default() });
        effects
    }

    pub fn leave(
        &mut self,
        caller: Caller<'_>,
        request: &LeaveGroupRequest,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        let batched = caller.version >= FIRST_BATCHED_LEAVE;
        let only = [MemberIdentity { member_id: request.member_id.clone(), ..Default::default() }];
        let leaving = if batched { request.members.as_slice() } else { &only };

        let mut response = LeaveGroupResponse::default();
        if request.group_id.is_empty() {
            response.error_code = ErrorCode::INVALID_GROUP_ID;
        } else {
            let group_id = request.group_id.as_str();
            let codes = if self.consumers.contains_key(group_id) {
                self.draft(group_id, cluster, now, &mut effects, |it| Ok(it.classic_leave(leaving)))
            } else {
                self.step(group_id, now, &mut effects, |group, step| group.leave(leaving, step))
                    .ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
            };
            let codes = codes.unwrap_or_else(|code| vec![code; leaving.len()]);
            if batched {
                let answer = |(member, error_code): (&MemberIdentity, _)| MemberResponse {
                    member_id: member.member_id.clone(),
                    group_instance_id: member.group_instance_id.clone(),
                    error_code,
                };
                response.members = leaving.iter().zip(codes).map(answer).collect();
            } else {
                response.error_code = codes.first().copied().unwrap_or_default();
            }
        }
        effects.respond(caller.token, response);
        effects
    }
}
