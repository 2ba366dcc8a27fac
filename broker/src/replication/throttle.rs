//! Holds the traffic of replicas that are catching up to a rate, over all of a broker's partitions.

use std::time::Duration;

use klamm_metadata::Partition;
use klamm_settings::BrokerSettings;
use klamm_wire::BrokerId;
use parking_lot::Mutex;

/// How much unused time counts towards a burst. Above the wait of a follower's fetch, or the rate
/// could not be reached.
const BURST: Duration = Duration::from_secs(2);

/// The rate that `follower` is held to. `listed` is the one that applies if the topic names the
/// replica as throttled.
pub fn throttled_rate(
    settings: &BrokerSettings,
    partition: &Partition,
    follower: BrokerId,
    listed: Option<u64>,
) -> Option<u64> {
    let moving =
        settings.replica_move_throttled_rate.filter(|_| partition.adding.contains(&follower));
    listed.or(moving).filter(|_| !partition.isr.contains(&follower))
}

/// A token bucket. A batch travels whole, so the bucket can go into debt.
#[derive(Default)]
pub struct Throttle(Mutex<Bucket>);

#[derive(Default)]
struct Bucket {
    bytes: f64,
    filled_at: Duration,
}

impl Throttle {
    /// The bytes that may go now. The rate is an argument, since it changes live.
    pub fn allowance(&self, bytes_per_second: u64, now: Duration) -> usize {
        let (bucket, rate) = (&mut *self.0.lock(), bytes_per_second as f64);
        let earned = now.saturating_sub(bucket.filled_at).as_secs_f64() * rate;
        bucket.bytes = (bucket.bytes + earned).min(BURST.as_secs_f64() * rate);
        bucket.filled_at = bucket.filled_at.max(now);
        bucket.bytes as usize
    }

    pub fn spend(&self, bytes: usize) {
        self.0.lock().bytes -= bytes as f64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_batch_is_paid_off_at_the_rate_in_force() {
        let (throttle, at) = (Throttle::default(), Duration::from_secs);
        assert_eq!(throttle.allowance(100, at(60)), 200);
        throttle.spend(1200);
        assert_eq!(throttle.allowance(100, at(69)), 0);
        assert_eq!(throttle.allowance(1000, at(70)), 900);
        assert_eq!(throttle.allowance(0, at(71)), 0);
    }
}
