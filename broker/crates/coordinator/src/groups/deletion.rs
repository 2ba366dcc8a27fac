//! DeleteGroups, OffsetDelete, and the offsets of deleted topics. Whatever goes gets a tombstone,
//! so that compaction can drop it from the log.

use std::collections::BTreeSet;

use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;
use klamm_wire::messages::delete_groups::DeletableGroupResult;
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteResponse,
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use klamm_wire::{ErrorCode, TopicId};

use super::{GroupCoordinator, GroupId, GroupState, OffsetKey, Record};
use crate::{Cluster, Effects, Token};

/// Keeps a batch of tombstones well under any workable `max.message.bytes`.
const TOMBSTONE_BATCH_BYTES: usize = 64 * 1024;
/// What a tombstone takes beyond its two names, rounded up.
const TOMBSTONE_OVERHEAD_BYTES: usize = 32;

/// The tombstones of these offsets, a batch at a time.
pub(super) fn tombstones(
    keys: impl IntoIterator<Item = OffsetKey>,
) -> impl Iterator<Item = Vec<Record>> {
    let mut keys = keys.into_iter().fuse();
    std::iter::from_fn(move || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < TOMBSTONE_BATCH_BYTES
            && let Some(key) = keys.next()
        {
            bytes += key.group.len() + key.topic.len() + TOMBSTONE_OVERHEAD_BYTES;
            batch.push(Record::Offset(key, None));
        }
        (!batch.is_empty()).then_some(batch)
    })
}

impl GroupCoordinator {
    pub fn delete_group(&self, token: Token, group_id: &str) -> Effects<Self> {
        let mut effects = Effects::default();
        let error_code = match self.state_of(group_id) {
            None => ErrorCode::GROUP_ID_NOT_FOUND,
            Some(GroupState::Empty) => {
                effects.preliminary.extend(tombstones(self.offset_keys(group_id)));
                effects.records = self.group_tombstones(&group_id.into());
                tracing::info!(group = ?group_id, "deleting a group");
                ErrorCode::NONE
            }
            Some(_) => ErrorCode::NON_EMPTY_GROUP,
        };
        let group_id = group_id.to_owned();
        effects.respond(token, DeletableGroupResult { group_id, error_code, error_message: None });
        effects
    }

    /// Of a group's offsets, committed or pending.
    fn offset_keys(&self, group_id: &str) -> BTreeSet<OffsetKey> {
        let committed = self.offsets.of_group_by_key(group_id).map(|(key, _)| key);
        committed.chain(self.pending.of_group(group_id).cloned()).collect()
    }

    pub(super) fn group_tombstones(&self, group_id: &GroupId) -> Vec<Record> {
        match self.consumers.contains_key(group_id) {
            true => self.consumer_tombstones(group_id).collect(),
            false => vec![Record::Group(group_id.clone(), None)],
        }
    }

    /// Tells whether a group's members read a topic. If they cannot be understood, they may.
    pub(super) fn readers_of(&self, group_id: &str) -> impl Fn(&str) -> bool {
        let consumer = self.consumers.get(group_id);
        let classic = self.groups.get(group_id).and_then(|group| group.subscribed_topics());
        move |topic| match consumer {
            Some(group) => group.subscribes_to(topic),
            None => classic.as_ref().is_none_or(|topics| topics.contains(topic)),
        }
    }

    pub fn delete_offsets(
        &self,
        token: Token,
        request: &OffsetDeleteRequest,
        cluster: &dyn Cluster,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        let group_id = request.group_id.as_str();
        let classic = self.groups.get(group_id).filter(|group| group.state() != GroupState::Empty);
        let error_code = if group_id.is_empty() {
            ErrorCode::INVALID_GROUP_ID
        } else if self.state_of(group_id).is_none() {
            ErrorCode::GROUP_ID_NOT_FOUND
        } else if classic.is_some_and(|group| group.protocol_type() != PROTOCOL_TYPE) {
            ErrorCode::NON_EMPTY_GROUP
        } else {
            ErrorCode::NONE
        };
        let mut response = OffsetDeleteResponse { error_code, ..Default::default() };

        let (is_read, mut doomed) = (self.readers_of(group_id), BTreeSet::new());
        for asked in request.topics.iter().filter(|_| error_code.is_ok()) {
            let (topic, is_read) = (cluster.topic_named(&asked.name), is_read(&asked.name));
            let delete = |&OffsetDeleteRequestPartition { partition_index }: &_| {
                let error_code = if !topic.is_some_and(|it| it.has_partition(partition_index)) {
                    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
                } else if is_read {
                    ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC
                } else {
                    doomed.insert((asked.name.as_str(), partition_index));
                    ErrorCode::NONE
                };
                OffsetDeleteResponsePartition { partition_index, error_code }
            };
            let partitions = asked.partitions.iter().map(delete).collect();
            response
                .topics
                .push(OffsetDeleteResponseTopic { name: asked.name.clone(), partitions });
        }
        let keys = self.offset_keys(group_id).into_iter();
        let keys = keys.filter(|key| doomed.contains(&(&*key.topic, key.partition)));
        effects.preliminary.extend(tombstones(keys));
        effects.respond(token, response);
        effects
    }

    /// The next batch of tombstones for offsets whose topic is gone, or `None` when none is left.
    /// This only frees space: OffsetFetch hides such offsets either way.
    pub fn forget_deleted_topics(&self, cluster: &dyn Cluster) -> Option<Effects<Self>> {
        let deleted = self
            .offsets
            .topic_ids()
            .filter(|&id| id != TopicId::NONE && cluster.topic(id).is_none());
        // A tombstone would also take what is pending for a new topic of the same name.
        let keys = deleted.flat_map(|id| self.offsets.keys_of_topic(id));
        let records = tombstones(keys.filter(|key| !self.pending.contains(key))).next()?;
        Some(Effects { records, ..Default::default() })
    }
}
