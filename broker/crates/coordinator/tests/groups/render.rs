//! Records and responses as short lines of text.

use std::fmt::Write;

use bytes::Bytes;
use klamm_coordinator::groups::{Entry, OffsetKey, Progress, Record, Response};
use klamm_wire::messages::consumer_group_describe as modern;
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatResponse;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription,
};
use klamm_wire::messages::describe_groups::DescribedGroup;
use klamm_wire::messages::join_group::JoinGroupResponse;
use klamm_wire::messages::list_groups::ListedGroup;
use klamm_wire::{ErrorCode, LeaderEpoch, Offset, PartitionId};

use crate::world::name_of;

const UUID_CHARS: usize = 36;

/// Shortens member ids: `a-1` is the first that starts with `a`.
#[derive(Default)]
pub struct Renderer {
    member_ids: Vec<String>,
}

/// A script's assignments are either real ones or just words.
fn text(assignment: &Bytes) -> String {
    if !assignment.starts_with(&[0]) {
        return str::from_utf8(assignment).unwrap().to_owned();
    }
    let topics = ConsumerProtocolAssignment::parse(assignment.clone()).unwrap().assigned_partitions;
    let named =
        topics.iter().flat_map(|it| it.partitions.iter().map(|n| format!("{}/{n}", it.topic)));
    named.collect::<Vec<_>>().join("+")
}

fn partitions<'a>(ids: impl IntoIterator<Item = &'a PartitionId>) -> String {
    list(ids.into_iter().map(|id| format!("{}/{}", name_of(id.topic), id.index)))
}

fn or_tombstone<T>(value: &Option<T>, show: impl FnOnce(&T) -> String) -> String {
    value.as_ref().map_or("tombstone".to_owned(), show)
}

fn list(entries: impl Iterator<Item = String>) -> String {
    format!("[{}]", entries.collect::<Vec<_>>().join(", "))
}

fn outcome(code: ErrorCode) -> String {
    if code.is_ok() { "ok".to_owned() } else { code.to_string() }
}

fn position(offset: Offset, epoch: LeaderEpoch, metadata: &str) -> String {
    let epoch = epoch.known().map(|epoch| format!(" in epoch {epoch}")).unwrap_or_default();
    let metadata = if metadata.is_empty() { String::new() } else { format!(" {metadata:?}") };
    format!("{offset}{epoch}{metadata}")
}

impl Renderer {
    fn member(&mut self, id: &str) -> String {
        let prefix = &id[..id.len() - UUID_CHARS];
        if !self.member_ids.iter().any(|known| known == id) {
            self.member_ids.push(id.to_owned());
        }
        let mut namesakes = self.member_ids.iter().filter(|known| known.starts_with(prefix));
        format!("{prefix}{}", namesakes.position(|known| known == id).unwrap() + 1)
    }

    fn holder(&mut self, id: &str, bytes: &Bytes) -> String {
        format!("{} {}", self.member(id), text(bytes)).trim_end().to_owned()
    }

    fn entry(&mut self, entry: &Entry) -> String {
        let (key, value) = match entry {
            Entry::Epoch(it) => ("epoch".to_owned(), or_tombstone(it, |it| it.epoch.to_string())),
            Entry::TargetEpoch(it) => {
                ("target epoch".to_owned(), or_tombstone(it, |it| it.epoch.to_string()))
            }
            Entry::Member(id, it) => (
                format!("member {}", self.member(id)),
                or_tombstone(it, |it| {
                    let kind = if it.classic.is_some() { " classic" } else { "" };
                    format!("{}{kind}", list(it.topics.iter().chain(&it.pattern).cloned()))
                }),
            ),
            Entry::Target(id, it) => {
                (format!("target of {}", self.member(id)), or_tombstone(it, |it| partitions(it)))
            }
            Entry::Holding(id, it) => (
                format!("holding of {}", self.member(id)),
                or_tombstone(it, |it| {
                    let next = match it.progress {
                        Progress::Stable => String::new(),
                        Progress::Revoking => {
                            format!(", revoking {}", partitions(it.revoking.keys()))
                        }
                        Progress::Waiting => ", waiting".to_owned(),
                    };
                    format!("epoch {} {}{next}", it.epoch, partitions(it.assigned.keys()))
                }),
            ),
            Entry::Pattern(pattern, it) => (
                format!("pattern {pattern}"),
                or_tombstone(it, |it| list(it.topics.iter().cloned())),
            ),
        };
        format!("{key}: {value}")
    }

    pub fn record(&mut self, record: &Record) -> String {
        match record {
            Record::Offset(OffsetKey { group, topic, partition }, value) => {
                let value = value.as_ref().map_or("tombstone".to_owned(), |value| {
                    position(value.offset, value.leader_epoch, &value.metadata)
                });
                format!("offset of {group} in {topic}/{partition}: {value}")
            }
            Record::Pending(transaction, key, value) => {
                let offset = self.record(&Record::Offset(key.clone(), Some(value.clone())));
                format!("{offset}, pending for producer {}", transaction.producer)
            }
            Record::Marker(marker) => {
                let verb = if marker.commits { "commits" } else { "aborts" };
                format!("producer {} {verb}", marker.producer)
            }
            Record::Consumer(_, entry) => self.entry(entry),
            Record::Group(group, None) => format!("group {group}: tombstone"),
            Record::Group(group, Some(value)) => {
                let members =
                    value.members.iter().map(|m| self.holder(&m.member_id, &m.assignment));
                format!("group {group}: generation {} {}", value.generation, list(members))
            }
        }
    }

