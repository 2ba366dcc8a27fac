//! A recovered machine, and the requests that wait on it.
//!
//! The machine always agrees with the end of the log: a record is replayed as soon as it is
//! appended. It may thus run ahead of the high watermark, so every response waits for the last
//! append. Within an epoch nothing appended is ever taken back, even if that wait times out.

use std::collections::BTreeMap;

use klamm_wire::Offset;
use klamm_wire::batch::Batch;

use crate::{Cluster, Effects, Now, RecordError, StateMachine, Token};

/// `C` is the way back to a request's client.
pub struct Running<M, C> {
    pub machine: M,
    /// The requests that the machine has not answered yet.
    waiting: BTreeMap<Token, C>,
    next_token: u64,
    /// Where the last append ended.
    written: Offset,
}

/// Responses to send once the high watermark has reached `until`.
pub struct Held<M: StateMachine, C> {
    pub answers: Vec<(C, M::Response)>,
    pub until: Offset,
}

/// A step that was undone, and the requests that fail with it.
pub struct Undone<C, E> {
    pub cause: E,
    pub callers: Vec<C>,
}

impl<M: StateMachine, C> Running<M, C> {
    /// `machine` has replayed the whole log, all of it committed.
    pub fn new(mut machine: M, cluster: &dyn Cluster, now: Now) -> Self {
        machine.activate(cluster, now);
        Self { machine, waiting: BTreeMap::new(), next_token: 0, written: Offset(0) }
    }

    /// The token under which to give the machine this caller's request.
    pub fn admit(&mut self, caller: C) -> Token {
        let token = Token(self.next_token);
        self.next_token += 1;
        self.waiting.insert(token, caller);
        token
    }

    /// `append` writes one batch of the step's records, and returns where it ends.
    pub fn carry_out<E>(
        &mut self,
        Effects { preliminary, records, responses }: Effects<M>,
        now: Now,
        mut append: impl FnMut(&[M::Record]) -> Result<Offset, E>,
    ) -> Result<Held<M, C>, Undone<C, E>> {
        let prepared = preliminary.into_iter().try_for_each(|batch| {
            self.written = append(&batch)?;
            batch.into_iter().for_each(|record| self.machine.replay(record));
            Ok(())
        });
        let append = |()| if records.is_empty() { Ok(self.written) } else { append(&records) };
        match prepared.and_then(append) {
            Ok(written) => self.written = written,
            Err(cause) => {
                let dropped = self.machine.revert(&records, now);
                let tokens = responses.into_iter().map(|(token, _)| token).chain(dropped);
                let callers = tokens.filter_map(|token| self.waiting.remove(&token)).collect();
                return Err(Undone { cause, callers });
            }
        }
        records.into_iter().for_each(|record| self.machine.replay(record));
        let answers = (responses.into_iter())
            .filter_map(|(token, response)| Some((self.waiting.remove(&token)?, response)));
        Ok(Held { answers: answers.collect(), until: self.written })
    }

    pub fn into_waiting(self) -> Vec<C> {
        self.waiting.into_values().collect()
    }
}

/// One batch, so that the log gets all of the records or none. `None` if it exceeds `max_bytes`.
pub fn build_batch<M: StateMachine>(
    records: &[M::Record],
    timestamp_ms: i64,
    max_bytes: usize,
) -> Result<Option<Batch>, RecordError> {
    let mut batch = M::begin_batch(records, timestamp_ms);
    for record in records {
        let encoded = M::encode(record)?;
        batch.push(Some(&encoded.key), encoded.value.as_deref());
        if batch.size_bytes() > max_bytes && !M::ignores_size_limit(record) {
            return Ok(None);
        }
    }
    Ok(Some(batch.finish()))
}
