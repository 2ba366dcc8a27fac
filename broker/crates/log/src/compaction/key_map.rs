//! The newest offset of each key, in a table of fixed size.
//!
//! A key is known by 128 bits of SipHash under a random secret. Nobody can craft two keys with one
//! digest, or keys that crowd one stretch of the table.

use std::hash::{BuildHasher, Hasher, RandomState};

use klamm_wire::Offset;

type Digest = [u32; 4];
/// A digest, then 1 more than the distance from the first offset, or 0 while the slot is free.
/// As a plain array it comes zeroed from the kernel, so pages that no key lands in cost nothing.
type Slot = [u32; 5];

/// One slot in this many stays free, which keeps probes short and ends each one.
const FREE_SHARE: usize = 5;
const MIN_SLOTS: usize = FREE_SHARE;

pub struct KeyMap {
    slots: Vec<Slot>,
    keys: usize,
    first: Option<Offset>,
    secret: RandomState,
}

impl KeyMap {
    /// With room for `most_keys`, or for as many as fit in `buffer_bytes`.
    pub fn new(most_keys: u64, buffer_bytes: usize) -> Self {
        let most_keys = usize::try_from(most_keys).unwrap_or(usize::MAX);
        let wanted = most_keys.saturating_add(most_keys.div_ceil(FREE_SHARE - 1));
        let slots = wanted.min(buffer_bytes / size_of::<Slot>()).max(MIN_SLOTS);
        Self { slots: vec![[0; 5]; slots], keys: 0, first: None, secret: RandomState::new() }
    }

    pub fn keys(&self) -> usize {
        self.keys
    }

    /// Takes offsets in rising order. Returns false, and changes nothing, if there is no room for
    /// the key or the offset is 2^32 past the first. The first always fits.
    #[must_use]
    pub fn insert(&mut self, key: &[u8], offset: Offset) -> bool {
        let distance = offset + 1 - *self.first.get_or_insert(offset);
        let Ok(distance @ 1..) = u32::try_from(distance) else { return false };
        let digest @ [a, b, c, d] = self.digest(key);
        let place = self.place_of(digest);
        if self.slots[place][4] == 0 {
            if self.keys >= self.slots.len() - self.slots.len() / FREE_SHARE {
                return false;
            }
            self.keys += 1;
        }
        self.slots[place] = [a, b, c, d, distance];
        true
    }

    pub fn newest(&self, key: &[u8]) -> Option<Offset> {
        let first = self.first?;
        let distance = self.slots[self.place_of(self.digest(key))][4].checked_sub(1)?;
        Some(first + i64::from(distance))
    }

    fn digest(&self, key: &[u8]) -> Digest {
        let mut low = self.secret.build_hasher();
        low.write(key);
        let mut high = low.clone();
        low.write_u8(0);
        high.write_u8(1);
        let (low, high) = (low.finish(), high.finish());
        [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32]
    }

    /// The slot that holds the digest, or the free one where it belongs.
    fn place_of(&self, digest: Digest) -> usize {
        let spread = u64::from(digest[0]) << 32 | u64::from(digest[1]);
        let mut place = ((u128::from(spread) * self.slots.len() as u128) >> 64) as usize;
        loop {
            let [held @ .., distance] = self.slots[place];
            if distance == 0 || held == digest {
                return place;
            }
            place = if place + 1 == self.slots.len() { 0 } else { place + 1 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_map_refuses_new_keys_and_still_takes_known_ones() {
        let mut map = KeyMap::new(u64::MAX, 1000);
        let taken = (0..100u8).take_while(|&key| map.insert(&[key], Offset(key.into()))).count();
        assert_eq!((taken, size_of_val(&map.slots[..])), (40, 1000));
        assert!(map.insert(&[7], Offset(41)));
        let found = [&[6][..], &[7], &[40], &[], &[6, 0]].map(|key| map.newest(key));
        assert_eq!(found, [Some(Offset(6)), Some(Offset(41)), None, None, None]);
    }

    #[test]
    fn a_map_is_no_larger_than_its_keys_need() {
        for keys in 0..50u8 {
            let mut map = KeyMap::new(keys.into(), 1 << 30);
            assert!((0..keys).all(|key| map.insert(&[key], Offset(key.into()))));
            assert!(map.slots.len() <= 5 + usize::from(keys) * 5 / 4);
        }
    }

    #[test]
    fn an_offset_too_far_from_the_first_waits_for_the_next_pass() {
        let (mut map, first) = (KeyMap::new(10, 1000), Offset(1 << 40));
        let furthest = first + i64::from(u32::MAX - 1);
        assert!(map.insert(b"a", first) && map.insert(b"b", furthest));
        assert!(!map.insert(b"a", furthest + 1));
        assert_eq!([map.newest(b"a"), map.newest(b"b")], [Some(first), Some(furthest)]);
    }
}
