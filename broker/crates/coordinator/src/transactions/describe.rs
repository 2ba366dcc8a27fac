//! DescribeTransactions and ListTransactions. They wait for no commit.

use std::collections::BTreeSet;

use klamm_wire::messages::describe_transactions::{TopicData, TransactionState as Described};
use klamm_wire::messages::list_transactions::{
    ListTransactionsRequest, TransactionState as Listed,
};
use klamm_wire::{ErrorCode, ProducerId};
use regex::bytes::Regex;

use super::{State, Transaction, TransactionCoordinator};
use crate::pattern;

/// States that Kafka's clients may ask for, and that no transactional id is ever in.
const PASSING_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

/// What a ListTransactions asks for.
pub struct Filter {
    /// Indexed by state.
    states: [bool; State::ALL.len()],
    producers: BTreeSet<ProducerId>,
    started_before_ms: Option<i64>,
    pattern: Option<Regex>,
    pub unknown_states: Vec<String>,
}

impl Filter {
    pub fn new(request: &ListTransactionsRequest, now_ms: i64) -> Result<Self, ErrorCode> {
        let asked: BTreeSet<_> = request.state_filters.iter().map(String::as_str).collect();
        let known = State::ALL.map(State::name);
        let unknown = asked.iter().filter(|it| !known.contains(it) && !PASSING_STATES.contains(it));
        let pattern = request.transactional_id_pattern.as_deref().filter(|text| !text.is_empty());
        let duration_ms = request.duration_filter;
        Ok(Self {
            states: known.map(|name| asked.is_empty() || asked.contains(name)),
            producers: request.producer_id_filters.iter().copied().collect(),
            started_before_ms: (duration_ms >= 0).then(|| now_ms.saturating_sub(duration_ms)),
            pattern: pattern.map(pattern::compile).transpose().map_err(|error| error.code)?,
            unknown_states: unknown.map(|&name| name.to_owned()).collect(),
        })
    }

    fn allows(&self, id: &str, transaction: &Transaction) -> bool {
        self.states[transaction.state.number()]
            && (self.producers.is_empty() || self.producers.contains(&transaction.producer.id))
            && self.started_before_ms.is_none_or(|limit| transaction.started_ms < limit)
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(id.as_bytes()))
    }
}

impl TransactionCoordinator {
    /// Of a decided transaction, it shows the partitions that still lack their marker.
    pub fn describe(&self, id: &str) -> Result<Described, ErrorCode> {
        let transaction = self.stored.get(id).ok_or(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND)?;
        let partitions = self.endings.get(id).map_or(&transaction.partitions, |it| &it.unmarked);
        let topics =
            partitions.by_topic().map(|(topic, partitions)| TopicData { topic, partitions });
        Ok(Described {
            error_code: ErrorCode::NONE,
            transactional_id: id.to_owned(),
            transaction_state: transaction.state.name().to_owned(),
            transaction_timeout_ms: transaction.timeout_ms,
            transaction_start_time_ms: transaction.started_ms,
            producer_id: transaction.producer.id,
            producer_epoch: transaction.producer.epoch,
            topics: topics.collect(),
        })
    }

    pub fn list(&self, filter: &Filter) -> Vec<Listed> {
        let allowed = self.stored.iter().filter(|(id, transaction)| filter.allows(id, transaction));
        let listed = allowed.map(|(id, transaction)| Listed {
            transactional_id: id.to_string(),
            producer_id: transaction.producer.id,
            transaction_state: transaction.state.name().to_owned(),
        });
        listed.collect()
    }
}
