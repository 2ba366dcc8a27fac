//! Incremental fetch sessions (KIP-227). The broker remembers what a fetcher wants and what it has
//! been told, so requests and responses name only the partitions that have changed.

use std::collections::HashMap;
use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::fetch::FetchRequest;
use parking_lot::Mutex;

use super::wanted::Wanted;

pub(super) const NO_SESSION: i32 = 0;
/// The epochs of a request that names all of its partitions, and so ends any session it had.
const OPEN: i32 = 0;
const CLOSE: i32 = -1;
/// Above the longest wait of a fetch.
const MAX_IDLE: Duration = Duration::from_mins(2);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub struct FetchSessions(Mutex<Cache>);

struct Cache {
    slots: HashMap<i32, Slot>,
    max_slots: usize,
    bytes: usize,
    max_bytes: usize,
    swept_at: Duration,
    ended: Vec<Slot>,
}

struct Slot {
    /// A follower's fetcher.
    owner: Option<String>,
    next_epoch: i32,
    /// `None` while a request has it.
    wanted: Option<Wanted>,
    bytes: usize,
    used_at: Duration,
}

impl FetchSessions {
    pub fn new(max_slots: usize, max_bytes: usize) -> Self {
        let (slots, swept_at) = (HashMap::new(), Duration::ZERO);
        Self(Mutex::new(Cache {
            slots,
            max_slots,
            bytes: 0,
            max_bytes,
            swept_at,
            ended: Vec::new(),
        }))
    }

    /// Drops the sessions that `change` ends outside the lock, since that locks their partitions.
    fn change<T>(&self, change: impl FnOnce(&mut Cache) -> T) -> T {
        let mut cache = self.0.lock();
        let (outcome, _ended) = (change(&mut cache), std::mem::take(&mut cache.ended));
        drop(cache);
        outcome
    }

    pub fn count(&self) -> usize {
        self.0.lock().slots.len()
    }

    /// Takes the partitions out of a request, and returns all that it reads, with its session's id.
    /// A session may grow to `max_partitions`, as a whole request may. An `owner` has one session:
    /// a fetcher that gives up a request never learns the id to close.
    pub(super) fn begin(
        &self,
        request: &mut FetchRequest,
        (by_id, owner): (bool, Option<&str>),
        max_partitions: usize,
        now: Duration,
    ) -> Result<(Wanted, Option<i32>), ErrorCode> {
        let (id, epoch) = (request.session_id, request.session_epoch);
        let topics = std::mem::take(&mut request.topics);
        let forgotten = std::mem::take(&mut request.forgotten_topics_data);
        if matches!(epoch, OPEN | CLOSE) {
            if id != NO_SESSION {
                self.change(|cache| cache.remove(id));
            }
            let wanted = Wanted::new(topics, by_id);
            let bytes = (epoch == OPEN).then(|| wanted.memory_bytes());
            return Ok((
                wanted,
                bytes.and_then(|bytes| self.change(|cache| cache.open(owner, bytes, now))),
            ));
        }

        let mut wanted = self.0.lock().lend(id, epoch, by_id, now)?;
        wanted.update(topics, forgotten);
        let (partitions, bytes) = (wanted.len(), wanted.memory_bytes());
        if (1..=max_partitions).contains(&partitions) && self.0.lock().resize(id, bytes) {
            return Ok((wanted, Some(id)));
        }
        self.change(|cache| cache.remove(id));
        match partitions {
            0 => Ok((wanted, None)),
            _ => Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND),
        }
    }

    /// Call it before the response leaves, since the next request may follow at once.
    pub(super) fn end(&self, id: i32, wanted: Wanted) {
        if let Some(slot) = self.0.lock().slots.get_mut(&id) {
            slot.wanted = Some(wanted);
        }
    }
}

