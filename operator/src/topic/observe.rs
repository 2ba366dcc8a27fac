//! Reads a topic from the brokers, or from their metadata.

use klamm_metadata::Host;
use klamm_settings::Configs;
use klamm_wire::{BrokerId, TopicId};

use super::Topic;
use crate::admin::{Admin, AdminError};
use crate::claim::Claimant;
use crate::cluster::KafkaCluster;

#[derive(Clone, Debug, PartialEq)]
pub struct LiveTopic {
    pub id: TopicId,
    /// By index.
    pub partitions: Vec<LivePartition>,
    pub overrides: Configs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LivePartition {
    /// The replicas that it has once no move is under way.
    pub target: Vec<BrokerId>,
    /// During a move, its replicas without those being added.
    pub moving_from: Option<Vec<BrokerId>>,
}

impl LivePartition {
    pub fn replicas(&self) -> usize {
        self.moving_from.as_ref().unwrap_or(&self.target).len()
    }
}

/// The topic if the brokers have it, and the hosts if its replication factor is to change.
pub async fn observe(
    topic: &Topic,
    cluster: &KafkaCluster,
    admin: &Admin<'_>,
) -> Result<(Option<LiveTopic>, Vec<Host>), AdminError> {
    let live = read(topic.claimed_name(), admin).await?;
    let mut partitions = live.iter().flat_map(|live| &live.partitions);
    let is_resized = (topic.spec.replication_factor())
        .is_some_and(|wanted| partitions.any(|partition| partition.target.len() != wanted));
    let hosts = if is_resized { admin.hosts(cluster.spec.replicas).await? } else { Vec::new() };
    Ok((live, hosts))
}

async fn read(name: &str, admin: &Admin<'_>) -> Result<Option<LiveTopic>, AdminError> {
    let layout = async || Ok::<_, AdminError>(admin.layouts([name]).await?.remove(name));
    let Some(before) = layout().await? else { return Ok(None) };
    let count = before.partitions.len().try_into().unwrap_or(i32::MAX);
    let moves = admin.moves(Some((name, count))).await?;
    let overrides = admin.topic_overrides(name).await?;
    let Some(after) = layout().await? else { return Ok(None) };

    let partitions = after.partitions.into_iter().enumerate().map(|(position, now)| {
        if let Some(moving) = moves.get(&(name.to_owned(), now.index)) {
            let kept = moving.target.iter().filter(|id| !moving.adding.contains(id));
            let moving_from = Some(kept.chain(&moving.removing).copied().collect());
            return LivePartition { target: moving.target.clone(), moving_from };
        }
        // A move that ended or began between the reads shows in one of them, as both the old and
        // the new replicas. That must not be taken for a replication factor.
        let earlier = before.partitions.get(position).map(|it| &it.replicas);
        let shorter = earlier.filter(|it| it.len() < now.replicas.len()).cloned();
        LivePartition { target: shorter.unwrap_or(now.replicas), moving_from: None }
    });
    Ok(Some(LiveTopic { id: after.id, partitions: partitions.collect(), overrides }))
}

impl From<&klamm_metadata::Topic> for LiveTopic {
    fn from(topic: &klamm_metadata::Topic) -> Self {
        let partitions = topic.partitions.iter().map(|partition| LivePartition {
            target: partition.target().to_vec(),
            moving_from: partition.moving.as_ref().map(|moving| {
                let is_added = |id| moving.to.contains(id) && !moving.from.contains(id);
                partition.replicas.iter().filter(|&id| !is_added(id)).copied().collect()
            }),
        });
        Self { id: topic.id, partitions: partitions.collect(), overrides: topic.configs.clone() }
    }
}
