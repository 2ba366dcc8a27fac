//! A follower's side of a fetch session: its requests name only the partitions that have changed.

use std::collections::{BTreeSet, HashMap};

use klamm_wire::PartitionId;
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic, ForgottenTopic};

#[derive(Default)]
pub(super) struct Session {
    /// 0 while the leader has granted none.
    id: i32,
    /// 0 asks for a new session.
    epoch: i32,
    /// What the leader remembers of each partition.
    told: HashMap<PartitionId, FetchPartition>,
    /// The partitions of which the leader may need to hear anew.
    pub due: BTreeSet<PartitionId>,
}

impl Session {
    pub fn restart(&mut self, partitions: impl Iterator<Item = PartitionId>) {
        (self.epoch, self.due) = (0, partitions.collect());
        self.told.clear();
    }

    pub fn asked(&self, id: PartitionId) -> Option<&FetchPartition> {
        self.told.get(&id)
    }

    pub fn request(&self) -> FetchRequest {
        FetchRequest { session_id: self.id, session_epoch: self.epoch, ..Default::default() }
    }

    /// Adds to `request` whatever makes the leader fetch `wanted` for this partition, or nothing.
    pub fn tell(
        &mut self,
        request: &mut FetchRequest,
        id: PartitionId,
        wanted: Option<FetchPartition>,
    ) {
        let before = match &wanted {
            Some(wanted) => self.told.insert(id, wanted.clone()),
            None => self.told.remove(&id),
        };
        if before == wanted {
            return;
        }
        let (topic_id, FetchRequest { topics, forgotten_topics_data: forgotten, .. }) =
            (id.topic, request);
        match wanted {
            Some(wanted) => match topics.last_mut().filter(|topic| topic.topic_id == topic_id) {
                Some(topic) => topic.partitions.push(wanted),
                None => topics.push(FetchTopic {
                    topic_id,
                    partitions: vec![wanted],
                    ..Default::default()
                }),
            },
            None => forgotten.push(ForgottenTopic {
                topic_id,
                partitions: vec![id.index],
                ..Default::default()
            }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.told.is_empty()
    }

    /// Takes in the id in a successful response, once its partitions are dealt with.
    pub fn answered(&mut self, id: i32) {
        self.id = id;
        match id {
            0 => {
                self.epoch = 0;
                self.due.extend(self.told.drain().map(|(id, _)| id));
            }
            _ => self.epoch = self.epoch.checked_add(1).unwrap_or(1),
        }
    }
}