    pub fn response(&mut self, response: &Response) -> String {
        match response {
            Response::Join(joined) => format!("join: {}", self.joined(joined)),
            Response::Sync(synced) if synced.error_code.is_ok() => {
                format!("sync: assigned {:?}", text(&synced.assignment))
            }
            Response::Sync(failed) => format!("sync: {}", failed.error_code),
            Response::Heartbeat(beat) => format!("heartbeat: {}", outcome(beat.error_code)),
            Response::Leave(left) if left.members.is_empty() => {
                format!("leave: {}", outcome(left.error_code))
            }
            Response::Leave(left) => {
                format!("leave: {}", list(left.members.iter().map(|m| outcome(m.error_code))))
            }
            Response::ConsumerHeartbeat(beat) => Self::beat(beat),
            Response::DeleteGroup(result) => format!("delete: {}", outcome(result.error_code)),
            Response::OffsetDelete(result) => {
                let partitions = result.topics.iter().flat_map(|topic| &topic.partitions);
                let codes = list(partitions.map(|partition| outcome(partition.error_code)));
                format!("delete offsets: {} {codes}", outcome(result.error_code))
            }
            Response::OffsetFetch(failed) if !failed.error_code.is_ok() => {
                format!("fetch: {}", failed.error_code)
            }
            Response::OffsetCommit(commit) => {
                let partitions = commit.topics.iter().flat_map(|topic| &topic.partitions);
                format!(
                    "commit: {}",
                    list(partitions.map(|partition| outcome(partition.error_code)))
                )
            }
            Response::TxnOffsetCommit(commit) => {
                let partitions = commit.topics.iter().flat_map(|topic| &topic.partitions);
                format!("commit: {}", list(partitions.map(|it| outcome(it.error_code))))
            }
            Response::Marker(written) => format!("marker: {}", outcome(written.0)),
            Response::OffsetFetch(fetched) => {
                let partitions = fetched.topics.iter().flat_map(|topic| {
                    topic.partitions.iter().map(|p| {
                        let found = if p.error_code.is_ok() {
                            let metadata = p.metadata.as_deref().unwrap();
                            position(p.committed_offset, p.committed_leader_epoch, metadata)
                        } else {
                            p.error_code.to_string()
                        };
                        format!("{}/{} {found}", topic.name, p.partition_index)
                    })
                });
                format!("fetch: {}", list(partitions))
            }
        }
    }

    fn beat(beat: &ConsumerGroupHeartbeatResponse) -> String {
        if let Some(why) = &beat.error_message {
            return format!("{}: {why}", beat.error_code);
        }
        let mut line = format!("epoch {}", beat.member_epoch);
        if let Some(assignment) = &beat.assignment {
            write!(line, ", take {}", partitions(&crate::fleet::flatten(assignment))).unwrap();
        }
        if beat.heartbeat_interval_ms > 0 {
            write!(line, ", next in {} ms", beat.heartbeat_interval_ms).unwrap();
        }
        line
    }

    fn joined(&mut self, joined: &JoinGroupResponse) -> String {
        match joined.error_code {
            ErrorCode::NONE => {}
            code @ ErrorCode::MEMBER_ID_REQUIRED => {
                return format!("{code}, use {}", self.member(&joined.member_id));
            }
            code => return code.to_string(),
        }
        let mut line = format!(
            "as {}, generation {}, {}, led by {}",
            self.member(&joined.member_id),
            joined.generation_id,
            joined.protocol_name.as_deref().unwrap(),
            if joined.leader.is_empty() {
                "nobody".to_owned()
            } else {
                self.member(&joined.leader)
            },
        );
        if !joined.members.is_empty() {
            let members = joined.members.iter().map(|m| {
                let topics =
                    ConsumerProtocolSubscription::parse(m.metadata.clone()).unwrap().topics;
                format!("{} {}", self.member(&m.member_id), topics.join(","))
            });
            write!(line, ", members {}", list(members)).unwrap();
        }
        if joined.skip_assignment {
            line.push_str(", skip assignment");
        }
        line
    }

    pub fn described(&mut self, group: &DescribedGroup) -> String {
        let members = group.members.iter().map(|m| self.holder(&m.member_id, &m.member_assignment));
        let error = group.error_message.iter().map(|why| format!("{}: {why}", group.error_code));
        let parts = [group.group_state.clone(), group.protocol_data.clone(), list(members)];
        parts.into_iter().chain(error).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    pub fn inspected(&mut self, group: &modern::DescribedGroup) -> String {
        let named = |assignment: &modern::Assignment| {
            let topics = assignment.topic_partitions.iter();
            list(
                topics
                    .flat_map(|it| it.partitions.iter().map(|n| format!("{}/{n}", it.topic_name))),
            )
        };
        let members = list(group.members.iter().map(|m| {
            let (id, epoch) = (self.member(&m.member_id), m.member_epoch);
            format!("{id} in {epoch} {} -> {}", named(&m.assignment), named(&m.target_assignment))
        }));
        let modern::DescribedGroup { group_state, group_epoch, assignor_name, .. } = group;
        format!("{group_state} in {group_epoch} by {assignor_name} {members}")
    }

    pub fn listed(groups: &[ListedGroup]) -> String {
        list(
            groups
                .iter()
                .map(|g| format!("{} {} {:?}", g.group_id, g.group_state, g.protocol_type)),
        )
    }
}
