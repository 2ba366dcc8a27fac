//! How far committed offsets are behind their partitions. A coordinator asks the leaders when it is
//! scraped, so a cluster that nobody watches does nothing.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use klamm_metadata::Image;
use klamm_wire::messages::describe_backlogs::{
    self as wire, DescribeBacklogsRequest, DescribeBacklogsResponse, Position,
};
use klamm_wire::{BrokerId, Offset, PartitionId};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::broker::Broker;
use crate::courier::{Courier, ENTRIES_PER_REQUEST, Parcel};
use crate::replication::{Hosted, describe_backlogs};

/// The longest that a silent leader holds up a scrape.
const PATIENCE: Duration = Duration::from_secs(1);

pub type Commit = (PartitionId, Offset);

/// What follows one committed offset.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub records: i64,
    /// `None` if the leader had no time left to look.
    pub times: Option<Times>,
}

#[derive(Clone, Copy)]
pub enum Times {
    /// Nothing is unread but transaction markers, or records without timestamps.
    Nothing,
    Between {
        first_ms: i64,
        newest_ms: i64,
    },
}

/// How far the search for a commit's first unread record has come.
#[derive(Clone, Copy)]
enum Search {
    ClearUntil(Offset),
    Found { first_ms: i64 },
}

pub struct Backlogs {
    courier: Courier<DescribeBacklogsRequest>,
    /// Of the last call's commits, so that a group that stands still costs no reads of the disk.
    searches: Mutex<HashMap<Commit, Search>>,
}

impl Backlogs {
    pub fn new(event_loop: Handle) -> Self {
        Self { courier: Courier::new(event_loop), searches: Mutex::default() }
    }

    pub fn forget_departed(&self, image: &Image) {
        self.courier.forget_departed(image);
    }

    /// Blocks. It leaves out the commits whose partition has no leader that answers.
    pub fn measure(
        &self,
        broker: &Arc<Broker>,
        hosted: &Hosted,
        commits: impl Iterator<Item = Commit>,
    ) -> HashMap<Commit, Backlog> {
        let mut searches = self.searches.lock();
        let resumed = |commit| searches.get(&commit).copied();
        *searches =
            commits.map(|it| (it, resumed(it).unwrap_or(Search::ClearUntil(it.1)))).collect();

        // The map's order differs each time, so a leader's limit on reading starves no commit.
        let mut by_leader = BTreeMap::<BrokerId, Vec<_>>::new();
        for (&commit, search) in &*searches {
            if let Some(leader) = hosted.image().partition(commit.0).and_then(|it| it.leader) {
                by_leader.entry(leader).or_default().push((commit, search.position(commit)));
            }
        }
        let mut backlogs = HashMap::with_capacity(searches.len());
        for (commit, answer) in self.ask(broker, hosted, by_leader) {
            if let Some(search) = searches.get_mut(&commit).filter(|_| answer.error_code.is_ok()) {
                // A group may commit any offset, also one beyond the end.
                let records = answer.high_watermark.0.saturating_sub(commit.1.0).max(0);
                backlogs.insert(commit, Backlog { records, times: search.advance(&answer) });
            }
        }
        backlogs
    }

    fn ask(
        &self,
        broker: &Arc<Broker>,
        hosted: &Hosted,
        mut by_leader: BTreeMap<BrokerId, Vec<(Commit, Position)>>,
    ) -> Vec<(Commit, wire::Backlog)> {
        let deadline = Instant::now() + PATIENCE;
        let own = by_leader.remove(&broker.settings.node_id).unwrap_or_default();
        let (sender, arrivals) = mpsc::channel();
        for (leader, questions) in by_leader {
            for part in questions.chunks(ENTRIES_PER_REQUEST) {
                let (commits, positions): (Vec<_>, _) = part.iter().cloned().unzip();
                let (request, sender) = (DescribeBacklogsRequest { positions }, sender.clone());
                let done = move |answers, _: &mut _| _ = sender.send((commits, answers));
                self.courier.send(broker, leader, request, Box::new(done));
            }
        }
        drop(sender);

        let (commits, positions): (Vec<_>, Vec<_>) = own.into_iter().unzip();
        let mut answered: Vec<_> =
            commits.into_iter().zip(describe_backlogs(hosted, &positions)).collect();
        while let Ok((commits, answers)) =
            arrivals.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            answered.extend(commits.into_iter().zip(answers.into_iter().flatten()));
        }
        answered
    }
}

impl Search {
    fn position(self, (id, committed): Commit) -> Position {
        let (offset, wants_first) = match self {
            Self::ClearUntil(offset) => (offset, true),
            Self::Found { .. } => (committed, false),
        };
        Position { topic_id: id.topic, partition: id.index, offset, wants_first }
    }

    fn advance(&mut self, answer: &wire::Backlog) -> Option<Times> {
        if let Self::ClearUntil(_) = self {
            *self = match answer.first_ms {
                first_ms @ 0.. => Self::Found { first_ms },
                _ => Self::ClearUntil(answer.clear_until),
            };
        }
        match *self {
            Self::Found { first_ms } => {
                Some(Times::Between { first_ms, newest_ms: answer.newest_ms })
            }
            Self::ClearUntil(offset) => (offset >= answer.high_watermark).then_some(Times::Nothing),
        }
    }
}

/// With one key for all, each goes in a request of its own.
impl Parcel for DescribeBacklogsRequest {
    type Request = Self;
    type Key = ();
    type Receipt = Vec<wire::Backlog>;

    const TIMEOUT: Duration = PATIENCE;

    fn key(&self) {}

    fn entries(&self) -> usize {
        self.positions.len()
    }

    fn pack(mut parcels: Vec<Self>) -> Self {
        parcels.pop().unwrap_or_default()
    }

    fn unpack(response: DescribeBacklogsResponse) -> Vec<((), Self::Receipt)> {
        vec![((), response.backlogs)]
    }
}
