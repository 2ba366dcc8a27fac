//! The batches that the generator sends.

use std::time::{SystemTime, UNIX_EPOCH};

use klamm_wire::batch::{Batch, BatchBuilder, Compression};

pub const RECORD_BYTES: usize = 1024;
/// What a record's framing takes at most.
const FRAMING_BYTES: usize = 16;
/// Values are made of this many words, so that they compress about as logs and JSON do.
const WORDS: usize = 200;

#[derive(Clone, Copy)]
pub struct Shape {
    pub record_bytes: usize,
    /// Before compression. A batch has at least one record.
    pub batch_bytes: usize,
    pub codec: Compression,
}

impl Shape {
    /// The Java producer's default `batch.size`.
    pub const USUAL: Self =
        Self { record_bytes: RECORD_BYTES, batch_bytes: 16 << 10, codec: Compression::None };
    pub const LARGE: Self = Self { batch_bytes: 1 << 20, ..Self::USUAL };
    pub const SINGLE: Self = Self { record_bytes: 100, batch_bytes: 0, ..Self::USUAL };

    pub fn batch(self) -> Batch {
        self.keyed_batch(|| None)
    }

    pub fn keyed_batch(self, mut next_key: impl FnMut() -> Option<String>) -> Batch {
        let mut random = fastrand::Rng::with_seed(0);
        let mut word = || (0..random.usize(3..12)).map(|_| random.alphanumeric() as u8).collect();
        let words: Vec<Vec<u8>> = (0..WORDS).map(|_| word()).collect();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut builder = BatchBuilder::new(now.as_millis() as i64).compression(self.codec);
        loop {
            let text = std::iter::repeat_with(|| &words[random.usize(..WORDS)]).flatten();
            let value: Vec<_> = text.copied().take(self.record_bytes).collect();
            builder.push(next_key().as_ref().map(String::as_bytes), Some(&value));
            if builder.size_bytes() + self.record_bytes + FRAMING_BYTES > self.batch_bytes {
                return builder.finish();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_as_full_as_its_shape_allows() {
        let headers = [Shape::SINGLE, Shape::USUAL, Shape::LARGE].map(|it| it.batch().header);
        assert_eq!(headers.map(|header| header.record_count), [1, 15, 1014]);
        assert!(headers[2].size_bytes() <= 1 << 20);
    }
}
