//! A producer with a transactional id, for the scenarios about transactions.

use anyhow::ensure;
use klamm_wire::batch::Batch;
use klamm_wire::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use klamm_wire::messages::add_partitions_to_txn::*;
use klamm_wire::messages::describe_transactions::DescribeTransactionsRequest;
use klamm_wire::messages::end_txn::EndTxnRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::messages::txn_offset_commit::*;
use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId};

use crate::scenarios::prelude::*;

pub const COMMIT: bool = true;
pub const ABORT: bool = false;

/// No transaction times out, however slow the machine.
const PATIENCE_MS: i32 = 600_000;
/// An id that neither side gives out.
pub const STRANGER: ProducerId = ProducerId(i64::MAX - 1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Original,
    V2,
}

impl Protocol {
    /// The newest versions of AddPartitionsToTxn and EndTxn that mean this protocol.
    fn versions(self) -> (i16, i16) {
        match self {
            Self::Original => (3, 4),
            Self::V2 => (5, 5),
        }
    }
}

#[derive(Clone)]
pub struct Producer {
    pub name: String,
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
    pub timeout_ms: i32,
    /// For the requests that only prepare a case.
    pub protocol: Protocol,
}

pub fn describe(names: &[&str]) -> DescribeTransactionsRequest {
    DescribeTransactionsRequest { transactional_ids: strings(names) }
}

impl Producer {
    /// One that the coordinator has not heard of.
    pub fn new(probe: &Probe, name: &str, protocol: Protocol) -> Self {
        let (name, id, epoch) = (probe.name(name), ProducerId::NONE, ProducerEpoch::NONE);
        Self { name, id, epoch, timeout_ms: PATIENCE_MS, protocol }
    }

    /// In epoch 1, so that there is an earlier one.
    pub fn started(probe: &mut Probe, name: &str, protocol: Protocol) -> Result<Self> {
        let mut producer = Self::new(probe, name, protocol);
        producer.restart(probe)?;
        producer.restart(probe)?;
        Ok(producer)
    }

    pub fn restart(&mut self, probe: &mut Probe) -> Result<()> {
        let response = probe.until("an epoch", &self.take_over(), |it| it.error_code.is_ok())?;
        self.learn(probe, response.producer_id, response.producer_epoch);
        Ok(())
    }

    /// Compares the answer to `request`, once no transaction's end is in its way.
    pub fn check_init(&mut self, probe: &mut Probe, case: &str, request: &InitProducerIdRequest) {
        let response = probe.check_when(case, request, |response| {
            response.error_code != ErrorCode::CONCURRENT_TRANSACTIONS
        });
        self.learn(probe, response.producer_id, response.producer_epoch);
    }

    pub fn check_end(&mut self, probe: &mut Probe, case: &str, committed: bool) -> Result<()> {
        let response = probe.check(case, &self.end(committed));
        self.learn(probe, response.producer_id, response.producer_epoch);
        self.await_markers(probe)
    }

    fn learn(&mut self, probe: &mut Probe, id: ProducerId, epoch: ProducerEpoch) {
        if id.known().is_some() {
            probe.alias(&id.0, &self.name.replace(&probe.name(""), ""));
            (self.id, self.epoch) = (id, epoch);
        }
    }

    pub fn shifted(&self, epochs: i16) -> Self {
        Self { epoch: ProducerEpoch(self.epoch.0 + epochs), ..self.clone() }
    }

