//! A classic group's members, with the tallies that spare each request a pass over all of them.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::join_group::JoinGroupRequest;

use super::footprint;
use crate::Token;
use crate::groups::MemberId;
use crate::tally::{Change, Tally};

/// What a member states in each JoinGroup.
#[derive(Clone)]
pub struct Terms {
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    /// Each name with its metadata, the preferred first. No name repeats.
    pub protocols: Vec<(String, Bytes)>,
}

impl Terms {
    pub fn of(request: &JoinGroupRequest, version: i16) -> Self {
        let mut names = BTreeSet::new();
        let protocols = request
            .protocols
            .iter()
            .filter(|protocol| names.insert(protocol.name.as_str()))
            .map(|protocol| (protocol.name.clone(), protocol.metadata.clone()))
            .collect();
        let session_timeout_ms = request.session_timeout_ms;
        // Version 0 has one timeout for both purposes.
        let rebalance_timeout_ms =
            if version == 0 { session_timeout_ms } else { request.rebalance_timeout_ms };
        Self { session_timeout_ms, rebalance_timeout_ms, protocols }
    }

    pub fn metadata(&self, protocol: Option<&str>) -> Bytes {
        let found = self.protocols.iter().find(|(name, _)| Some(name.as_str()) == protocol);
        found.map(|(_, metadata)| metadata.clone()).unwrap_or_default()
    }
}

pub struct Member {
    /// Set for a static member.
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub terms: Terms,
    pub assignment: Bytes,
    /// Has not yet been part of any generation.
    pub is_new: bool,
}

#[derive(Default)]
pub(super) struct Members {
    by_id: BTreeMap<MemberId, Member>,
    by_instance: BTreeMap<String, MemberId>,
    /// How many members speak each protocol.
    speakers: Tally<String>,
    memory_bytes: usize,
}

impl Members {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn get(&self, id: &str) -> Option<(&MemberId, &Member)> {
        self.by_id.get_key_value(id)
    }

    pub fn with_instance(&self, instance_id: &str) -> Option<&MemberId> {
        self.by_instance.get(instance_id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&MemberId, &Member)> {
        self.by_id.iter()
    }

    /// The member that a request comes from, unless it has left or a newer instance replaced it.
    pub fn identify(&self, id: &str, instance_id: Option<&str>) -> Result<MemberId, ErrorCode> {
        if let Some(instance_id) = instance_id {
            let holder = self.with_instance(instance_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
            if **holder != *id {
                return Err(ErrorCode::FENCED_INSTANCE_ID);
            }
        }
        self.get(id).map(|(id, _)| id.clone()).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
    }

    pub fn insert(&mut self, id: MemberId, member: Member) {
        self.remove(&id);
        if let Some(instance_id) = &member.instance_id {
            self.by_instance.insert(instance_id.clone(), id.clone());
        }
        for (name, _) in &member.terms.protocols {
            self.speakers.change(Change::Add, name);
        }
        self.memory_bytes += footprint::of_member(&id, &member);
        self.by_id.insert(id, member);
    }

    pub fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.by_id.remove(id)?;
        self.memory_bytes -= footprint::of_member(id, &member);
        if let Some(instance_id) = &member.instance_id {
            self.by_instance.remove(instance_id);
        }
        for (name, _) in &member.terms.protocols {
            self.speakers.change(Change::Remove, name);
        }
        Some(member)
    }

    /// Opens a generation: no member is new to it, and none has an assignment yet.
    pub fn begin_generation(&mut self) {
        for member in self.by_id.values_mut() {
            member.is_new = false;
            member.assignment = Bytes::new();
        }
    }

    pub fn assign(&mut self, id: &str, assignment: Bytes) {
        if let Some(member) = self.by_id.get_mut(id) {
            member.assignment = assignment;
        }
    }

    pub fn all_speak(&self, protocol: &str) -> bool {
        self.speakers.count(protocol) == self.len()
    }

    /// Each member votes for its favourite among the protocols that all speak. A tie goes to the
    /// name that sorts last, so the same members always choose the same protocol.
    pub fn elect_protocol(&self) -> Option<&str> {
        let mut votes = BTreeMap::<&str, usize>::new();
        for member in self.by_id.values() {
            let mut names = member.terms.protocols.iter().map(|(name, _)| name.as_str());
            if let Some(favourite) = names.find(|name| self.all_speak(name)) {
                *votes.entry(favourite).or_default() += 1;
            }
        }
        votes.into_iter().max_by_key(|(_, votes)| *votes).map(|(name, _)| name)
    }
}

/// The members' requests of one kind that wait for an answer: at most one each.
pub(super) type Waiting = BTreeMap<MemberId, Token>;
