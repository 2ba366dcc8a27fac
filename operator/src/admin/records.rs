//! Reading and writing single batches.

use klamm_wire::batch::{self, Batch};
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use klamm_wire::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use klamm_wire::{Offset, Records};

use super::{Admin, AdminError, BROKER_WRITE_TIMEOUT_MS, Log, WRITE_TIMEOUT, check, only};

const ALL_IN_SYNC: i16 = -1;

impl Admin<'_> {
    pub async fn batch_at(
        &self,
        log: Log<'_>,
        offset: Offset,
    ) -> Result<Option<Batch>, AdminError> {
        // A broker sends the first batch whole, whatever the limit.
        let partitions = vec![FetchPartition {
            partition: log.index,
            fetch_offset: offset,
            partition_max_bytes: 1,
            ..Default::default()
        }];
        let topics = vec![FetchTopic { topic_id: log.topic_id, partitions, ..Default::default() }];
        let response =
            self.read(log.leader, &FetchRequest { topics, ..Default::default() }).await?;
        check(response.error_code, None)?;
        let partition = only(only(response.responses)?.partitions)?;
        check(partition.error_code, None)?;
        let bytes = partition.records.into_bytes().unwrap_or_default();
        batch::split(bytes).next().transpose().map_err(|_| AdminError::Incomplete)
    }

    /// Returns the batch's offset, once every in-sync replica has it.
    pub async fn append(&self, log: Log<'_>, batch: &Batch) -> Result<Offset, AdminError> {
        let records = Records::Bytes(batch.to_bytes());
        let partition_data = vec![PartitionProduceData { index: log.index, records }];
        let request = ProduceRequest {
            transactional_id: None,
            acks: ALL_IN_SYNC,
            timeout_ms: BROKER_WRITE_TIMEOUT_MS,
            topic_data: vec![TopicProduceData {
                name: log.topic.to_owned(),
                topic_id: log.topic_id,
                partition_data,
            }],
        };
        let response =
            self.connections.call(self.pod(log.leader)?, None, &request, WRITE_TIMEOUT).await?;
        let partition = only(only(response.responses)?.partition_responses)?;
        check(partition.error_code, partition.error_message).map(|()| partition.base_offset)
    }
}