    /// Each way of not being this producer.
    pub fn impostors(&self) -> [(&'static str, Self); 7] {
        let this = || self.clone();
        [
            ("an earlier epoch", self.shifted(-1)),
            ("a later epoch", self.shifted(1)),
            ("no epoch", Self { epoch: ProducerEpoch::NONE, ..this() }),
            ("another producer id", Self { id: STRANGER, ..this() }),
            ("no producer id", Self { id: ProducerId::NONE, ..this() }),
            ("an unknown transactional id", Self { name: format!("{}-not", self.name), ..this() }),
            ("an empty transactional id", Self { name: String::new(), ..this() }),
        ]
    }

    pub fn take_over(&self) -> InitProducerIdRequest {
        let transactional_id = Some(self.name.clone());
        InitProducerIdRequest {
            transactional_id,
            transaction_timeout_ms: self.timeout_ms,
            ..default()
        }
    }

    pub fn renew(&self) -> InitProducerIdRequest {
        let (producer_id, producer_epoch) = (self.id, self.epoch);
        InitProducerIdRequest { producer_id, producer_epoch, ..self.take_over() }
    }

    pub fn add(&self, rows: &[(&Topic, i32, ())]) -> AddPartitionsToTxnRequest {
        let topics = by_topic(
            rows,
            |index, ()| index,
            |topic, partitions| AddPartitionsToTxnTopic { name: topic.name, partitions },
        );
        let transaction = AddPartitionsToTxnTransaction {
            transactional_id: self.name.clone(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            verify_only: false,
            topics: topics.clone(),
        };
        AddPartitionsToTxnRequest {
            transactions: vec![transaction],
            v3_and_below_transactional_id: self.name.clone(),
            v3_and_below_producer_id: self.id,
            v3_and_below_producer_epoch: self.epoch,
            v3_and_below_topics: topics,
        }
    }

    pub fn add_offsets(&self, group: &str) -> AddOffsetsToTxnRequest {
        AddOffsetsToTxnRequest {
            transactional_id: self.name.clone(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            group_id: group.into(),
        }
    }

    /// For no member of the group.
    pub fn commit(&self, group: &str, rows: &[(&Topic, i32, i64)]) -> TxnOffsetCommitRequest {
        let topics = by_topic(
            rows,
            |partition_index, offset| TxnOffsetCommitRequestPartition {
                partition_index,
                committed_offset: Offset(offset),
                committed_metadata: Some(String::new()),
                ..default()
            },
            |Topic { name, id }, partitions| TxnOffsetCommitRequestTopic {
                name,
                topic_id: id,
                partitions,
            },
        );
        TxnOffsetCommitRequest {
            transactional_id: self.name.clone(),
            group_id: group.into(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            topics,
            ..default()
        }
    }

    pub fn batch(&self, sequence: i32) -> Batch {
        batches::transactional(batches::sequenced(self.id.0, self.epoch.0, sequence, 1))
    }

    /// A record for each row, with the row's sequence.
    pub fn write(&self, rows: &[(&Topic, i32, i32)]) -> ProduceRequest {
        let rows = rows.iter().map(|&(topic, index, at)| (topic, index, self.batch(at).to_bytes()));
        let transactional_id = Some(self.name.clone());
        ProduceRequest { transactional_id, ..produce(&rows.collect::<Vec<_>>()) }
    }

    pub fn end(&self, committed: bool) -> EndTxnRequest {
        EndTxnRequest {
            transactional_id: self.name.clone(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            committed,
        }
    }

    /// Has a partition in the transaction.
    pub fn begin(&self, probe: &mut Probe, topic: &Topic, index: i32) -> Result<()> {
        let request = self.add(&[(topic, index, ())]);
        let response = probe.call_at(self.protocol.versions().0, &request)?;
        let of_brokers = response.results_by_transaction.iter().flat_map(|it| &it.topic_results);
        let mut topics = of_brokers.chain(&response.results_by_topic_v3_and_below);
        let is_added = topics.any(|it| it.results_by_partition[0].partition_error_code.is_ok());
        ensure!(is_added, "cannot add a partition: {response:?}");
        Ok(())
    }

    /// Has a record in the transaction, in partition 0.
    pub fn append(&self, probe: &mut Probe, topic: &Topic, sequence: i32) -> Result<()> {
        const LAST_ORIGINAL_PRODUCE: i16 = 11;
        let request = self.write(&[(topic, 0, sequence)]);
        let response = match self.protocol {
            Protocol::Original => {
                self.begin(probe, topic, 0)?;
                probe.call_at(LAST_ORIGINAL_PRODUCE, &request)?
            }
            Protocol::V2 => probe.call(&request)?,
        };
        let code = response.responses[0].partition_responses[0].error_code;
        ensure!(code.is_ok(), "cannot append in a transaction: {code}");
        Ok(())
    }

    /// Ends the transaction, markers and all.
    pub fn finish(&mut self, probe: &mut Probe, committed: bool) -> Result<()> {
        let response = probe.call_at(self.protocol.versions().1, &self.end(committed))?;
        ensure!(response.error_code.is_ok(), "cannot end a transaction: {response:?}");
        self.learn(probe, response.producer_id, response.producer_epoch);
        self.await_markers(probe)
    }

    pub fn await_markers(&self, probe: &mut Probe) -> Result<()> {
        let described = probe.until("the markers", &describe(&[&self.name]), |response| {
            !response.transaction_states[0].transaction_state.starts_with("Prepare")
        });
        described.map(drop)
    }

    /// Compares what the coordinator has stored after `case`.
    pub fn show(&self, probe: &mut Probe, case: &str) -> Result<()> {
        self.await_markers(probe)?;
        probe.check(&format!("after {case}"), &describe(&[&self.name]));
        Ok(())
    }
}
