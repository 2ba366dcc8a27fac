//! Transactions whose markers may not be committed yet. A new leader could lack such a marker, and
//! its transaction end the other way, so its records are not stable.

use std::collections::VecDeque;

use bytes::{Buf, BufMut};
use klamm_wire::Offset;

use crate::envelope;

/// Beyond this many, the newest transactions become stable together: later than they might.
const MAX_SPANS: usize = 4096;

/// From a first record to a marker. Both rise, since a span within another holds nothing back.
#[derive(Default)]
pub struct Ending(VecDeque<(Offset, Offset)>);

impl Ending {
    pub fn push(&mut self, mut first: Offset, marker: Offset) {
        while self.0.pop_back_if(|(earlier, _)| *earlier >= first).is_some() {}
        if self.0.len() >= MAX_SPANS
            && let Some((earlier, _)) = self.0.pop_back()
        {
            first = earlier;
        }
        self.0.push_back((first, marker));
    }

    /// The first record of the transactions whose markers are not below `high_watermark`.
    pub fn first_offset(&self, high_watermark: Offset) -> Option<Offset> {
        let committed = self.0.partition_point(|&(_, marker)| marker < high_watermark);
        self.0.get(committed).map(|&(first, _)| first)
    }

    pub fn forget_below(&mut self, high_watermark: Offset) {
        while self.0.pop_front_if(|(_, marker)| *marker < high_watermark).is_some() {}
    }

    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        envelope::put_list(out, self.0.iter(), |out, (first, marker)| {
            out.put_i64(first.0);
            out.put_i64(marker.0);
        });
    }

    pub fn get(body: &mut &[u8]) -> Option<Self> {
        let span = |body: &mut &[u8]| {
            Some((Offset(body.try_get_i64().ok()?), Offset(body.try_get_i64().ok()?)))
        };
        envelope::get_list(body, span).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_the_bound_nothing_is_stable_early_and_everything_in_the_end() {
        let (mut ending, count) = (Ending::default(), 2 * MAX_SPANS as i64);
        (0..count).for_each(|number| ending.push(Offset(2 * number), Offset(2 * number + 1)));
        assert_eq!(ending.0.len(), MAX_SPANS);
        for number in 0..count {
            let first = ending.first_offset(Offset(2 * number + 1)).unwrap();
            assert_eq!(first.0, 2 * number.min(MAX_SPANS as i64 - 1));
        }
        assert_eq!(ending.first_offset(Offset(2 * count)), None);
    }
}
