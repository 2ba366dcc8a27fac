//! A transactional producer that notes in the history what it does, and what it is told.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};

use super::{Shared, TOPIC};
use crate::checker::transactions::{Outcome, Transaction, Write};
use crate::transactional::{config, persist, settle};

pub struct Writer {
    producer: BaseProducer<Deliveries>,
    shared: Arc<Shared>,
    id: String,
    /// The index of its latest transaction in the history.
    current: usize,
}

impl Writer {
    /// Takes the id from whoever has it.
    pub fn start(shared: &Arc<Shared>, id: &str, timeout: Duration) -> KafkaResult<Self> {
        let producer: BaseProducer<_> = config(&shared.bootstrap, id, timeout)
            .create_with_context(Deliveries(shared.clone()))?;
        persist(|limit| producer.init_transactions(limit))?;
        Ok(Self { producer, shared: shared.clone(), id: id.into(), current: 0 })
    }

    pub fn begin(&mut self) -> KafkaResult<()> {
        self.producer.begin_transaction()?;
        let transactions = &mut self.shared.history.lock().transactions;
        self.current = transactions.len();
        transactions.push(Transaction { transactional_id: self.id.clone(), ..Default::default() });
        Ok(())
    }

    /// Sends a record to each of `partitions`, and waits for the answers.
    pub fn write(&self, partitions: &[i32]) -> KafkaResult<()> {
        let sent = partitions.iter().try_for_each(|&partition| {
            let position = self.note(|it| it.sent);
            let write = Box::new(Write { transaction: self.current, position });
            let value = format!("{} {position}", self.current);
            let record = BaseRecord::<(), _, _>::with_opaque_to(TOPIC, write).payload(&value);
            self.producer.send(record.partition(partition)).map_err(|(error, _)| error)?;
            self.note(|it| it.sent += 1);
            Ok(())
        });
        settle(&self.producer).and(sent)
    }

    pub fn commit(&self) -> KafkaResult<()> {
        self.note(|it| it.outcome = Outcome::InDoubt);
        persist(|limit| self.producer.commit_transaction(limit))?;
        self.note(|it| it.outcome = Outcome::Committed);
        Ok(())
    }

    /// A commit in doubt stays so: librdkafka may abort by taking a new epoch, which undoes none.
    pub fn abort(&self) -> KafkaResult<()> {
        persist(|limit| self.producer.abort_transaction(limit))?;
        if self.note(|it| it.outcome) == Outcome::Unfinished {
            self.note(|it| it.outcome = Outcome::Aborted);
        }
        Ok(())
    }

    pub fn abandon(self) {
        self.note(|it| it.outcome = Outcome::Abandoned);
    }

    /// Nothing tells the producer itself.
    pub fn note_fenced(&self) {
        self.note(|it| it.fenced_after = Some(it.sent));
    }

    fn note<T>(&self, change: impl FnOnce(&mut Transaction) -> T) -> T {
        change(&mut self.shared.history.lock().transactions[self.current])
    }
}

struct Deliveries(Arc<Shared>);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = Box<Write>;

    fn delivery(&self, result: &DeliveryResult<'_>, write: Box<Write>) {
        match result {
            Ok(_) => self.0.history.lock().acknowledged.push(*write),
            Err((error, _)) => self.0.log.note(&format!("{write:?}: {error}")),
        }
    }
}
