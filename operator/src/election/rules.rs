//! When a replica may take the Lease, and for how long it may then act. No I/O.
//!
//! Clocks are never compared: a Lease has expired once this replica has seen it unchanged for its
//! whole duration, and its holder stops a third of that duration earlier.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;

pub struct Candidate {
    identity: String,
    lease_seconds: u16,
    rival: Option<Sighting>,
}

/// A version of the Lease under which another replica may be acting.
struct Sighting {
    version: Option<String>,
    expires: Instant,
}

pub fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

impl Candidate {
    pub fn new(identity: String, lease_seconds: u16) -> Self {
        Self { identity, lease_seconds, rival: None }
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.lease_seconds.into())
    }

    /// When to stop acting on a claim that was `sent` then and succeeded.
    pub fn acts_until(&self, sent: Instant) -> Instant {
        sent + self.duration() * 2 / 3
    }

    pub fn holds(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    /// Until when another replica may be acting, given the Lease as it was read before `now`.
    pub fn must_wait(&mut self, lease: Option<&Lease>, now: Instant) -> Option<Instant> {
        if lease.is_some_and(|lease| holder(lease).is_none() || self.holds(lease)) {
            self.rival = None;
            return None;
        }
        // The holder of a deleted Lease acts until it notices.
        if lease.is_none() && self.rival.is_none() {
            return None;
        }
        let version = lease.and_then(|lease| lease.metadata.resource_version.clone());
        let seconds = lease.and_then(|lease| lease.spec.as_ref()?.lease_duration_seconds);
        let theirs = seconds.and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs);
        let expires = now + theirs.unwrap_or(self.duration());
        let unchanged = self.rival.take().filter(|seen| seen.version == version);
        let sighting = self.rival.insert(unchanged.unwrap_or(Sighting { version, expires }));
        (now < sighting.expires).then_some(sighting.expires)
    }

    /// `lease`, taken or renewed. The times are for people to read.
    pub fn claim(&self, mut lease: Lease, now: Timestamp) -> Lease {
        let is_renewal = self.holds(&lease);
        let spec = lease.spec.get_or_insert_default();
        if !is_renewal {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(MicroTime(now));
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.lease_duration_seconds = Some(self.lease_seconds.into());
        spec.renew_time = Some(MicroTime(now));
        lease
    }
}

pub fn released(mut lease: Lease) -> Lease {
    lease.spec.get_or_insert_default().holder_identity = None;
    lease
}
