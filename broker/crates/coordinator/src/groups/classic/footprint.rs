//! The memory that a live group takes. Assignments count with the stored group, which shares them.

use klamm_wire::messages::join_group::JoinGroupRequest;

use super::ClassicGroup;
use super::members::Member;
use crate::groups::footprint::{
    ENTRY_BYTES, GROUP_BYTES, MEMBER_BYTES, of_protocols, protocols_would_grow,
};

pub(super) fn of_invitation(id: &str) -> usize {
    ENTRY_BYTES + id.len()
}

pub(super) fn of_member(id: &str, member: &Member) -> usize {
    // The index by instance has its own copy of the name.
    let instance_bytes = 2 * member.instance_id.as_ref().map_or(0, String::len);
    let name_bytes = id.len() + instance_bytes + member.client_id.len();
    MEMBER_BYTES + name_bytes + of_protocols(&member.terms.protocols)
}

impl ClassicGroup {
    pub fn memory_bytes(&self) -> usize {
        let name_bytes = self.id.len() + self.protocol_type.len();
        GROUP_BYTES + name_bytes + self.invited_bytes + self.members.memory_bytes()
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    pub fn join_would_grow(&self, request: &JoinGroupRequest) -> bool {
        let id = match &request.group_instance_id {
            Some(instance_id) => self.members.with_instance(instance_id).map_or("", |id| id),
            None => &request.member_id,
        };
        let Some((_, member)) = self.members.get(id) else { return true };
        protocols_would_grow(request, &member.terms.protocols)
    }
}
