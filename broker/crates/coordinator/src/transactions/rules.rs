//! What each request makes of a transactional id. Nothing here waits or changes anything.

use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId};

use super::{Outcome, Partitions, Producer, Protocol, Request, Response, State, Transaction};

/// The highest epoch that a producer is given. The one above is kept for the markers that fence it.
const LAST_EPOCH: ProducerEpoch = ProducerEpoch(i16::MAX - 1);

pub(super) enum Decision {
    Answer(Response),
    /// Store this, and grant the request.
    Store(Transaction),
    /// Store this, and decide again.
    AfterStoring(Transaction),
    /// Decide again once the markers are written.
    Hold,
}

pub(super) struct Rules<'a> {
    pub now_ms: i64,
    pub new_id: &'a mut dyn FnMut() -> Option<ProducerId>,
}

impl Rules<'_> {
    pub fn decide(&mut self, current: Option<&Transaction>, request: &Request) -> Decision {
        let decision = match (current, request) {
            (None, &Request::Init { timeout_ms, .. }) => self.register(timeout_ms),
            (None, _) => Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING),
            // Held, a late write could be verified against the next transaction.
            (Some(current), Request::Verify { producer, partitions }) => {
                verify(current, *producer, partitions).map(Decision::Answer)
            }
            (Some(Transaction { state: State::Prepare(_), .. }), _) => Ok(Decision::Hold),
            (Some(current), &Request::Init { timeout_ms, producer }) => {
                self.init(current, timeout_ms, producer)
            }
            (Some(current), Request::Add { producer, partitions, protocol }) => {
                self.add(current, *producer, partitions, *protocol)
            }
            (Some(current), &Request::End { producer, outcome, protocol }) => {
                self.end(current, producer, outcome, protocol)
            }
        };
        decision.unwrap_or_else(|code| Decision::Answer(Response::Refused(code)))
    }

    /// Aborts the open transaction under an epoch that its producer does not have.
    pub fn fence(&mut self, current: &Transaction) -> Result<Transaction, ErrorCode> {
        self.prepare(current, Outcome::Abort, Protocol::V2)
    }

    pub fn complete(&self, prepared: &Transaction, outcome: Outcome) -> Transaction {
        Transaction {
            producer: prepared.granted(),
            next_id: None,
            state: State::Complete(outcome),
            partitions: Partitions::default(),
            updated_ms: self.now_ms,
            ..*prepared
        }
    }

    fn register(&mut self, timeout_ms: i32) -> Result<Decision, ErrorCode> {
        let producer = first_epoch(self.allocate()?);
        Ok(Decision::Store(self.empty(producer, None, timeout_ms)))
    }

    fn init(
        &mut self,
        current: &Transaction,
        timeout_ms: i32,
        caller: Option<Producer>,
    ) -> Result<Decision, ErrorCode> {
        let producer = if caller.is_some() && caller == current.previous {
            current.producer
        } else if caller.is_some_and(|caller| caller != current.producer) {
            return Err(ErrorCode::PRODUCER_FENCED);
        } else if current.state == State::Ongoing {
            return self.fence(current).map(Decision::AfterStoring);
        } else if current.producer.epoch >= LAST_EPOCH {
            first_epoch(self.allocate()?)
        } else {
            next_epoch(current.producer)
        };
        Ok(Decision::Store(self.empty(producer, caller, timeout_ms)))
    }

    fn add(
        &self,
        current: &Transaction,
        caller: Producer,
        partitions: &Partitions,
        protocol: Protocol,
    ) -> Result<Decision, ErrorCode> {
        check_caller(current, caller)?;
        let is_open = current.state == State::Ongoing;
        if is_open && partitions.without(&current.partitions).is_empty() {
            return Ok(match protocol {
                // As with a retried end: it may belong to a later transaction, whose records would
                // join this one's while its markers are on their way.
                Protocol::Original => Decision::Store(current.clone()),
                Protocol::V2 => Decision::Answer(Response::Granted(caller)),
            });
        }
        Ok(Decision::Store(Transaction {
            previous: None,
            state: State::Ongoing,
            protocol,
            partitions: current.partitions.iter().chain(partitions.iter()).collect(),
            started_ms: if is_open { current.started_ms } else { self.now_ms },
            updated_ms: self.now_ms,
            ..*current
        }))
    }

    fn end(
        &mut self,
        current: &Transaction,
        caller: Producer,
        outcome: Outcome,
        protocol: Protocol,
    ) -> Result<Decision, ErrorCode> {
        let ended_as = match protocol {
            Protocol::Original => Some(current.producer),
            Protocol::V2 => current.previous,
        };
        if let State::Complete(earlier) = current.state
            && ended_as == Some(caller)
        {
            let retried = match protocol {
                // It may be the end of a later transaction, which only this coordinator's successor
                // knows. A deposed coordinator cannot commit the record, and so grants nothing.
                Protocol::Original => Decision::Store(current.clone()),
                Protocol::V2 => Decision::Answer(Response::Granted(current.producer)),
            };
            let refusal = match (protocol, outcome) {
                // A timeout has overtaken it. Kafka Streams recovers from this code alone.
                (Protocol::V2, Outcome::Commit) => ErrorCode::PRODUCER_FENCED,
                _ => ErrorCode::INVALID_TXN_STATE,
            };
            return (earlier == outcome).then_some(retried).ok_or(refusal);
        }
        check_caller(current, caller)?;
        // Under v2 a producer cannot know whether a failed write has begun a transaction.
        if current.state == State::Ongoing || (outcome, protocol) == (Outcome::Abort, Protocol::V2)
        {
            return self.prepare(current, outcome, protocol).map(Decision::Store);
        }
        Err(ErrorCode::INVALID_TXN_STATE)
    }

    /// Without partitions there are no markers to wait for, and the result is complete.
    fn prepare(
        &mut self,
        current: &Transaction,
        outcome: Outcome,
        protocol: Protocol,
    ) -> Result<Transaction, ErrorCode> {
        let mut prepared = Transaction {
            state: State::Prepare(outcome),
            protocol,
            updated_ms: self.now_ms,
            ..current.clone()
        };
        if current.state != State::Ongoing {
            prepared.started_ms = self.now_ms;
        }
        if protocol == Protocol::V2 {
            prepared.producer = next_epoch(current.producer);
            prepared.previous = Some(current.producer);
            let is_exhausted = current.producer.epoch >= LAST_EPOCH;
            prepared.next_id = is_exhausted.then(|| self.allocate()).transpose()?;
        }
        Ok(if prepared.partitions.is_empty() {
            self.complete(&prepared, outcome)
        } else {
            prepared
        })
    }

    fn empty(
        &self,
        producer: Producer,
        previous: Option<Producer>,
        timeout_ms: i32,
    ) -> Transaction {
        Transaction {
            producer,
            previous,
            next_id: None,
            timeout_ms,
            state: State::Empty,
            protocol: Protocol::Original,
            partitions: Partitions::default(),
            started_ms: -1,
            updated_ms: self.now_ms,
        }
    }

    fn allocate(&mut self) -> Result<ProducerId, ErrorCode> {
        (self.new_id)().ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)
    }
}

impl Transaction {
    /// The id and epoch for the producer's next transaction.
    pub(super) fn granted(&self) -> Producer {
        self.next_id.map_or(self.producer, first_epoch)
    }
}

fn verify(
    current: &Transaction,
    caller: Producer,
    partitions: &Partitions,
) -> Result<Response, ErrorCode> {
    check_caller(current, caller)?;
    if let State::Prepare(_) = current.state {
        return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
    }
    let absent = partitions.without(&current.partitions);
    Ok(if absent.is_empty() { Response::Granted(caller) } else { Response::Absent(absent) })
}

fn check_caller(current: &Transaction, caller: Producer) -> Result<(), ErrorCode> {
    if caller.id != current.producer.id {
        Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
    } else if caller.epoch != current.producer.epoch {
        Err(ErrorCode::PRODUCER_FENCED)
    } else {
        Ok(())
    }
}

fn first_epoch(id: ProducerId) -> Producer {
    Producer { id, epoch: ProducerEpoch(0) }
}

fn next_epoch(Producer { id, epoch }: Producer) -> Producer {
    Producer { id, epoch: ProducerEpoch(epoch.0.saturating_add(1)) }
}
