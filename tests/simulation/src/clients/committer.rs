//! Commits offsets and reads them back. Group `N` only ever commits offset `N`, so that a late
//! request changes nothing.

use klamm_metadata::{Image, OFFSETS_TOPIC};
use klamm_wire::{LeaderEpoch, Offset};

use super::TIMEOUT;
use crate::broker::home_of;
use crate::env::{Call, Env};
use crate::message::{Address, CallId, Message};

#[derive(Default)]
pub struct Committer {
    call: Call,
    /// The group that the call is about.
    group: i64,
    /// Every group below this one is known to have its offset.
    committed: i64,
    /// The groups that were read back since the last commit, counted from the newest.
    confirmed: i64,
    /// Of the latest coordinator that has answered.
    epoch: LeaderEpoch,
}

/// A lost tail takes the newest offsets first.
const CONFIRMED_AT_THE_END: i64 = 8;

impl Committer {
    pub fn is_content(&self) -> bool {
        self.committed > 0 && self.confirmed >= CONFIRMED_AT_THE_END.min(self.committed)
    }

    pub fn tick(&mut self, image: &Image, is_busy: bool, env: &mut Env) {
        self.call.take_timeout(env.now);
        if !self.call.is_idle() || (!is_busy && self.is_content()) || env.rng.bool() {
            return;
        }
        let commits = self.committed == 0 || (is_busy && env.rng.bool());
        self.group = match (commits, is_busy) {
            (true, _) => self.committed,
            // Also the one whose commit is in doubt: once seen, it must stay.
            (false, true) => (self.committed - env.rng.i64(0..3)).max(0),
            (false, false) => self.committed - 1 - self.confirmed,
        };
        let group = self.group.to_string();
        let Some(coordinator) =
            home_of(&group, OFFSETS_TOPIC, image).and_then(|id| image.partition(id)?.leader)
        else {
            return;
        };
        let offset = Offset(self.group);
        let message = if commits {
            Message::CommitOffset { group, offset }
        } else {
            Message::FetchOffset { group }
        };
        self.call = env.call(Address::Clients, Address::Broker(coordinator), message, TIMEOUT);
    }

    pub fn answered(&mut self, call: CallId, answer: Option<(Offset, LeaderEpoch)>, env: &mut Env) {
        let (true, Some((offset, epoch))) = (self.call.take_answer(call), answer) else { return };
        // As in Kafka, a coordinator that has not heard of its successor answers from its own log.
        if epoch < self.epoch {
            return;
        }
        self.epoch = epoch;
        if self.group < self.committed {
            assert_eq!(
                offset,
                Offset(self.group),
                "group {} lost its committed offset",
                self.group
            );
            self.confirmed += i64::from(self.group == self.committed - 1 - self.confirmed);
        } else if offset == Offset(self.group) {
            env.tally.add("offsets committed", 1);
            (self.committed, self.confirmed) = (self.committed + 1, 0);
        }
    }
}
