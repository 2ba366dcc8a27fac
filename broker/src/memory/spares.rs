//! Buffers of large frames, kept for the next ones. The allocator would give each back to the kernel,
//! and faulting its pages in again costs more than filling them.

use std::collections::TryReserveError;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{ALLOWANCE_BYTES, LARGE_FRAME_BYTES};

const MAX_SPARE_BYTES: usize = 12 << 20;

static SPARES: Mutex<Spares> = Mutex::new(Spares { buffers: Vec::new(), unneeded: 0 });

struct Spares {
    /// Empty, the most recently used last.
    buffers: Vec<Vec<u8>>,
    /// The fewest that there have been since the last release.
    unneeded: usize,
}

/// Goes back among the spares when the last slice of it is dropped.
struct Lent(Vec<u8>);

/// An empty buffer with room for `bytes`, and for less than twice as many.
pub fn take_buffer(bytes: usize) -> Result<Vec<u8>, TryReserveError> {
    let (mut buffer, mut capacity) = (Vec::new(), bytes);
    if is_worth_keeping(bytes) {
        if let Some(spare) = SPARES.lock().take(bytes) {
            return Ok(spare);
        }
        // So that it fits the next frame too, which is seldom of the very same size.
        capacity = bytes.next_multiple_of(bytes.next_power_of_two() / 8);
    }
    buffer.try_reserve_exact(capacity).map(|()| buffer)
}

pub fn share_buffer(buffer: Vec<u8>) -> Bytes {
    if is_worth_keeping(buffer.len()) { Bytes::from_owner(Lent(buffer)) } else { buffer.into() }
}

/// Frees the buffers that no frame has needed since the last call.
pub fn release_spares() {
    let unneeded = SPARES.lock().release();
    drop(unneeded); // Outside the lock: freeing calls the kernel.
}

fn is_worth_keeping(bytes: usize) -> bool {
    (2 * ALLOWANCE_BYTES..=LARGE_FRAME_BYTES).contains(&bytes)
}

impl Spares {
    fn take(&mut self, bytes: usize) -> Option<Vec<u8>> {
        let fits = |buffer: &Vec<u8>| (bytes..2 * bytes).contains(&buffer.capacity());
        let buffer = self.buffers.remove(self.buffers.iter().rposition(fits)?);
        self.unneeded = self.unneeded.min(self.buffers.len());
        Some(buffer)
    }

    /// Takes the buffer, if there is room for it.
    fn keep(&mut self, buffer: &mut Vec<u8>) {
        let kept_bytes: usize = self.buffers.iter().map(Vec::capacity).sum();
        if kept_bytes + buffer.capacity() <= MAX_SPARE_BYTES {
            buffer.clear();
            self.buffers.push(std::mem::take(buffer));
        }
    }

    fn release(&mut self) -> Vec<Vec<u8>> {
        let unneeded = self.buffers.drain(..self.unneeded).collect();
        self.unneeded = self.buffers.len();
        unneeded
    }
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        SPARES.lock().keep(&mut self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn spares_are_bounded_come_back_empty_and_go_once_unneeded() {
        let mut spares = Spares { buffers: Vec::new(), unneeded: 0 };
        (0..20).for_each(|_| spares.keep(&mut vec![1; MIB]));
        assert_eq!(spares.buffers.len(), MAX_SPARE_BYTES / MIB);
        assert!(spares.take(MIB + 1).is_none() && spares.take(MIB / 2).is_none());

        assert!(spares.release().is_empty());
        let mut used = spares.take(MIB - 100).unwrap();
        assert!(used.is_empty());
        spares.keep(&mut used);
        assert_eq!([spares.release().len(), spares.release().len()], [11, 1]);
    }
}
