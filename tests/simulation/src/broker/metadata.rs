//! Follows the store, keeps each head on the volume, and takes part in rebuilds.

use std::rc::Rc;
use std::time::Duration;

use klamm_metadata::Sequence;
use klamm_metadata::head::{Head, Proposal, Rebuild, Role, Step};
use klamm_wire::ClusterId;
use uuid::Uuid;

use super::Process;
use crate::disk::Followed;
use crate::env::{Call, Env};
use crate::message::{CallId, Message};
use crate::store::Reading;

const CLUSTER: ClusterId = ClusterId(Uuid::from_u128(1));
const RETRY: Duration = Duration::from_millis(100);
/// Shorter than the broker's, to keep runs short.
const REREAD_WHEN_QUIET: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Follower {
    pub latest: Option<Rc<Followed>>,
    call: Call,
    read_at: Duration,
    is_rebuilding: bool,
    /// The replicas are busy until then, and learn of no new head.
    apply_at: Duration,
}

impl Process {
    pub(super) fn followed_sequence(&self) -> Sequence {
        self.follower.latest.as_ref().map(|latest| latest.head.sequence).unwrap_or_default()
    }

    pub fn apply_nothing_until(&mut self, at: Duration) {
        self.follower.apply_at = at;
    }

    pub(super) fn heard_of(&mut self, sequence: Sequence) {
        if sequence > self.followed_sequence() {
            self.reread();
        }
    }

    pub(super) fn reread(&mut self) {
        if !self.follower.is_rebuilding {
            self.follower.read_at = Duration::ZERO;
        }
    }

    pub(super) fn follow(&mut self, env: &mut Env) {
        let follower = &mut self.follower;
        if follower.call.take_timeout(env.now)
            || (follower.call.is_idle() && follower.read_at <= env.now)
        {
            follower.read_at = env.now + REREAD_WHEN_QUIET;
            self.follower.call = self.call_store(Message::ReadHead, env);
        }
        let (Some(latest), Some(epoch)) = (&self.follower.latest, self.epoch) else { return };
        if self.applied.as_ref().is_none_or(|applied| applied.head.sequence < latest.head.sequence)
            && latest.view.image.broker(self.me.id).is_some_and(|me| me.epoch == epoch)
            && self.follower.apply_at <= env.now
        {
            self.apply(latest.clone(), epoch, env);
            if env.network.mishap_percent > 0 && env.one_in(4) {
                self.follower.apply_at = env.now + env.millis(0..2000);
            }
        }
    }

    pub(super) fn take_hint(&mut self, reading: &Reading, env: &mut Env) {
        let listens = self.follower.call.is_idle() && !self.follower.is_rebuilding;
        if !(listens && self.adopt(reading, env)) {
            self.reread();
        }
    }

    pub(super) fn follower_answered(&mut self, call: CallId, answer: &Message, env: &mut Env) {
        if !self.follower.call.take_answer(call) {
            return;
        }
        let Message::Head(reading) = answer else {
            self.follower.read_at = env.now;
            return;
        };
        if self.adopt(reading, env) {
            return;
        }
        self.follower.read_at = env.now + RETRY;
        let proposal = if reading.head.is_none() && self.volume.kept.is_none() {
            Some(Proposal {
                chunks: Default::default(),
                head: Head::first(CLUSTER, self.me.clone()),
            })
        } else {
            self.follower.is_rebuilding = true;
            self.rebuild(reading, env)
        };
        if let Some(proposal) = proposal {
            let expected = reading.head.as_ref().map(|(_, version)| *version);
            let swap = Message::Swap { expected, proposal: Rc::new(proposal) };
            self.follower.call = self.call_store(swap, env);
        }
    }

    /// Returns whether the head is one to follow.
    fn adopt(&mut self, Reading { head, chunks }: &Reading, env: &mut Env) -> bool {
        let Some((head, version)) = head.clone() else { return false };
        let kept = self.volume.kept.as_deref();
        let may_follow = kept.map_or(head.role != Role::Rebuilding, |kept| {
            head.continues(&kept.head, version.identity != kept.version.identity)
        });
        if !may_follow {
            return false;
        }
        let view = head.view(kept.map(|kept| &kept.view), chunks).expect("no chunk is lost alone");
        env.trace(format_args!("broker {} follows {}", self.me.id, head.sequence));
        self.volume.kept = Some(Rc::new(Followed { head, version, view }));
        (self.follower.latest, self.follower.is_rebuilding) = (self.volume.kept.clone(), false);
        true
    }

    fn rebuild(&self, reading: &Reading, env: &mut Env) -> Option<Proposal> {
        let rebuild = Rebuild {
            cluster_id: CLUSTER,
            me: &self.me,
            kept: self.volume.kept.as_ref().map(|kept| (&*kept.head, &kept.view.image)),
            without: &[],
            nonce: env.rng.u64(..1 << 53),
        };
        let found = reading.head.as_ref().map(|(head, _)| &**head);
        match rebuild.step(found).expect("metadata can be encoded") {
            Step::Offer(proposal) => Some(*proposal),
            Step::Wait(_) => None,
            Step::Finish(_) => rebuild.finish(found?, &reading.chunks).ok(),
        }
    }
}
