//! A consume-transform-produce loop, whose output must be exact whatever happens to it.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseRecord, Producer as _};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::{Producer, coordinator, producer, wait_state};
use crate::harness::{Cluster, PATIENCE, numbered, wait_for};

const RECORDS: usize = 120;
const PER_TRANSACTION: usize = 10;
const OUTPUTS: usize = 3;

/// Knows where to go on only from its group's committed offset.
struct Worker {
    producer: Producer,
    consumer: BaseConsumer,
}

fn input_at(offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset("in", 0, offset).unwrap();
    list
}

impl Worker {
    fn start(cluster: &Cluster) -> Self {
        let producer = producer(cluster, 600_000);
        let consumer = cluster.consumer("workers", &[]);
        consumer.assign(&input_at(Offset::Stored)).unwrap();
        Self { producer, consumer }
    }

    /// Does all of a transaction but its end. Returns the offset after its input.
    fn transform(&self) -> KafkaResult<usize> {
        self.producer.begin_transaction()?;
        let mut next = 0;
        for _ in 0..PER_TRANSACTION {
            let record = wait_for("input", || self.consumer.poll(Duration::from_millis(20))?.ok());
            let number: usize = record.payload_view::<str>().unwrap().unwrap().parse().unwrap();
            let (square, partition) = ((number * number).to_string(), (number % OUTPUTS) as i32);
            let output = BaseRecord::<(), _>::to("out").partition(partition).payload(&square);
            self.producer.send(output).map_err(|(error, _)| error)?;
            next = record.offset() + 1;
        }
        let (offsets, group) = (input_at(Offset::Offset(next)), self.consumer.group_metadata());
        self.producer.send_offsets_to_transaction(&offsets, &group.unwrap(), PATIENCE)?;
        self.producer.flush(PATIENCE)?;
        Ok(next as usize)
    }
}

#[test]
fn a_pipeline_gives_exact_results_while_workers_and_coordinators_die() {
    let mut cluster = Cluster::of_three(&[]);
    cluster.create_topic("in", 1, &[]);
    cluster.create_topic("out", OUTPUTS as i32, &[]);
    cluster.write("in", &numbered(0..RECORDS));

    let (mut worker, mut dead) = (Worker::start(&cluster), None);
    for round in 1.. {
        let outcome = worker.transform().and_then(|next| {
            match round {
                // The worker dies with its transaction open, or just after it has aborted one.
                2 | 7 => return Err(KafkaError::Canceled),
                3 => {
                    return worker
                        .producer
                        .abort_transaction(PATIENCE)
                        .and(Err(KafkaError::Canceled));
                }
                5 => {
                    let first = coordinator(&cluster);
                    cluster[first].kill();
                    dead = Some(first);
                }
                9 => cluster[dead.take().unwrap()].start(),
                _ => {}
            }
            worker.producer.commit_transaction(PATIENCE)?;
            // While its markers are on their way.
            if round == 11 {
                let next = coordinator(&cluster);
                cluster[next].kill();
            }
            Ok(next)
        });
        match outcome {
            Ok(RECORDS) => break,
            Ok(_) => {}
            Err(KafkaError::Canceled) => worker = Worker::start(&cluster),
            Err(error) => panic!("round {round}: {error}"),
        }
    }

    wait_state(&cluster, "CompleteCommit");
    for partition in 0..OUTPUTS {
        let squares = (partition..RECORDS).step_by(OUTPUTS).map(|it| (it * it).to_string());
        assert_eq!(cluster.read("out", partition as i32), squares.collect::<Vec<_>>());
    }
}
