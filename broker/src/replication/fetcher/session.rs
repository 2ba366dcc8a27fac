//! A follower's side of a fetch session: its requests name only the partitions that have changed.

use klamm_wire::PartitionId;
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic, ForgottenTopic};

#[derive(Default)]
pub(super) struct Session {
    /// 0 while the leader has granted none.
    id: i32,
    /// 0 asks for a new session.
    epoch: i32,
    /// What the leader remembers of each partition, by its position in the orders.
    told: Vec<Option<FetchPartition>>,
}

impl Session {
    pub fn restart(&mut self, partitions: usize) {
        self.epoch = 0;
        self.told = vec![None; partitions];
    }

    pub fn request(&self) -> FetchRequest {
        FetchRequest { session_id: self.id, session_epoch: self.epoch, ..Default::default() }
    }

    /// Adds to `request` whatever makes the leader fetch `wanted` for this partition, or nothing.
    pub fn tell(
        &mut self,
        request: &mut FetchRequest,
        (position, id): (usize, PartitionId),
        wanted: Option<FetchPartition>,
    ) {
        if self.told[position] == wanted {
            return;
        }
        self.told[position].clone_from(&wanted);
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
        self.told.iter().all(Option::is_none)
    }

    /// Takes in the id in a successful response.
    pub fn answered(&mut self, id: i32) {
        self.id = id;
        match id {
            0 => self.restart(self.told.len()),
            _ => self.epoch = self.epoch.checked_add(1).unwrap_or(1),
        }
    }
}
