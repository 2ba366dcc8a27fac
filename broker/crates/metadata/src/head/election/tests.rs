//! Elections, on a clock that the test moves.

use super::*;
use crate::head::tests::{first_head, holder, registration};

const TIMING: Timing = Timing { heartbeat_interval: ms(500), session_timeout: ms(3000) };
const EPOCH: ControllerEpoch = ControllerEpoch(1);

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn active(ids: &[i32]) -> Image {
    Image::from(Vec::from_iter(ids.iter().copied().map(registration)))
}

/// When and why broker 2 first tries to take over in a minute, if `event` happens every 10 ms and
/// `lease` gives the Lease's revision, or an error while the store is away.
fn first_try(
    head: &Head,
    event: impl Fn(&mut Candidacy, Duration),
    lease: impl Fn(Duration) -> Result<u128, ()>,
) -> Option<(Duration, TakeoverReason)> {
    let mut candidacy = Candidacy::new(TIMING, EPOCH, ms(0));
    for now in (0..60_000).step_by(10).map(ms) {
        event(&mut candidacy, now);
        match candidacy.decide(head, &active(&[1, 2]), &holder(2), Standing::Serving, now) {
            Decision::Wait(_) => {}
            Decision::ReadLease => match lease(now) {
                Ok(revision) => candidacy.saw_lease(Some(revision.to_string()), now),
                Err(()) => candidacy.extend_grace(now),
            },
            Decision::TakeOver(reason) => return Some((now, reason)),
        }
    }
    None
}

fn renewed(now: Duration) -> Result<u128, ()> {
    Ok(now.as_millis() / TIMING.lease_renewal().as_millis())
}

#[test]
fn a_controller_that_serves_is_left_alone_and_its_lease_unread() {
    let serves = |candidacy: &mut Candidacy, now| candidacy.heard(EPOCH, true, now);
    for role in [Role::Held, Role::Offered] {
        assert_eq!(first_try(&first_head().next(role), serves, |_| panic!("Lease read")), None);
    }
}

#[test]
fn a_silent_controller_is_replaced_after_the_session_timeout() {
    let tried = first_try(&first_head(), |_, _| {}, |_| Ok(0));
    assert_eq!(tried, Some((ms(3000), TakeoverReason::Silent)));
}

#[test]
fn a_broker_that_is_cut_off_yields_to_the_lease_but_takes_an_offer() {
    assert_eq!(first_try(&first_head(), |_, _| {}, renewed), None);
    let tried = first_try(&first_head().next(Role::Offered), |_, _| {}, renewed);
    assert_eq!(tried, Some((ms(1000), TakeoverReason::Offered)));
}

#[test]
fn a_controller_without_a_store_is_replaced_only_once_others_have_had_it_for_a_while() {
    let answers = |candidacy: &mut Candidacy, now| candidacy.heard(EPOCH, false, now);
    let back_at_20_s = |now| if now < ms(20_000) { Err(()) } else { Ok(0) };
    let (at, _) = first_try(&first_head(), answers, back_at_20_s).unwrap();
    assert_eq!(at, ms(22_000));
}

#[test]
fn only_the_present_controllers_death_counts() {
    let dies = |candidacy: &mut Candidacy, now| candidacy.found_dead(EPOCH, now);
    assert_eq!(first_try(&first_head(), dies, renewed), Some((ms(0), TakeoverReason::Dead)));
    assert_eq!(first_try(&first_head().taken_over_by(holder(3)), dies, renewed), None);
}

#[test]
fn a_restarted_controller_resumes_at_once_but_its_namesakes_wait() {
    let decide = |me: &Holder, standing| {
        Candidacy::new(TIMING, EPOCH, ms(0)).decide(
            &first_head(),
            &active(&[1]),
            me,
            standing,
            ms(0),
        )
    };
    let restarted = Holder { incarnation: 8, ..holder(1) };
    assert_eq!(decide(&restarted, Standing::Starting), Decision::TakeOver(TakeoverReason::Own));
    assert!(matches!(decide(&restarted, Standing::Serving), Decision::Wait(_)));
    let duplicate = Holder { id: BrokerId(1), ..holder(2) };
    assert!(matches!(decide(&duplicate, Standing::Starting), Decision::Wait(_)));
}

#[test]
fn a_stopping_broker_takes_a_vacated_role_only_if_nobody_else_does() {
    let (head, me) = (first_head().next(Role::Vacated), holder(2));
    let mut candidacy = Candidacy::new(TIMING, EPOCH, ms(0));
    let mut decide = |ids, standing, now| candidacy.decide(&head, &active(ids), &me, standing, now);
    let take = Decision::TakeOver(TakeoverReason::Vacated);
    assert_eq!(decide(&[2, 3], Standing::Serving, ms(0)), take);
    assert_eq!(decide(&[2], Standing::Stopping, ms(0)), take);
    assert_eq!(decide(&[2, 3], Standing::Stopping, ms(0)), Decision::Wait(DEFERENCE));
    assert_eq!(decide(&[2, 3], Standing::Stopping, DEFERENCE), take);
}

#[test]
fn the_old_controller_keeps_only_what_is_left_of_its_session() {
    let mut candidacy = Candidacy::new(TIMING, EPOCH, ms(0));
    candidacy.heard(EPOCH, false, ms(1000));
    let grace = |reason| candidacy.predecessor(&first_head(), &holder(2), reason, ms(3000));
    assert_eq!(grace(TakeoverReason::Silent), Some((BrokerId(1), ms(1000))));
    assert_eq!(grace(TakeoverReason::Dead), Some((BrokerId(1), ms(0))));
    assert_eq!(grace(TakeoverReason::Vacated), None);
}

#[test]
fn a_controller_that_hears_nobody_offers_its_role_once_before_any_session_ends() {
    let mut vigil = Vigil::new(TIMING, false, ms(0));
    let image = active(&[1, 2, 3]);
    let roles = [1999, 2000, 2999, 3000, 60_000].map(|at| vigil.role(&image, BrokerId(1), ms(at)));
    assert_eq!(roles, [Role::Held, Role::Offered, Role::Offered, Role::Held, Role::Held]);
}

#[test]
fn neither_a_lone_controller_nor_the_taker_of_an_offer_makes_one() {
    let me = BrokerId(1);
    assert_eq!(Vigil::new(TIMING, false, ms(0)).role(&active(&[1]), me, ms(9000)), Role::Held);
    let mut taker = Vigil::new(TIMING, true, ms(0));
    assert_eq!(taker.role(&active(&[1, 2]), me, ms(9000)), Role::Held);
    taker.reassure(ms(9000));
    assert_eq!(taker.role(&active(&[1, 2]), me, ms(11_000)), Role::Offered);
}
