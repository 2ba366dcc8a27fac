//! librdkafka's producer, consumer and admin client, pointed at a cluster.

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{
    BaseRecord, DefaultProducerContext, DeliveryResult, Producer as _, ProducerContext,
    ThreadedProducer,
};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::{Cluster, PATIENCE, pairs, wait_until};

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

impl Cluster {
    fn client_config(&self, settings: &[&str]) -> ClientConfig {
        let addresses: Vec<_> = self.answering().map(|broker| broker.port.to_string()).collect();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", addresses.join(","));
        config.set("reconnect.backoff.max.ms", "200");
        for (key, value) in pairs(settings) {
            config.set(key, value);
        }
        config
    }

    pub fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client_config(&[]).create().unwrap()
    }

    pub fn try_create(&self, topic: &NewTopic<'_>) -> Result<(), RDKafkaErrorCode> {
        let mut results =
            block_on(self.admin().create_topics([topic], &AdminOptions::new())).unwrap();
        results.remove(0).map(drop).map_err(|(_, code)| code)
    }

    pub fn try_delete(&self, topic: &str) -> Result<(), RDKafkaErrorCode> {
        let mut results =
            block_on(self.admin().delete_topics(&[topic], &AdminOptions::new())).unwrap();
        results.remove(0).map(drop).map_err(|(_, code)| code)
    }

    pub fn producer(&self, settings: &[&str]) -> Producer {
        Producer(self.client_config(settings).create_with_context(Deliveries::default()).unwrap())
    }

    /// Returns once it has its epoch.
    #[track_caller]
    pub fn transactional_producer(
        &self,
        id: &str,
        timeout_ms: u32,
    ) -> ThreadedProducer<DefaultProducerContext> {
        let mut config = self.client_config(&[]);
        config.set("transactional.id", id).set("transaction.timeout.ms", timeout_ms.to_string());
        let producer: ThreadedProducer<_> = config.create().unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer
    }

    /// Writes to partition 0 with acks=all.
    #[track_caller]
    pub fn write(&self, topic: &str, values: &[String]) {
        self.producer(&["enable.idempotence=true"]).write(topic, 0, values);
    }

    pub fn consumer(&self, group: &str, settings: &[&str]) -> BaseConsumer {
        let usual = [
            "auto.offset.reset=earliest",
            "enable.auto.commit=false",
            "check.crcs=true",
            "fetch.wait.max.ms=50",
            "fetch.error.backoff.ms=50",
            "heartbeat.interval.ms=200",
        ];
        self.client_config(&[&usual, settings].concat()).set("group.id", group).create().unwrap()
    }

    /// Every value in a partition, in order.
    #[track_caller]
    pub fn read(&self, topic: &str, partition: i32) -> Vec<String> {
        let consumer = self.consumer("reader", &["enable.partition.eof=true"]);
        let mut assignment = TopicPartitionList::new();
        assignment.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
        consumer.assign(&assignment).unwrap();
        let mut values = Vec::new();
        wait_until(&format!("the end of {topic}-{partition}"), || {
            while let Some(polled) = consumer.poll(Duration::from_millis(20)) {
                match polled {
                    Ok(record) => {
                        values.push(record.payload_view::<str>().unwrap().unwrap().to_owned())
                    }
                    Err(KafkaError::PartitionEOF(_)) => return true,
                    Err(KafkaError::MessageConsumption(
                        RDKafkaErrorCode::BrokerTransportFailure,
                    )) => {}
                    Err(error) => panic!("cannot read {topic}-{partition}: {error}"),
                }
            }
            false
        });
        values
    }
}

#[derive(Default)]
struct Deliveries {
    acknowledged: Mutex<usize>,
    failures: Mutex<Vec<RDKafkaErrorCode>>,
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(_) => *self.acknowledged.lock() += 1,
            Err((error, _)) => self.failures.lock().push(error.rdkafka_error_code().unwrap()),
        }
    }
}

pub struct Producer(ThreadedProducer<Deliveries>);

impl Producer {
    pub fn send_record(&self, record: BaseRecord<'_, str, str>) {
        self.0.send(record).map_err(|(error, _)| error).unwrap();
    }

    pub fn send(&self, topic: &str, partition: i32, value: &str) {
        self.send_record(BaseRecord::to(topic).partition(partition).payload(value));
    }

    pub fn acknowledged(&self) -> usize {
        *self.0.context().acknowledged.lock()
    }

    /// Waits for the fate of every record sent, and returns the errors since the last call.
    #[track_caller]
    pub fn failures(&self) -> Vec<RDKafkaErrorCode> {
        self.0.flush(PATIENCE).expect("an answer for every record");
        std::mem::take(&mut self.0.context().failures.lock())
    }

    #[track_caller]
    pub fn write(&self, topic: &str, partition: i32, values: &[String]) {
        values.iter().for_each(|value| self.send(topic, partition, value));
        assert_eq!(self.failures(), []);
    }
}
