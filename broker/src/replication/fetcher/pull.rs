//! One fetcher's loop: long-polls a leader, and hands each answer to its partition.

use std::convert::Infallible;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use klamm_replica::Answer;
use klamm_settings::ReplicaSelector;
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, PartitionData, ReplicaState};
use klamm_wire::{EpochEnd, ErrorCode, PartitionId};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info, warn};

use super::session::Session;
use super::{Followed, Orders};
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::partition::Surroundings;

/// Names topics by id, and carries the follower's broker epoch and high watermark.
const FETCH_VERSION: i16 = 18;
/// A leader usually learns of its role within moments of its followers, so the first retry is
/// quick. The pause doubles from here up to `replica.fetch.backoff.ms`.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
/// A replaced pod's old address may drop packets, so a slow connect is given up early.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// How soon a throttled partition is looked at again.
const THROTTLE_PAUSE: Duration = Duration::from_millis(100);

type Failure = Box<dyn Error + Send + Sync>;

/// New orders cut short the fetch under way, and its connection with it.
pub(super) async fn run(mut orders: watch::Receiver<Arc<Orders>>, shared: Arc<Surroundings>) {
    loop {
        let current = orders.borrow_and_update().clone();
        let mut fetcher = Fetcher::new(&current, &shared);
        tokio::select! {
            changed = orders.changed() => if changed.is_err() { return },
            never = fetcher.keep_pulling() => match never {},
        }
    }
}

struct Fetcher<'a> {
    orders: &'a Orders,
    shared: &'a Surroundings,
    session: Session,
    /// One for each partition of the orders.
    cursors: Vec<Cursor>,
    /// Where the next request starts. It moves on, since a full response favours the first, and
    /// the leader takes turns only within a session.
    first: usize,
    /// Zero while the leader answers.
    reconnect_pause: Duration,
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    /// What the fetch under way asked for.
    asked_from: Option<EpochEnd>,
    pause: Duration,
    paused_until: Option<Instant>,
}

impl<'a> Fetcher<'a> {
    fn new(orders: &'a Orders, shared: &'a Surroundings) -> Self {
        let cursors = vec![Cursor::default(); orders.partitions.len()];
        let session = Session::default();
        Self { orders, shared, session, cursors, first: 0, reconnect_pause: Duration::ZERO }
    }

    async fn keep_pulling(&mut self) -> Infallible {
        let (leader, address) = (self.orders.leader, self.orders.address.as_str());
        loop {
            let Err(error) = self.pull().await;
            if self.reconnect_pause.is_zero() {
                info!(%leader, address, %error, "cannot fetch from a leader; retrying");
            }
            self.reconnect_pause = self.longer(self.reconnect_pause);
            sleep(self.reconnect_pause).await;
        }
    }

    fn longer(&self, pause: Duration) -> Duration {
        (pause * 2).min(self.shared.settings.replica_fetch_backoff).max(FIRST_PAUSE)
    }

    async fn pull(&mut self) -> Result<Infallible, Failure> {
        let settings = &self.shared.settings;
        // The leader keeps one session under this name.
        let client_id = format!("broker-{}-fetcher-{}", settings.node_id, self.orders.number);
        let dialer = self.shared.gate.dialer();
        let connect = dialer.connect(&self.orders.address, &client_id);
        let mut client = timeout(CONNECT_TIMEOUT, connect).await??;
        self.session.restart(self.cursors.len());
        loop {
            let (request, wait) = self.next_request();
            if self.session.is_empty() {
                self.session.restart(self.cursors.len());
                sleep(wait).await;
                continue;
            }
            let fetch = client.send_version(FETCH_VERSION, &request);
            let response = timeout(wait + settings.replica_socket_timeout, fetch).await??;
            if !response.error_code.is_ok() {
                return Err(format!("the leader answered {}", response.error_code).into());
            }
            self.reconnect_pause = Duration::ZERO;
            self.session.answered(response.session_id);
            let mut wakeups = Wakeups::default();
            for topic in response.responses {
                for data in topic.partitions {
                    let id = PartitionId { topic: topic.topic_id, index: data.partition_index };
                    self.take_in(id, data, &mut wakeups);
                }
            }
            wakeups.run();
        }
    }