impl Cache {
    /// Sessions in use are never evicted, or more fetchers than slots would evict each other in turn.
    fn open(&mut self, owner: Option<&str>, bytes: usize, now: Duration) -> Option<i32> {
        if owner.is_some() {
            self.remove_all(|slot| slot.owner.as_deref() == owner);
        }
        if now >= self.swept_at + SWEEP_INTERVAL {
            self.remove_all(|slot| now > slot.used_at + MAX_IDLE);
            self.swept_at = now;
        }
        if self.slots.len() >= self.max_slots || self.bytes + bytes > self.max_bytes {
            return None;
        }
        let mut ids = std::iter::repeat_with(|| fastrand::i32(1..));
        let id = ids.find(|id| !self.slots.contains_key(id))?;
        let owner = owner.map(str::to_owned);
        self.slots.insert(id, Slot { owner, next_epoch: 1, wanted: None, bytes, used_at: now });
        self.bytes += bytes;
        Some(id)
    }

    fn lend(
        &mut self,
        id: i32,
        epoch: i32,
        by_id: bool,
        now: Duration,
    ) -> Result<Wanted, ErrorCode> {
        let slot = self.slots.get_mut(&id).ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
        if epoch != slot.next_epoch || slot.wanted.is_none() {
            return Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH);
        }
        let wanted = slot.wanted.take_if(|wanted| wanted.by_id == by_id);
        let wanted = wanted.ok_or(ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR)?;
        (slot.next_epoch, slot.used_at) = (epoch.checked_add(1).unwrap_or(1), now);
        Ok(wanted)
    }

    /// Returns whether the session is still there, and fits.
    fn resize(&mut self, id: i32, bytes: usize) -> bool {
        let Some(slot) = self.slots.get_mut(&id) else { return false };
        self.bytes = self.bytes - std::mem::replace(&mut slot.bytes, bytes) + bytes;
        self.bytes <= self.max_bytes
    }

    fn remove_all(&mut self, matches: impl Fn(&Slot) -> bool) {
        for (_, slot) in self.slots.extract_if(|_, slot| matches(slot)) {
            self.bytes -= slot.bytes;
            self.ended.push(slot);
        }
    }

    fn remove(&mut self, id: i32) {
        if let Some(slot) = self.slots.remove(&id) {
            self.bytes -= slot.bytes;
            self.ended.push(slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use klamm_wire::messages::fetch::{FetchPartition, FetchTopic};

    use super::*;

    /// Returns the session's id, or 0.
    fn fetch(
        sessions: &FetchSessions,
        (session_id, session_epoch): (i32, i32),
        partitions: Range<i32>,
        at_s: u64,
    ) -> Result<i32, ErrorCode> {
        let partitions =
            partitions.map(|partition| FetchPartition { partition, ..Default::default() });
        let topics = vec![FetchTopic { partitions: partitions.collect(), ..Default::default() }];
        let mut request = FetchRequest { session_id, session_epoch, topics, ..Default::default() };
        let (wanted, id) =
            sessions.begin(&mut request, (true, None), 500, Duration::from_secs(at_s))?;
        id.inspect(|&id| sessions.end(id, wanted));
        Ok(id.unwrap_or(0))
    }

    #[test]
    fn only_an_idle_session_makes_way_for_a_new_one() {
        let sessions = FetchSessions::new(2, 1 << 20);
        let [busy, idle] = [0, 0].map(|_| fetch(&sessions, (0, OPEN), 0..1, 0).unwrap());
        assert_eq!(fetch(&sessions, (0, OPEN), 0..1, 100), Ok(0));
        assert_eq!(fetch(&sessions, (busy, 1), 0..0, 100), Ok(busy));

        assert_ne!(fetch(&sessions, (0, OPEN), 0..1, 200), Ok(0));
        assert_eq!(fetch(&sessions, (busy, 2), 0..0, 200), Ok(busy));
        assert_eq!(
            fetch(&sessions, (idle, 1), 0..0, 200),
            Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)
        );
    }

    #[test]
    fn a_session_that_outgrows_a_limit_ends_and_frees_its_memory() {
        for (max_bytes, added) in [(40_000, 100..400), (1 << 20, 100..501)] {
            let sessions = FetchSessions::new(2, max_bytes);
            let id = fetch(&sessions, (0, OPEN), 0..100, 0).unwrap();
            assert_ne!(id, 0);
            assert_eq!(
                fetch(&sessions, (id, 1), added, 0),
                Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)
            );
            assert_eq!((sessions.count(), sessions.0.lock().bytes), (0, 0));
        }
        assert_eq!(fetch(&FetchSessions::new(2, 1000), (0, OPEN), 0..100, 0), Ok(0));
    }
}
