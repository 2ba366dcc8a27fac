//! Fetch, for consumers and followers: reads what is there, and parks if that is too little.

mod answer;
mod look;
mod resting;
mod sessions;
mod wanted;

use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_metadata::access::Direction;
use klamm_wire::messages::fetch::{FetchRequest, FetchResponse};
pub use sessions::FetchSessions;

use self::wanted::Wanted;
use super::quota::Metered;
use crate::api::{Context, Reply, limits};
use crate::broker::Broker;
use crate::clock;
use crate::memory::Charge;
use crate::metrics::Counted;
use crate::purgatory::Wakeups;
use crate::replication::{Isolation, Reader, Watcher, await_change_or};

const FIRST_WITH_RACK: i16 = 11;
const FIRST_WITH_TOPIC_IDS: i16 = 13;
const FIRST_WITH_REPLICA_STATE: i16 = 15;
/// Bounds how long the fetch of a client that has gone stays parked. Others just ask again.
const MAX_WAIT: Duration = Duration::from_secs(60);

struct Fetch {
    broker: Arc<Broker>,
    /// Its partitions have moved to `wanted`.
    request: FetchRequest,
    wanted: Wanted,
    session: Option<i32>,
    reply: Reply<FetchRequest>,
    reader: Reader,
    deadline: Instant,
    metered: Option<Metered>,
    /// Set once a large fetch has parked.
    charge: Option<Charge>,
}

pub fn fetch(context: Context, mut request: FetchRequest, reply: Reply<FetchRequest>) {
    let refuse = |error_code| FetchResponse { error_code, ..Default::default() };
    let reader = reader_of(&request, reply.version());
    if let Reader::Follower(..) = reader {
        if let Err(code) = reply.access.check_broker(context.broker, reply.connection()) {
            return reply.send(&refuse(code));
        }
        reply.connection().mark_as_broker();
    }
    let by_id = reply.version() >= FIRST_WITH_TOPIC_IDS;
    let owner = matches!(reader, Reader::Follower(..)).then(|| reply.client_id());
    let hosted = context.hosted();
    let max_partitions = limits::entries(Some(&hosted));
    let metered =
        owner.is_none().then(|| Metered::of((context.broker, &hosted), &reply, Direction::Fetch));
    let metered = metered.flatten();
    let sessions = sessions_of(context.broker, reader);
    let (wanted, session) =
        match sessions.begin(&mut request, (by_id, owner), max_partitions, clock::uptime()) {
            Ok(begun) => begun,
            Err(error_code) => return reply.send(&refuse(error_code)),
        };
    if let Some(resting) = wanted.resting.as_ref().filter(|it| it.bell.reader == reader) {
        resting.bell.note_fetch(clock::uptime());
    }
    let deadline = Instant::now() + clock::timeout(request.max_wait_ms).min(MAX_WAIT);
    let broker = context.broker.clone();
    let fetch =
        Fetch { broker, request, wanted, session, reply, reader, deadline, metered, charge: None };
    fetch.attempt(true, context.wakeups);
}

fn reader_of(request: &FetchRequest, version: i16) -> Reader {
    let (replica, epoch) = match version {
        FIRST_WITH_REPLICA_STATE.. => {
            (request.replica_state.replica_id, request.replica_state.replica_epoch)
        }
        _ => (request.replica_id, Default::default()),
    };
    match replica.known() {
        Some(id) => Reader::Follower(id, epoch),
        None if version >= FIRST_WITH_RACK => Reader::RoamingConsumer,
        None => Reader::Consumer,
    }
}

fn sessions_of(broker: &Broker, reader: Reader) -> &FetchSessions {
    match reader {
        Reader::Follower(..) => &broker.follower_sessions,
        Reader::Consumer | Reader::RoamingConsumer => &broker.consumer_sessions,
    }
}

impl Fetch {
    fn is_from_follower(&self) -> bool {
        matches!(self.reader, Reader::Follower(..))
    }

    fn isolation(&self) -> Isolation {
        let stated = Isolation::from_level(self.request.isolation_level);
        stated.filter(|_| !self.is_from_follower()).unwrap_or(Isolation::ReadUncommitted)
    }

    /// Only the first attempt `is_fresh`: by the next, a follower's offsets may be out of date.
    fn attempt(mut self, is_fresh: bool, wakeups: &mut Wakeups) {
        let look = self.look(is_fresh, wakeups);
        let is_follower = self.is_from_follower();
        if look.bytes >= self.request.min_bytes.try_into().unwrap_or(0)
            || look.cannot_wait()
            || self.wanted.len() == 0
            || (is_follower && self.reply.connection().haste.is_pressed())
            || Instant::now() >= self.deadline
            || !self.may_park()
        {
            return self.answer(look);
        }
        let (broker, seen) = (self.broker.clone(), look.into_seen(&self));
        let counted = Counted::new(&broker.metrics.parked_fetches);
        let bell = self.wanted.resting.as_ref().map(|resting| resting.bell.clone());
        let connection = self.reply.connection().clone();
        let watch_more = |watcher: &Arc<dyn Watcher>| {
            (!is_follower || connection.haste.watch(watcher))
                && bell.is_none_or(|bell| bell.watch(watcher))
        };
        await_change_or(&broker, seen, watch_more, self.deadline, wakeups, move |wakeups| {
            drop(counted);
            self.attempt(false, wakeups);
        });
    }

    /// A large fetch that finds no memory to wait in is answered early, and its client asks again.
    fn may_park(&mut self) -> bool {
        let (Some(bytes), None) = (self.reply.parked_bytes(), &self.charge) else { return true };
        let long_polls = &self.reply.connection().pools().long_polls;
        self.charge = (!long_polls.is_spent()).then(|| long_polls.charge(bytes));
        self.charge.is_some()
    }
}
