//! One fetcher's loop: long-polls a leader, and hands each answer to its partition.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use klamm_replica::Answer;
use klamm_settings::ReplicaSelector;
use klamm_wire::client::Client;
use klamm_wire::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, PartitionData, ReplicaState,
};
use klamm_wire::{EpochEnd, ErrorCode, PartitionId, TopicId};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info, warn};

use super::orders::{Followed, Orders, Source};
use super::session::Session;
use crate::purgatory::Wakeups;
use crate::replication::partition::Surroundings;
use crate::{clock, threads};

/// Names topics by id, and carries the follower's broker epoch and high watermark.
const FETCH_VERSION: i16 = 18;
/// A leader usually learns of its role within moments of its followers, so the first retry is
/// quick. The pause doubles from here up to `replica.fetch.backoff.ms`.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
/// A replaced pod's old address may drop packets, so a slow connect is given up early.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// How soon a throttled partition is looked at again.
const THROTTLE_PAUSE: Duration = Duration::from_millis(100);
/// How long new orders wait for the fetch under way, before it is given up with its connection.
const PATIENCE: Duration = Duration::from_millis(500);

type Failure = Box<dyn Error + Send + Sync>;
type Inbox = watch::Receiver<Arc<Orders>>;

/// Until no more orders can come.
pub(super) async fn run(mut inbox: Inbox, shared: Arc<Surroundings>) {
    threads::wait_for_turns();
    let mut watcher = inbox.clone();
    let dismissed = async { while watcher.changed().await.is_ok() {} };
    let pulling = async {
        loop {
            let orders = inbox.borrow_and_update().clone();
            Fetcher::new(orders, &shared).keep_pulling(&mut inbox).await;
        }
    };
    tokio::select! {
        biased;
        () = dismissed => {}
        () = pulling => {}
    }
}

/// Resolves once there are orders that `inbox` has not seen, and leaves them unseen.
async fn news(inbox: &Inbox) {
    if inbox.clone().changed().await.is_err() {
        std::future::pending().await
    }
}

struct Fetcher<'a> {
    orders: Arc<Orders>,
    shared: &'a Surroundings,
    session: Session,
    /// The partitions whose last answer was an error.
    pauses: HashMap<PartitionId, Pause>,
    /// Where the next request starts. It moves on, since a full response favours the first, and
    /// the leader takes turns only within a session.
    first: PartitionId,
    /// Zero while the leader answers.
    reconnect_pause: Duration,
}

struct Pause {
    length: Duration,
    until: Instant,
}

impl<'a> Fetcher<'a> {
    fn new(orders: Arc<Orders>, shared: &'a Surroundings) -> Self {
        Self {
            orders,
            shared,
            session: Session::default(),
            pauses: HashMap::new(),
            first: PartitionId { topic: TopicId::NONE, index: 0 },
            reconnect_pause: Duration::ZERO,
        }
    }

    /// Returns when new orders call for a fresh start.
    async fn keep_pulling(&mut self, inbox: &mut Inbox) {
        while let Err(error) = self.pull(inbox).await {
            if self.reconnect_pause.is_zero() {
                let Source { leader, address, .. } = &self.orders.source;
                info!(%leader, address, %error, "cannot fetch from a leader; retrying");
            }
            self.reconnect_pause = self.longer(self.reconnect_pause);
            if timeout(self.reconnect_pause, news(inbox)).await.is_ok() {
                return;
            }
        }
    }

    fn longer(&self, pause: Duration) -> Duration {
        (pause * 2).min(self.shared.settings.replica_fetch_backoff).max(FIRST_PAUSE)
    }

    async fn pull(&mut self, inbox: &mut Inbox) -> Result<(), Failure> {
        let (settings, source) = (&self.shared.settings, &self.orders.source);
        // The leader keeps one session under this name.
        let client_id = format!("broker-{}-fetcher-{}", settings.node_id, source.number);
        let dialer = self.shared.gate.dialer();
        let mut client = tokio::select! {
            client = timeout(CONNECT_TIMEOUT, dialer.connect(&source.address, &client_id)) => client??,
            () = news(inbox) => return Ok(()),
        };
        self.session.restart(self.orders.partitions());
        while self.take_orders(inbox) {
            let (request, wait) = self.next_request();
            if self.session.is_empty() {
                self.session.restart(self.orders.partitions());
                _ = timeout(wait, news(inbox)).await;
                continue;
            }
            let limit = wait + settings.replica_socket_timeout;
            let Some(response) = timeout(limit, fetch(&mut client, &request, inbox)).await?? else {
                break;
            };
            if !response.error_code.is_ok() {
                return Err(refusal(response.error_code));
            }
            self.reconnect_pause = Duration::ZERO;
            let mut wakeups = Wakeups::default();
            for topic in response.responses {
                for data in topic.partitions {
                    let id = PartitionId { topic: topic.topic_id, index: data.partition_index };
                    self.take_in(id, data, &mut wakeups);
                }
            }
            self.session.answered(response.session_id);
            wakeups.run();
        }
        Ok(())
    }

