//! Makes topics, finds their leaders and deletes them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use klamm_rig::peer::{View, placed_topic};
use klamm_wire::TopicId;
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use tokio::time::sleep;

use super::Generator;

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const LATEST: i64 = -1;
const TOPIC_RESOURCE: i8 = 2;

pub struct Topic {
    pub name: String,
    pub(super) id: TopicId,
    /// By partition.
    pub(super) leaders: Vec<usize>,
}

impl Topic {
    pub(super) fn led_by(&self, broker: usize) -> impl Iterator<Item = i32> {
        let leaders = (0..).zip(&self.leaders);
        leaders.filter(move |&(_, &leader)| leader == broker).map(|(index, _)| index)
    }
}

pub(super) fn describe(names: &[&str]) -> MetadataRequest {
    let topic =
        |&name: &&str| MetadataRequestTopic { name: Some(name.into()), ..Default::default() };
    MetadataRequest {
        topics: Some(names.iter().map(topic).collect()),
        allow_auto_topic_creation: false,
        ..Default::default()
    }
}

impl Generator {
    /// Waits until every broker lists all of them.
    pub fn await_brokers(&self) -> Result<()> {
        self.run("waiting for the brokers", async {
            for broker in 0..self.brokers.len() {
                while !self.view(broker, &[]).await.is_ok_and(|it| it.is_whole(self.brokers.len()))
                {
                    sleep(POLL_INTERVAL).await;
                }
            }
            Ok(())
        })
    }

    /// On all brokers, which take turns at leading. Returns once every leader answers.
    pub fn create_topic(
        &self,
        name: &str,
        partitions: usize,
        configs: &[(&str, &str)],
    ) -> Result<Topic> {
        let brokers = self.brokers.len();
        let leaders: Vec<_> = (0..brokers).cycle().take(partitions).collect();
        let config = |&(name, value): &(&str, &str)| CreatableTopicConfig {
            name: name.into(),
            value: Some(value.into()),
        };
        let configs = configs.iter().map(config).collect();
        let topics = vec![CreatableTopic { configs, ..placed_topic(name, &leaders, brokers) }];
        self.run(&format!("creating {name}"), async {
            let response =
                self.call(0, &CreateTopicsRequest { topics, ..Default::default() }).await?;
            let created = response.topics.first().context("the response is empty")?;
            ensure!(created.error_code.is_ok(), "{}", created.error_code);
            let topic = Topic { name: name.into(), id: created.topic_id, leaders };
            self.ends(&topic).await?;
            Ok(topic)
        })
    }

    pub fn configure_topic(&self, topic: &str, (name, value): (&str, &str)) -> Result<()> {
        let config =
            AlterableConfig { name: name.into(), value: Some(value.into()), ..Default::default() };
        let resources = vec![AlterConfigsResource {
            resource_type: TOPIC_RESOURCE,
            resource_name: topic.into(),
            configs: vec![config],
        }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
        self.run(&format!("setting {name} of {topic}"), async {
            let response = self.call(0, &request).await?;
            let code = response.responses.first().context("the response is empty")?.error_code;
            ensure!(code.is_ok(), "{code}");
            Ok(())
        })
    }

    pub fn delete_topic(&self, name: &str) -> Result<()> {
        let topics = vec![DeleteTopicState { name: Some(name.into()), ..Default::default() }];
        let request = DeleteTopicsRequest { topics, timeout_ms: 60_000, ..Default::default() };
        self.run(&format!("deleting {name}"), async {
            let response = self.call(0, &request).await?;
            let code = response.responses.first().context("the response is empty")?.error_code;
            ensure!(code.is_ok(), "{code}");
            Ok(())
        })
    }

    /// Waits until `witness` names a leader other than `gone` for each partition, and takes them in.
    pub fn await_successors(&self, topic: &mut Topic, witness: usize, gone: usize) -> Result<()> {
        let name = topic.name.clone();
        topic.leaders = self.run("waiting for new leaders", async {
            loop {
                let view = self.view(witness, &[&name]).await?;
                if let Some(leaders) = view.leaders(&name).filter(|it| !it.contains(&gone)) {
                    return Ok(leaders);
                }
                sleep(5 * POLL_INTERVAL).await;
            }
        })?;
        Ok(())
    }

    /// The sum of the partitions' ends. Waits until every leader answers.
    pub fn count_records(&self, topic: &Topic) -> Result<u64> {
        Ok(self.run("counting records", self.ends(topic))?.iter().sum::<i64>() as u64)
    }

    pub(super) async fn ends(&self, topic: &Topic) -> Result<Vec<i64>> {
        let mut ends = vec![0; topic.leaders.len()];
        for broker in 0..self.brokers.len() {
            let latest = |partition_index| ListOffsetsPartition {
                partition_index,
                timestamp: LATEST,
                ..Default::default()
            };
            let partitions: Vec<_> = topic.led_by(broker).map(latest).collect();
            if partitions.is_empty() {
                continue;
            }
            let topics = vec![ListOffsetsTopic { name: topic.name.clone(), partitions }];
            let request = ListOffsetsRequest { topics, timeout_ms: 60_000, ..Default::default() };
            let mut client = self.client(broker).await?;
            let answers = loop {
                let answers = client.send(&request).await?.topics.pop().context("no topic")?;
                if answers.partitions.iter().all(|answer| answer.error_code.is_ok()) {
                    break answers.partitions;
                }
                sleep(POLL_INTERVAL).await;
            };
            answers.iter().for_each(|it| ends[it.partition_index as usize] = it.offset.0);
        }
        Ok(ends)
    }

    async fn view(&self, broker: usize, topics: &[&str]) -> Result<View> {
        self.call(broker, &describe(topics)).await.map(View)
    }
}