    /// The request, and how long it may wait: no longer than until a paused partition is due.
    fn next_request(&mut self) -> (FetchRequest, Duration) {
        let settings = &self.shared.settings;
        let now = Instant::now();
        let mut wait = settings.replica_fetch_wait_max;
        let (replica_id, replica_epoch) = (settings.node_id, self.orders.my_epoch);
        let mut request = FetchRequest {
            replica_state: ReplicaState { replica_id, replica_epoch },
            min_bytes: saturating_i32(settings.replica_fetch_min_bytes),
            max_bytes: saturating_i32(settings.replica_fetch_response_max_bytes),
            ..self.session.request()
        };
        for position in (self.first..self.cursors.len()).chain(0..self.first) {
            let followed = &self.orders.partitions[position];
            let wanted = match self.pause_of(position, now) {
                Some(pause) => {
                    wait = wait.min(pause);
                    None
                }
                None => self.wanted(followed),
            };
            self.cursors[position].asked_from = (wanted.as_ref())
                .map(|it| EpochEnd { epoch: it.last_fetched_epoch, offset: it.fetch_offset });
            self.session.tell(&mut request, (position, followed.partition.name.id), wanted);
        }
        (FetchRequest { max_wait_ms: saturating_i32(wait.as_millis()), ..request }, wait)
    }

    fn pause_of(&self, position: usize, now: Instant) -> Option<Duration> {
        if let Some(until) = self.cursors[position].paused_until.filter(|&until| until > now) {
            return Some(until - now + Duration::from_millis(1));
        }
        let rate = self.orders.partitions[position].throttled_to?;
        (self.shared.inbound.allowance(rate, clock::uptime()) == 0).then_some(THROTTLE_PAUSE)
    }

    fn wanted(&self, followed: &Followed) -> Option<FetchPartition> {
        let (settings, standing) = (&self.shared.settings, followed.partition.standing()?);
        let mut wanted = FetchPartition {
            partition: followed.partition.name.id.index,
            current_leader_epoch: followed.epoch,
            fetch_offset: standing.end.offset,
            last_fetched_epoch: standing.end.epoch,
            log_start_offset: standing.start,
            partition_max_bytes: saturating_i32(settings.replica_fetch_max_bytes),
            ..FetchPartition::default()
        };
        if let Some(rate) = followed.throttled_to {
            wanted.partition_max_bytes = wanted.partition_max_bytes.min(saturating_i32(rate));
        }
        // Hearing of each commit at once costs a round trip, which only consumers here are worth.
        if settings.replica_selector == ReplicaSelector::SameRack {
            wanted.high_watermark = standing.high_watermark;
        }
        Some(wanted)
    }

    fn take_in(&mut self, id: PartitionId, data: PartitionData, wakeups: &mut Wakeups) {
        let partitions = &self.orders.partitions;
        let Ok(position) = partitions.binary_search_by_key(&id, |f| f.partition.name.id) else {
            return;
        };
        let Some(asked_from) = self.cursors[position].asked_from.take() else { return };
        let Followed { partition, epoch, throttled_to } = &partitions[position];
        if throttled_to.is_some() {
            self.shared.inbound.spend(data.records.len());
        }
        if !data.records.is_empty() {
            self.shared.metrics.replication_bytes_in.inc_by(data.records.len() as u64);
            self.first = (position + 1) % partitions.len();
        }

        let outcome = answer_in(data, asked_from)
            .and_then(|answer| Ok(partition.follow(*epoch, asked_from, answer, wakeups)?));
        let Err(error) = outcome else {
            self.cursors[position] = Cursor::default();
            return;
        };
        // Leadership changes cause brief errors. One that outlasts the quick retries is news.
        let before = self.cursors[position].pause;
        let pause = self.longer(before);
        if pause != before && pause == self.longer(pause) {
            warn!(partition = %partition.name, leader = %self.orders.leader, %error, "cannot follow");
        } else {
            debug!(partition = %partition.name, %error, "cannot follow");
        }
        self.cursors[position] =
            Cursor { asked_from: None, pause, paused_until: Some(Instant::now() + pause) };
    }
}

fn answer_in(data: PartitionData, asked_from: EpochEnd) -> Result<Answer, Failure> {
    let PartitionData { high_watermark, log_start_offset: log_start, diverging_epoch, .. } = data;
    match data.error_code {
        ErrorCode::NONE if diverging_epoch.end_offset.known().is_some() => {
            let (epoch, offset) = (diverging_epoch.epoch, diverging_epoch.end_offset);
            Ok(Answer::Diverging(EpochEnd { epoch, offset }))
        }
        ErrorCode::NONE => {
            let records = data.records.into_bytes().unwrap_or_default();
            Ok(Answer::Records { records, high_watermark, log_start })
        }
        code @ ErrorCode::OFFSET_OUT_OF_RANGE => Answer::out_of_range(asked_from, log_start)
            .ok_or_else(|| format!("the leader answered {code}").into()),
        code => Err(format!("the leader answered {code}").into()),
    }
}

fn saturating_i32(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}
