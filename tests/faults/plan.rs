//! The faults of a run, all drawn from its seed.
//!
//! An episode starts from a healthy cluster and has one or two waves. A wave's faults overlap: they
//! begin one after another, and end in another order. A second wave hits brokers that are still
//! recovering from the first.

use std::time::Duration;

use fastrand::Rng;

use crate::cluster::{BROKERS, PARTITIONS};

const MAX_FAULTS_IN_A_WAVE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Kill,
    Terminate,
    Pause,
    /// Killed, and its logs cut back to their last flush.
    PowerLoss,
    /// Killed, and back with an empty volume.
    Wipe,
    /// All are killed at once, and one of them loses power.
    Blackout,
    /// Cut off from the other brokers, but not from clients.
    Isolate,
    /// Cut off from one other broker.
    Split,
    /// It gets no packet from other brokers, who still get its.
    Deafen,
    /// The reverse.
    Mute,
    /// Other brokers' connections to it hang. Its own work.
    BlockCallsIn,
    /// The reverse.
    BlockCallsOut,
    /// Other brokers' connections to it are refused, so that they take it for dead.
    FeignDeath,
    /// Clients' requests arrive, and its answers do not.
    LoseAnswers,
    /// Clients' requests do not arrive, until their kernel repeats them: maybe after their retries.
    DelayRequests,
    /// Cut off from brokers, clients and the store.
    Unplug,
    CutStore,
    /// No broker reaches the store.
    StoreOutage,
}

/// Dealt without replacement, so that a short run sees nearly every kind. A kind that is listed more
/// than once comes up that much more often.
const DECK: [Kind; 23] = {
    use Kind::*;
    [
        Kill,
        Kill,
        Kill,
        Terminate,
        Pause,
        Pause,
        PowerLoss,
        PowerLoss,
        Wipe,
        Blackout,
        Isolate,
        Isolate,
        Split,
        Deafen,
        Mute,
        BlockCallsIn,
        BlockCallsOut,
        FeignDeath,
        LoseAnswers,
        DelayRequests,
        Unplug,
        CutStore,
        StoreOutage,
    ]
};

/// Whom a fault hits, as of the moment when it begins.
#[derive(Clone, Copy, Debug)]
pub enum Aim {
    Controller,
    LeaderOf(i32),
    GroupCoordinator,
    TransactionCoordinator,
    Broker(usize),
}

pub struct Fault {
    pub kind: Kind,
    pub aim: Aim,
    /// For the choices that are left, such as where a log is torn.
    pub seed: u64,
}

/// Each step comes after its delay.
pub struct Wave {
    pub begins: Vec<(Duration, Fault)>,
    /// By position in `begins`.
    pub ends: Vec<(Duration, usize)>,
}

impl Kind {
    fn loses_data(self) -> bool {
        matches!(self, Self::PowerLoss | Self::Wipe | Self::Blackout)
    }

    fn cuts_store(self) -> bool {
        matches!(self, Self::Unplug | Self::CutStore | Self::StoreOutage)
    }

    /// How many running brokers it takes.
    pub fn processes(self) -> usize {
        match self {
            Self::Kill | Self::Terminate | Self::Pause | Self::PowerLoss | Self::Wipe => 1,
            Self::Blackout => BROKERS,
            _ => 0,
        }
    }

    /// The promise allows one replica at a time to lose data, and a broker does not start on a
    /// store that is no directory. So both happen only while the cluster is known to be healthy.
    fn may_join(self, wave: &[Kind], is_first_wave: bool) -> bool {
        let processes: usize = wave.iter().map(|kind| kind.processes()).sum();
        processes + self.processes() <= BROKERS
            && (is_first_wave || !(self.loses_data() || self.cuts_store()))
            && !(self.loses_data() && wave.iter().any(|kind| kind.loses_data()))
    }
}

pub fn episodes(seed: u64, faults: usize) -> Vec<Vec<Wave>> {
    let mut dealer = Dealer { random: Rng::with_seed(seed), deck: Vec::new(), left: faults };
    let mut episodes = Vec::new();
    while dealer.left > 0 {
        let mut waves = vec![dealer.wave(true)];
        if dealer.left > 0 && dealer.random.bool() {
            waves.push(dealer.wave(false));
        }
        episodes.push(waves);
    }
    episodes
}

struct Dealer {
    random: Rng,
    deck: Vec<Kind>,
    left: usize,
}

impl Dealer {
    fn wave(&mut self, is_first: bool) -> Wave {
        let size = self.random.usize(1..=MAX_FAULTS_IN_A_WAVE).min(self.left);
        self.left -= size;
        let mut kinds = Vec::new();
        while kinds.len() < size {
            match self.deck.iter().position(|kind| kind.may_join(&kinds, is_first)) {
                Some(position) => kinds.push(self.deck.remove(position)),
                None => {
                    let mut deck = DECK;
                    self.random.shuffle(&mut deck);
                    self.deck.extend(deck);
                }
            }
        }
        let mut order: Vec<_> = (0..size).collect();
        self.random.shuffle(&mut order);
        let mut begins: Vec<_> =
            kinds.into_iter().map(|kind| (self.gap(), self.fault(kind))).collect();
        let mut ends: Vec<_> = order.into_iter().map(|position| (self.gap(), position)).collect();
        begins[0].0 /= 4;
        // Mostly past the session timeout and the followers' allowed lag.
        ends[0].0 = Duration::from_millis(self.random.u64(100..2500));
        Wave { begins, ends }
    }

    fn fault(&mut self, kind: Kind) -> Fault {
        let aim = match self.random.u8(0..12) {
            0..3 => Aim::Controller,
            3..7 => Aim::LeaderOf(self.random.i32(0..PARTITIONS)),
            7..9 => Aim::GroupCoordinator,
            9..11 => Aim::TransactionCoordinator,
            _ => Aim::Broker(self.random.usize(0..BROKERS)),
        };
        Fault { kind, aim, seed: self.random.u64(..) }
    }

    /// Within the reaction to the step before, or after it.
    fn gap(&mut self) -> Duration {
        let longest_ms = if self.random.u8(0..4) == 0 { 1500 } else { 60 };
        Duration::from_millis(self.random.u64(0..longest_ms))
    }
}
