//! The rules of the election, with replicas whose reads and writes interleave freely.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::rules::{Candidate, released};

fn candidate(identity: &str, lease_seconds: u16) -> Candidate {
    Candidate::new(identity.to_owned(), lease_seconds)
}

fn held_by(identity: &str, lease_seconds: u16, version: u32) -> Lease {
    let mut lease =
        candidate(identity, lease_seconds).claim(Lease::default(), Timestamp::UNIX_EPOCH);
    lease.metadata.resource_version = Some(version.to_string());
    lease
}

/// How many seconds `a` must still wait after each read, made at the given second.
fn waits<const N: usize>(reads: [(u64, Option<Lease>); N]) -> [u64; N] {
    let (mut a, start) = (candidate("a", 15), Instant::now());
    reads.map(|(second, lease)| {
        let now = start + Duration::from_secs(second);
        a.must_wait(lease.as_ref(), now).map_or(0, |until| (until - now).as_secs())
    })
}

#[test]
fn a_lease_expires_its_own_duration_after_it_last_changed() {
    let b = |version| Some(held_by("b", 20, version));
    assert_eq!(
        waits([(0, b(1)), (19, b(1)), (19, b(2)), (38, b(2)), (39, b(2))]),
        [20, 1, 20, 1, 0]
    );
}

#[test]
fn a_new_a_released_and_its_own_lease_are_taken_at_once() {
    assert_eq!(waits([(0, None)]), [0]);
    assert_eq!(waits([(0, Some(held_by("a", 15, 1)))]), [0]);
    let b = held_by("b", 15, 1);
    assert_eq!(waits([(0, Some(b.clone())), (1, Some(released(b)))]), [15, 0]);
}

#[test]
fn deleting_the_lease_does_not_hurry_a_takeover() {
    assert_eq!(waits([(0, Some(held_by("b", 15, 1))), (9, None), (24, None)]), [15, 15, 0]);
}

#[derive(Clone, Copy, Debug)]
enum Act {
    Read,
    Write,
    Stop,
    Wait { seconds: u64 },
}

struct Replica {
    candidate: Candidate,
    /// A claim on its way to Kubernetes, and when it was sent.
    claim: Option<(Lease, Instant)>,
    acts_until: Option<Instant>,
}

fn acts() -> impl Strategy<Value = Act> {
    prop_oneof![
        5 => Just(Act::Read),
        5 => Just(Act::Write),
        1 => Just(Act::Stop),
        4 => (1..8u64).prop_map(|seconds| Act::Wait { seconds }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(15),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn two_replicas_never_act_at_once(script in prop::collection::vec((0..3usize, acts()), 0..200)) {
        let mut replicas = [("a", 5), ("b", 15), ("c", 9)].map(|(identity, seconds)| Replica {
            candidate: candidate(identity, seconds),
            claim: None,
            acts_until: None,
        });
        let (mut stored, mut now) = (None::<Lease>, Instant::now());
        for (version, (index, act)) in script.into_iter().enumerate() {
            let replica = &mut replicas[index];
            let versioned = |mut lease: Lease| {
                lease.metadata.resource_version = Some(version.to_string());
                lease
            };
            match act {
                Act::Wait { seconds } => now += Duration::from_secs(seconds),
                Act::Read => {
                    let is_free = replica.candidate.must_wait(stored.as_ref(), now).is_none();
                    let read = stored.clone().unwrap_or_default();
                    replica.claim = is_free.then(|| (replica.candidate.claim(read, Timestamp::MIN), now));
                }
                Act::Write => {
                    let current = stored.clone().unwrap_or_default().metadata;
                    if let Some((claim, sent)) = replica.claim.take().filter(|it| it.0.metadata == current) {
                        stored = Some(versioned(claim));
                        replica.acts_until = Some(replica.candidate.acts_until(sent));
                    }
                }
                Act::Stop => {
                    (replica.claim, replica.acts_until) = (None, None);
                    if let Some(lease) = stored.take_if(|lease| replica.candidate.holds(lease)) {
                        stored = Some(versioned(released(lease)));
                    }
                }
            }
            prop_assert!(replicas.iter().filter(|it| it.acts_until >= Some(now)).count() <= 1);
        }
    }
}
