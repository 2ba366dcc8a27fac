//! As many of a group's members and their partitions as a status has room for. No I/O.

use serde::Serialize;

use super::status::{Member, TopicPartitions};
use crate::admin::GroupMember;

const MAX_MEMBERS: usize = 100;
const MAX_NAME_BYTES: usize = 256;
/// For the members, and again for their partitions. Measured as JSON, since clients choose the names.
const ROOM_BYTES: usize = 48 * 1024;

pub fn listed(members: &[GroupMember]) -> Vec<Member> {
    let mut members: Vec<&GroupMember> = members.iter().collect();
    members.sort_by_key(|member| &member.member_id);
    let (mut for_members, mut for_partitions) = (Room(ROOM_BYTES), Room(ROOM_BYTES));
    let list = |member: &GroupMember| {
        let listed = for_members.take(without_partitions(member))?;
        let assignment = for_partitions.take(assignment(member)).unwrap_or_default();
        Some(Member { assignment, ..listed })
    };
    members.into_iter().take(MAX_MEMBERS).map_while(list).collect()
}

/// Bytes that are left.
struct Room(usize);

impl Room {
    fn take<T: Serialize>(&mut self, item: T) -> Option<T> {
        self.0 = self.0.checked_sub(serde_json::to_vec(&item).ok()?.len())?;
        Some(item)
    }
}

fn without_partitions(member: &GroupMember) -> Member {
    Member {
        member_id: clip(&member.member_id),
        instance_id: member.instance_id.as_deref().map(clip),
        client_id: clip(&member.client_id),
        // Kafka reports hosts the way Java prints them.
        host: clip(member.client_host.trim_start_matches('/')),
        partition_count: member.partitions.values().map(|held| held.len() as i64).sum(),
        assignment: Vec::new(),
    }
}

fn assignment(member: &GroupMember) -> Vec<TopicPartitions> {
    let topics = member.partitions.iter().map(|(topic, held)| TopicPartitions {
        topic: clip(topic),
        partitions: held.iter().copied().collect(),
    });
    topics.collect()
}

fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}