    /// Returns false if there are new orders, and they need another connection.
    fn take_orders(&mut self, inbox: &mut Inbox) -> bool {
        let newest = inbox.borrow_and_update().clone();
        if Arc::ptr_eq(&newest, &self.orders) {
            return true;
        }
        // Against its own orders, since it may have missed some in between.
        for id in self.orders.differences(&newest) {
            self.pauses.remove(&id);
            self.session.due.insert(id);
        }
        let has_same_source = newest.source == self.orders.source;
        self.orders = newest;
        has_same_source
    }

    /// The request, and how long it may wait: no longer than until a paused partition is due.
    fn next_request(&mut self) -> (FetchRequest, Duration) {
        let settings = &self.shared.settings;
        let now = Instant::now();
        let mut wait = settings.replica_fetch_wait_max;
        let (replica_id, replica_epoch) = (settings.node_id, self.orders.source.my_epoch);
        let mut request = FetchRequest {
            replica_state: ReplicaState { replica_id, replica_epoch },
            min_bytes: saturating_i32(settings.replica_fetch_min_bytes),
            max_bytes: saturating_i32(settings.replica_fetch_response_max_bytes),
            ..self.session.request()
        };
        let due = std::mem::take(&mut self.session.due);
        for &id in due.range(self.first..).chain(due.range(..self.first)) {
            let followed = self.orders.get(id);
            let pause = followed.and_then(|followed| self.pause_of(followed, now));
            wait = wait.min(pause.unwrap_or(wait));
            let wanted = followed.filter(|_| pause.is_none()).and_then(|it| self.wanted(it));
            // Other partitions change only by the leader's answers, and by new orders.
            if followed.is_some_and(|it| wanted.is_none() || it.throttled_to.is_some()) {
                self.session.due.insert(id);
            }
            self.session.tell(&mut request, id, wanted);
        }
        (FetchRequest { max_wait_ms: saturating_i32(wait.as_millis()), ..request }, wait)
    }

    fn pause_of(&self, followed: &Followed, now: Instant) -> Option<Duration> {
        if let Some(pause) =
            self.pauses.get(&followed.partition.name.id).filter(|it| it.until > now)
        {
            return Some(pause.until - now + Duration::from_millis(1));
        }
        let rate = followed.throttled_to?;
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
        let Some((followed, asked)) = self.orders.get(id).zip(self.session.asked(id)) else {
            return;
        };
        let Followed { partition, epoch, throttled_to } = followed;
        let asked_from = EpochEnd { epoch: asked.last_fetched_epoch, offset: asked.fetch_offset };
        self.session.due.insert(id);
        if throttled_to.is_some() {
            self.shared.inbound.spend(data.records.len());
        }
        if !data.records.is_empty() {
            self.shared.metrics.replication_bytes_in.inc_by(data.records.len() as u64);
            self.first = PartitionId { index: id.index.saturating_add(1), ..id };
        }

        let outcome = answer_in(data, asked_from)
            .and_then(|answer| Ok(partition.follow(*epoch, asked_from, answer, wakeups)?));
        let Err(error) = outcome else {
            self.pauses.remove(&id);
            return;
        };
        // Leadership changes cause brief errors. One that outlasts the quick retries is news.
        let before = self.pauses.get(&id).map_or(Duration::ZERO, |pause| pause.length);
        let pause = self.longer(before);
        if pause != before && pause == self.longer(pause) {
            warn!(partition = %partition.name, leader = %self.orders.source.leader, %error, "cannot follow");
        } else {
            debug!(partition = %partition.name, %error, "cannot follow");
        }
        self.pauses.insert(id, Pause { length: pause, until: Instant::now() + pause });
    }
}

/// New orders hurry the leader's answer. `None` if it does not come all the same.
async fn fetch(
    client: &mut Client,
    request: &FetchRequest,
    inbox: &Inbox,
) -> Result<Option<FetchResponse>, Failure> {
    let out_of_patience = async {
        news(inbox).await;
        sleep(PATIENCE).await;
    };
    tokio::select! {
        biased;
        response = client.send_in_haste(FETCH_VERSION, request, news(inbox)) => Ok(Some(response?)),
        () = out_of_patience => Ok(None),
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
        code @ ErrorCode::OFFSET_OUT_OF_RANGE => {
            Answer::out_of_range(asked_from, log_start).ok_or_else(|| refusal(code))
        }
        code => Err(refusal(code)),
    }
}

fn refusal(code: ErrorCode) -> Failure {
    format!("the leader answered {code}").into()
}

fn saturating_i32(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}
