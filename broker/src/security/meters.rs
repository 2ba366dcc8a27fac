//! Holds clients to their byte rates, by telling how long each must pause.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use klamm_metadata::access::{Direction, Quotas};
use klamm_settings::BrokerSettings;
use parking_lot::Mutex;

/// Clients choose their ids freely. Past this many busy ones, the rest share one meter.
const MAX_METERS: usize = 100_000;
const SHARED: u64 = 0;
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

pub struct Meters {
    /// How much unused time counts towards a burst.
    burst_seconds: f64,
    hasher: RandomState,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    meters: HashMap<u64, Meter>,
    swept_at: Duration,
}

/// A token bucket that can go into debt.
struct Meter {
    /// What has been used of the burst, and beyond it.
    used_bytes: f64,
    bytes_per_second: f64,
    at: Duration,
}

impl Meter {
    fn used_at(&self, now: Duration) -> f64 {
        let repaid_bytes = now.saturating_sub(self.at).as_secs_f64() * self.bytes_per_second;
        (self.used_bytes - repaid_bytes).max(0.0)
    }
}

/// The quota that applies to a request, and the meter that it shares with others.
#[derive(Clone, Copy)]
pub struct Quota {
    key: u64,
    bytes_per_second: f64,
    /// The most that one response should carry.
    pub burst_bytes: usize,
}

impl Meters {
    pub fn new(settings: &BrokerSettings) -> Self {
        let windows = settings.quota_window_num.saturating_sub(1).max(1);
        let burst_seconds = settings.quota_window_size.as_secs_f64() * windows as f64;
        Self { burst_seconds, hasher: RandomState::new(), state: Mutex::default() }
    }

    pub fn quota(
        &self,
        quotas: &Quotas,
        (user, client_id): (&str, &str),
        direction: Direction,
    ) -> Option<Quota> {
        let (entity, rate) = quotas.find(user, client_id, direction)?;
        let sharers =
            (entity.user.as_ref().map(|_| user), entity.client_id.as_ref().map(|_| client_id));
        let (key, bytes_per_second) =
            (self.hasher.hash_one((sharers, direction)), rate.max(1) as f64);
        let burst_bytes = (bytes_per_second * self.burst_seconds) as usize;
        Some(Quota { key, bytes_per_second, burst_bytes })
    }

    /// Returns how long the client must pause to be within its quota again.
    pub fn charge(&self, quota: Quota, bytes: usize, now: Duration) -> Duration {
        let Quota { key, bytes_per_second, .. } = quota;
        let state = &mut *self.state.lock();
        if now.saturating_sub(state.swept_at) >= SWEEP_INTERVAL {
            state.meters.retain(|_, meter| meter.used_at(now) > 0.0);
            state.swept_at = now;
        }
        let has_room = state.meters.len() < MAX_METERS || state.meters.contains_key(&key);
        let meter = state.meters.entry(if has_room { key } else { SHARED });
        let meter = meter.or_insert(Meter { used_bytes: 0.0, bytes_per_second, at: now });
        let used_bytes = meter.used_at(now) + bytes as f64;
        *meter = Meter { used_bytes, bytes_per_second, at: now.max(meter.at) };
        // Negative within the burst, which the cast turns into no pause.
        let pause_seconds = used_bytes / bytes_per_second - self.burst_seconds;
        Duration::from_millis((pause_seconds * 1000.0) as u64)
    }
}

#[cfg(test)]
mod tests {
    use klamm_metadata::access::{Entity, EntityName};

    use super::*;

    #[test]
    fn a_burst_is_free_and_the_rest_is_paid_for_by_all_who_share_the_quota() {
        let meters = Meters::new(&klamm_settings::from_pairs(&Default::default()).unwrap().0);
        let each_user = Entity { user: Some(EntityName::Default), client_id: None };
        let quotas = Quotas([(each_user, [(Direction::Produce, 100)].into())].into());
        let pause = |client, bytes, second| {
            let quota = meters.quota(&quotas, client, Direction::Produce).unwrap();
            meters.charge(quota, bytes, Duration::from_secs(second)).as_millis()
        };
        assert_eq!(pause(("ann", "a"), 1000, 0), 0);
        assert_eq!(pause(("ann", "b"), 2000, 0), 20_000);
        assert_eq!(pause(("bob", "a"), 1000, 0), 0);
        assert_eq!(pause(("ann", "a"), 0, 15), 5000);
        assert_eq!(pause(("ann", "a"), 1100, 1000), 1000);
        assert!(meters.quota(&quotas, ("ann", "a"), Direction::Fetch).is_none());
    }
}
