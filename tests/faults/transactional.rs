//! A transactional librdkafka producer whose calls return once their outcome is known.

use std::thread;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};
use rdkafka::types::RDKafkaErrorCode;

use crate::PATIENCE;
use crate::clients;

/// Longer than most faults. A record that outlasts it makes its producer ask for a new epoch.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub fn config(bootstrap: &str, id: &str, timeout: Duration) -> ClientConfig {
    let mut config = clients::config(bootstrap);
    config
        .set("transactional.id", id)
        .set("transaction.timeout.ms", timeout.as_millis().to_string())
        .set("message.timeout.ms", MESSAGE_TIMEOUT.min(timeout).as_millis().to_string())
        .set("request.timeout.ms", "1000")
        .set("linger.ms", "0");
    config
}

/// Repeats a call for as long as librdkafka says that it may yet succeed.
pub fn persist(mut call: impl FnMut(Duration) -> KafkaResult<()>) -> KafkaResult<()> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match call(deadline.saturating_duration_since(Instant::now())) {
            Err(KafkaError::Transaction(it)) if it.is_retriable() && Instant::now() < deadline => {
                thread::sleep(POLL_INTERVAL);
            }
            outcome => return outcome,
        }
    }
}

/// Serves every record's delivery report. `flush` would take 100 ms at least.
pub fn settle<C: ProducerContext>(producer: &BaseProducer<C>) -> KafkaResult<()> {
    let deadline = Instant::now() + PATIENCE;
    while producer.in_flight_count() > 0 {
        if Instant::now() > deadline {
            return Err(KafkaError::Flush(RDKafkaErrorCode::OperationTimedOut));
        }
        let before = producer.in_flight_count();
        producer.poll(Duration::ZERO);
        if producer.in_flight_count() >= before {
            thread::sleep(POLL_INTERVAL);
        }
    }
    Ok(())
}
