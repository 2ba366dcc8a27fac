//! Staying in a group and leaving it: heartbeats, commits, LeaveGroup and expired sessions.

use klamm_wire::ErrorCode;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::leave_group::MemberIdentity;
use klamm_wire::messages::offset_commit::OffsetCommitRequest;

use super::members::Member;
use super::{ClassicGroup, Phase, Step, Timer, join_error, millis, sync_error};
use crate::groups::{GroupState, MemberId};

impl ClassicGroup {
    pub fn heartbeat(
        &mut self,
        request: &HeartbeatRequest,
        step: &mut Step<'_>,
    ) -> Result<(), ErrorCode> {
        let instance_id = request.group_instance_id.as_deref();
        let id = self.current_member(&request.member_id, instance_id, request.generation_id)?;
        self.renew_session(&id, step);
        match self.state() {
            GroupState::PreparingRebalance => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            _ => Ok(()),
        }
    }

    /// Decides whether the sender may commit offsets. A member's own commit counts as a heartbeat,
    /// and a producer's in its name does not.
    pub fn admit_commit(
        &mut self,
        request: &OffsetCommitRequest,
        in_transaction: bool,
        step: &mut Step<'_>,
    ) -> Result<(), ErrorCode> {
        let generation = request.generation_id_or_member_epoch;
        if generation < 0 && self.phase == Phase::Empty {
            // An admin tool, or a consumer that assigns itself partitions.
            return Ok(());
        }
        let instance_id = request.group_instance_id.as_deref();
        let id = self.current_member(&request.member_id, instance_id, generation)?;
        if in_transaction {
            return Ok(());
        }
        if self.phase == Phase::Assigning {
            // It knows the new generation, but not yet which partitions are its own.
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        self.renew_session(&id, step);
        Ok(())
    }

    /// Returns each member's outcome, in order.
    pub fn leave(&mut self, leaving: &[MemberIdentity], step: &mut Step<'_>) -> Vec<ErrorCode> {
        let mut reason = None;
        let leave = |identity: &MemberIdentity| match self.leaver(identity) {
            Ok(id) => {
                self.remove(&id, ErrorCode::UNKNOWN_MEMBER_ID, step);
                let stated = identity.reason.as_deref().unwrap_or("no reason given");
                reason.get_or_insert_with(|| format!("{id} left: {stated:.255}"));
                ErrorCode::NONE
            }
            Err(code) => code,
        };
        let codes = leaving.iter().map(leave).collect();
        if let Some(reason) = reason.filter(|_| self.phase != Phase::Empty) {
            self.rebalance(&reason, step);
        }
        codes
    }

    fn leaver(&self, identity: &MemberIdentity) -> Result<MemberId, ErrorCode> {
        let (id, instance_id) =
            (identity.member_id.as_str(), identity.group_instance_id.as_deref());
        if id.is_empty() {
            // An administrator removes a static member by its instance id alone.
            let holder = instance_id.and_then(|instance| self.members.with_instance(instance));
            return holder.cloned().ok_or(ErrorCode::UNKNOWN_MEMBER_ID);
        }
        self.invited.get(id).cloned().map_or_else(|| self.members.identify(id, instance_id), Ok)
    }

    pub(super) fn expire_session(&mut self, id: &MemberId, step: &mut Step<'_>) {
        // A member cannot heartbeat while it waits for us. Its answer starts a fresh session.
        let waits = self.joins.contains_key(id) || self.syncs.contains_key(id);
        if waits && self.members.get(id).is_some_and(|(_, member)| !member.is_new) {
            return;
        }
        let was_member = self.remove(id, ErrorCode::UNKNOWN_MEMBER_ID, step).is_some();
        if was_member {
            tracing::info!(group = ?self.id, member = ?id, "removed a member whose session expired");
        }
        match self.state() {
            GroupState::PreparingRebalance if self.all_joined() => self.finish_joining(step),
            GroupState::CompletingRebalance | GroupState::Stable if was_member => {
                self.rebalance(&format!("{id} stopped sending heartbeats"), step);
            }
            _ => {}
        }
    }

    /// Tells the requests that wait to start over, since the group moves to the other protocol.
    pub fn dismiss_waiting(&mut self, step: &mut Step<'_>) {
        for (id, token) in std::mem::take(&mut self.joins) {
            step.effects.respond(token, join_error(&id, ErrorCode::REBALANCE_IN_PROGRESS));
        }
        self.fail_syncs(ErrorCode::REBALANCE_IN_PROGRESS, step);
    }

    /// The sender of a request, if it is a member and knows the current generation.
    pub(super) fn current_member(
        &self,
        id: &str,
        instance_id: Option<&str>,
        generation: i32,
    ) -> Result<MemberId, ErrorCode> {
        let id = self.members.identify(id, instance_id)?;
        if generation == self.generation { Ok(id) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    pub(super) fn renew_session(&mut self, id: &str, step: &Step<'_>) {
        if let Some((id, member)) = self.members.get(id) {
            let deadline = step.after(millis(member.terms.session_timeout_ms));
            self.timers.set(Timer::Session(id.clone()), deadline);
        }
    }

    pub(super) fn renew_all_sessions(&mut self, step: &Step<'_>) {
        for id in self.members.iter().map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.renew_session(&id, step);
        }
    }

    /// Forgets a member or an invited id, and fails its waiting requests with `code`.
    pub(super) fn remove(
        &mut self,
        id: &str,
        code: ErrorCode,
        step: &mut Step<'_>,
    ) -> Option<Member> {
        if let Some(token) = self.joins.remove(id) {
            // The empty id sends the client back to the start. A fenced one must not return.
            let told = if code == ErrorCode::FENCED_INSTANCE_ID { id } else { "" };
            step.effects.respond(token, join_error(told, code));
        }
        if let Some(token) = self.syncs.remove(id) {
            step.effects.respond(token, sync_error(code));
        }
        self.uninvite(id);
        self.unsynced.remove(id);
        self.timers.cancel(&Timer::Session(id.into()));
        let member = self.members.remove(id);
        if self.is_leader(id) {
            self.leader = self.members.iter().next().map(|(id, _)| id.clone());
        }
        member
    }
}
