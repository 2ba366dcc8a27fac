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
use crate::threads::Courtesy;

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
        last_ms: i64,
    },
}

/// What is known of the records after one commit.
#[derive(Clone, Copy)]
struct Search {
    clear_until: Offset,
    /// Of the record there.
    first_ms: Option<i64>,
    /// The last record's timestamp, and the high watermark that it was read at.
    last: Option<(i64, Offset)>,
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
        courtesy: &Courtesy,
    ) -> HashMap<Commit, Backlog> {
        let mut searches = self.searches.lock();
        let resumed = |commit| searches.get(&commit).copied();
        let commits = commits.inspect(|_| courtesy.step());
        *searches =
            commits.map(|it| (it, resumed(it).unwrap_or(Search::starting_at(it.1)))).collect();

        // The map's order differs each time, so a leader's limit on reading starves no commit.
        let mut by_leader = BTreeMap::<BrokerId, Vec<_>>::new();
        for (&commit, search) in &*searches {
            courtesy.step();
            if let Some(leader) = hosted.image().partition(commit.0).and_then(|it| it.leader) {
                by_leader.entry(leader).or_default().push((commit, search.position(commit.0)));
            }
        }
        let mut backlogs = HashMap::with_capacity(searches.len());
        for (commit, answer) in self.ask(broker, hosted, by_leader, courtesy) {
            courtesy.step();
            if let Some(search) = searches.get_mut(&commit).filter(|_| answer.error_code.is_ok()) {
                // A group may commit any offset, also one beyond the end.
                let records = answer.high_watermark.0.saturating_sub(commit.1.0).max(0);
                backlogs
                    .insert(commit, Backlog { records, times: search.advance(commit.1, &answer) });
            }
        }
        backlogs
    }

    fn ask(
        &self,
        broker: &Arc<Broker>,
        hosted: &Hosted,
        mut by_leader: BTreeMap<BrokerId, Vec<(Commit, Position)>>,
        courtesy: &Courtesy,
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
        let backlogs = describe_backlogs(hosted, &positions).inspect(|_| courtesy.step());
        let mut answered: Vec<_> = commits.into_iter().zip(backlogs).collect();
        while let Ok((commits, answers)) =
            arrivals.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            answered.extend(commits.into_iter().zip(answers.into_iter().flatten()));
        }
        answered
    }
}

impl Search {
    fn starting_at(offset: Offset) -> Self {
        Self { clear_until: offset, first_ms: None, last: None }
    }

    fn position(self, id: PartitionId) -> Position {
        Position {
            topic_id: id.topic,
            partition: id.index,
            offset: self.clear_until,
            has_first: self.first_ms.is_some(),
            has_last_below: self.last.map_or(Offset::NONE, |(_, high_watermark)| high_watermark),
        }
    }

    fn advance(&mut self, committed: Offset, answer: &wire::Backlog) -> Option<Times> {
        // Retention or an unclean election may have taken the record that was found.
        let is_there = (answer.log_start..answer.high_watermark).contains(&self.clear_until);
        let known = |timestamp_ms: i64| (timestamp_ms >= 0).then_some(timestamp_ms);
        self.first_ms = known(answer.first_ms).or(self.first_ms.filter(|_| is_there));
        self.clear_until = answer.clear_until.min(answer.high_watermark).max(committed);
        self.last = known(answer.last_ms).map(|it| (it, answer.high_watermark)).or(self.last);
        match self.first_ms {
            Some(first_ms) => {
                Some(Times::Between { first_ms, last_ms: self.last.map_or(first_ms, |it| it.0) })
            }
            None => (self.clear_until >= answer.high_watermark).then_some(Times::Nothing),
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
