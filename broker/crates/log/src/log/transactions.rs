//! What a reader of committed transactions needs: how far they are decided, and which were aborted.

use klamm_wire::{Offset, ProducerId};

use super::Log;
use crate::error::{LogError, Result};
use crate::transaction_index::{Aborted, TransactionIndex};

impl Log {
    /// Every transaction with a record below this offset has ended, and its marker is committed.
    pub fn last_stable_offset(&self) -> Offset {
        self.history.producers.last_stable_offset(self.high_watermark).max(self.start)
    }

    /// The aborted transactions among the batches from `from` to `until`, by their first offsets.
    /// Those batches must be stable and, like a [`Slice`](super::Slice), in one segment.
    pub fn aborted_between(&mut self, from: Offset, until: Offset) -> Result<Vec<Aborted>> {
        if until <= from.max(self.first_base()) {
            return Ok(Vec::new());
        }
        let number = self.segment_number(until + -1);
        let is_sealed = number < self.sealed.len();
        let (index, hidden_from) = self.transactions_of(number)?;
        let mut aborted: Vec<_> = index.aborted(from, until).collect();
        let may_be_open = is_sealed || hidden_from.is_some();
        let open = if may_be_open { index.left_open(until).collect() } else { Vec::new() };
        if hidden_from.is_some_and(|hidden_from| hidden_from < until || !open.is_empty()) {
            return Err(self.hidden_markers(number));
        }

        self.find_fates(number, open.iter().map(|&(producer, _)| producer).collect())?;
        let fates = self.segment(number).fates();
        aborted.extend(open.into_iter().filter_map(|(producer, first_offset)| {
            let marker = fates.get(&producer).filter(|fate| !fate.commits)?.marker;
            Some(Aborted { producer, first_offset, marker })
        }));
        aborted.sort_unstable_by_key(|aborted| aborted.first_offset);
        Ok(aborted)
    }

    /// Has the segment with that number know how the transactions ended that it left open.
    fn find_fates(&mut self, number: usize, mut unknown: Vec<ProducerId>) -> Result<()> {
        let mut fates = std::mem::take(self.segment(number).fates());
        unknown.retain(|producer| !fates.contains_key(producer));
        let mut later = number + 1..self.segment_count();
        while !unknown.is_empty()
            && let Some(later) = later.next()
        {
            let (index, hidden_from) = self.transactions_of(later)?;
            unknown.retain(|&producer| {
                let fate = index.first_marker(producer);
                let fate = fate.filter(|it| hidden_from.is_none_or(|hidden| it.marker < hidden));
                fate.inspect(|&fate| _ = fates.insert(producer, fate)).is_none()
            });
            if hidden_from.is_some() && !unknown.is_empty() {
                return Err(self.hidden_markers(later));
            }
        }
        *self.segment(number).fates() = fates;
        Ok(())
    }

    /// A segment's transactions, and the offset from which damage hides them.
    fn transactions_of(&mut self, number: usize) -> Result<(&TransactionIndex, Option<Offset>)> {
        let interval_bytes = self.config.index_interval_bytes;
        let segment = self.segment(number);
        let size_bytes = segment.size_bytes();
        let index = segment.index(interval_bytes)?;
        let cut_short = Some(index.end()).filter(|end| end.position < size_bytes);
        let hidden_from = index.transactions.hidden_from.or(cut_short.map(|end| end.offset));
        Ok((&index.transactions, hidden_from))
    }

    fn hidden_markers(&mut self, number: usize) -> LogError {
        LogError::HiddenMarkers(self.segment(number).path())
    }
}
