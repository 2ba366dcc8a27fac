//! Consumers of what transactions have committed: a partition's records, and a group's offsets.

use std::collections::BTreeSet;

use klamm_metadata::{Image, OFFSETS_TOPIC};
use klamm_wire::{Offset, PartitionId, batch};

use super::TIMEOUT;
use crate::broker::{PIPELINE, home_of};
use crate::checks::Part;
use crate::env::{Call, Env};
use crate::message::{Address, CallId, Message, Stable};

/// Reads one partition with `read_committed`, from any of its replicas.
pub struct Reader {
    call: Call,
    position: Offset,
    /// Whether its latest fetch found nothing more.
    pub is_at_end: bool,
}

impl Reader {
    pub fn new() -> Self {
        Self { call: Call::default(), position: Offset(0), is_at_end: false }
    }

    /// Forgets the end that it has seen, or is about to be told of.
    pub fn look_again(&mut self) {
        (self.call, self.is_at_end) = (Call::default(), false);
    }

    pub fn tick(&mut self, partition: PartitionId, image: &Image, env: &mut Env) {
        self.call.take_timeout(env.now);
        let replica = image.partition(partition).and_then(|it| env.rng.choice(&it.replicas));
        if let Some(&replica) = replica.filter(|_| self.call.is_idle() && env.rng.bool()) {
            let message = Message::FetchStable(partition, self.position);
            self.call = env.call(Address::Clients, Address::Broker(replica), message, TIMEOUT);
        }
    }

    /// Like Kafka's clients, it skips a producer from an aborted transaction's first offset to its
    /// abort marker.
    pub fn answered(&mut self, call: CallId, answer: Option<&Stable>, env: &mut Env) {
        let (true, Some(Stable { records, aborted })) = (self.call.take_answer(call), answer)
        else {
            return;
        };
        self.is_at_end = records.is_empty();
        let (mut aborted, mut skipped) = (aborted.iter().peekable(), BTreeSet::new());
        for batch in batch::split(records.clone()).map(|it| it.expect("batches are whole")) {
            let header = batch.header;
            while let Some(begun) = aborted.next_if(|it| it.first_offset <= header.last_offset()) {
                skipped.insert(begun.producer);
            }
            match batch.marker() {
                Some(marker) if marker.commits => {}
                Some(marker) => _ = skipped.remove(&marker.producer),
                None if !header.is_transactional() => {}
                None if skipped.contains(&header.producer_id) => {
                    env.tally.add("aborted batches skipped", 1);
                }
                None => {
                    let part = Part::stamped(header.max_timestamp);
                    assert!(env.checks.ledger.read(part), "a reader was given {part:?} twice");
                }
            }
            self.position = header.next_offset();
        }
    }
}

/// Fetches the stable offsets of the group for which transactions commit.
#[derive(Default)]
pub struct OffsetReader {
    call: Call,
    pub has_read: bool,
}

impl OffsetReader {
    pub fn tick(&mut self, image: &Image, env: &mut Env) {
        self.call.take_timeout(env.now);
        if self.call.is_idle()
            && env.one_in(10)
            && let Some(home) = home_of(PIPELINE, OFFSETS_TOPIC, image)
            && let Some(coordinator) = image.partition(home).and_then(|it| it.leader)
        {
            let to = Address::Broker(coordinator);
            self.call = env.call(Address::Clients, to, Message::FetchStableOffsets, TIMEOUT);
        }
    }

    pub fn answered(&mut self, call: CallId, answer: Option<Vec<Offset>>, env: &mut Env) {
        let (true, Some(offsets)) = (self.call.take_answer(call), answer) else { return };
        self.has_read = true;
        for offset in offsets {
            let is_new = env.checks.ledger.read(Part::stamped(offset.0));
            env.tally.add("offsets committed in transactions", is_new.into());
        }
    }
}
