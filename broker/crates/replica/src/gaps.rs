//! Has a producer send again a batch that left a gap, because it was refused or lost with a leader.
//!
//! The batch behind the gap gets one retriable error, and clients retry their oldest batch first.
//! The log's own answers would both do harm. From a producer that it does not know, it accepts any
//! sequence, which reorders. To one that it knows, it says OUT_OF_ORDER_SEQUENCE_NUMBER, at which
//! librdkafka starts a new producer epoch, and so duplicates what was stored but not acknowledged.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::ProducerId;
use klamm_wire::batch::BatchHeader;

/// Kafka's default `delivery.timeout.ms`, after which a client retries no more.
const REMEMBERED_FOR: Duration = Duration::from_secs(120);
const MAX_PRODUCERS: usize = 1024;

/// For each producer that was refused for a passing reason: its lowest such sequence, and when.
#[derive(Debug, Default)]
pub(crate) struct Gaps(BTreeMap<ProducerId, (i32, Duration)>);

impl Gaps {
    /// Whether the producer may still have an earlier batch to send. Without `in_doubt`, only a
    /// refusal noted here is a reason to think so.
    pub fn may_overtake(&self, batch: &BatchHeader, in_doubt: bool, now: Duration) -> bool {
        let refused = self.lowest_refused(batch.producer_id, now);
        batch.base_sequence > 0 && refused.map_or(in_doubt, |lowest| lowest != batch.base_sequence)
    }

    pub fn refused(&mut self, batch: &BatchHeader, now: Duration) {
        let producer = batch.producer_id;
        if self.lowest_refused(producer, now).is_none_or(|lowest| batch.base_sequence < lowest) {
            self.0.insert(producer, (batch.base_sequence, now));
        }
        if self.0.len() > MAX_PRODUCERS {
            let oldest = self.0.iter().min_by_key(|(_, (_, at))| *at).map(|(id, _)| *id);
            self.0.retain(|id, _| Some(*id) != oldest);
        }
    }

    pub fn forget(&mut self, producer: ProducerId) {
        self.0.remove(&producer);
    }

    fn lowest_refused(&self, producer: ProducerId, now: Duration) -> Option<i32> {
        let &(sequence, at) = self.0.get(&producer)?;
        (now.saturating_sub(at) < REMEMBERED_FOR).then_some(sequence)
    }
}
