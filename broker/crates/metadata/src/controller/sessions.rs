//! What the controller has heard from each broker. None of it is stored: a successor hears it anew.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use klamm_wire::{BrokerId, EpochEnd, LeaderEpoch, PartitionId};

pub(super) struct Sessions {
    me: BrokerId,
    timeout: Duration,
    sessions: BTreeMap<BrokerId, Session>,
}

/// Lasts no longer than one registration, since a restart may shorten the logs it reports.
#[derive(Default)]
struct Session {
    liveness: Liveness,
    stopping_since: Option<Duration>,
    offline: BTreeSet<PartitionId>,
    /// Each with the leader epoch of the leaderless spell in which it was read.
    log_ends: HashMap<PartitionId, (LeaderEpoch, EpochEnd)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Liveness {
    Until(Duration),
    /// The next heartbeat revives it.
    #[default]
    Ended,
    /// Ended at the broker's request, or by unregistering it. No heartbeat revives it.
    Left,
}

impl Sessions {
    pub fn new(me: BrokerId, timeout: Duration) -> Self {
        Self { me, timeout, sessions: BTreeMap::new() }
    }

    fn session(&mut self, id: BrokerId) -> &mut Session {
        self.sessions.entry(id).or_default()
    }

    pub fn presume_alive(&mut self, id: BrokerId, until: Duration) {
        self.session(id).liveness = Liveness::Until(until);
    }

    /// Forgets what an earlier registration said.
    pub fn restart(&mut self, id: BrokerId, now: Duration) {
        self.sessions.remove(&id);
        self.hear(id, now);
    }

    /// Extends a session, unless the broker has left.
    pub fn hear(&mut self, id: BrokerId, now: Duration) {
        // A controller that is running need not doubt that its own broker is.
        let until = if id == self.me { Duration::MAX } else { now.saturating_add(self.timeout) };
        if !self.has_left(id) {
            self.presume_alive(id, until);
        }
    }

    pub fn renew_all(&mut self, now: Duration) {
        for session in self.sessions.values_mut() {
            if let Liveness::Until(until) = &mut session.liveness {
                *until = now.saturating_add(self.timeout).max(*until);
            }
        }
    }

    pub fn is_live(&self, id: BrokerId, now: Duration) -> bool {
        let liveness = self.sessions.get(&id).map(|session| session.liveness);
        matches!(liveness, Some(Liveness::Until(until)) if now < until)
    }

    pub fn has_left(&self, id: BrokerId) -> bool {
        self.sessions.get(&id).is_some_and(|session| session.liveness == Liveness::Left)
    }

    pub fn end(&mut self, id: BrokerId) {
        if !self.has_left(id) {
            self.session(id).liveness = Liveness::Ended;
        }
    }

    pub fn leave(&mut self, id: BrokerId) {
        self.session(id).liveness = Liveness::Left;
    }

    /// Ends the sessions that have run out, and returns their brokers.
    pub fn end_expired(&mut self, now: Duration) -> Vec<BrokerId> {
        let mut expired = Vec::new();
        for (&id, session) in &mut self.sessions {
            if matches!(session.liveness, Liveness::Until(until) if until <= now) {
                session.liveness = Liveness::Ended;
                expired.push(id);
            }
        }
        expired
    }

    /// How long the broker has been shutting down, counted from the first call.
    pub fn stopping_for(&mut self, id: BrokerId, now: Duration) -> Duration {
        now.saturating_sub(*self.session(id).stopping_since.get_or_insert(now))
    }

    /// Returns the replicas that have gone offline or come back.
    pub fn note_offline(
        &mut self,
        id: BrokerId,
        reported: BTreeSet<PartitionId>,
    ) -> Vec<PartitionId> {
        let offline = &mut self.session(id).offline;
        let changed = offline.symmetric_difference(&reported).copied().collect();
        *offline = reported;
        changed
    }

    pub fn is_offline(&self, id: BrokerId, partition: PartitionId) -> bool {
        self.sessions.get(&id).is_some_and(|session| session.offline.contains(&partition))
    }

    /// Adds to what the broker reported earlier, and keeps of it all only what is still `awaited`.
    pub fn note_log_ends(
        &mut self,
        id: BrokerId,
        reports: &[(PartitionId, LeaderEpoch, EpochEnd)],
        awaited: impl Fn(PartitionId, LeaderEpoch) -> bool,
    ) {
        let log_ends = &mut self.session(id).log_ends;
        log_ends.retain(|&partition, (epoch, _)| awaited(partition, *epoch));
        for &(partition, epoch, end) in reports {
            if awaited(partition, epoch) {
                log_ends.insert(partition, (epoch, end));
            }
        }
    }

    /// Where the broker's log ends, if it has said so during leader epoch `epoch`.
    pub fn log_end(
        &self,
        id: BrokerId,
        partition: PartitionId,
        epoch: LeaderEpoch,
    ) -> Option<EpochEnd> {
        let &(reported_in, end) = self.sessions.get(&id)?.log_ends.get(&partition)?;
        (reported_in == epoch).then_some(end)
    }
}
