//! Runs the controller's [`Office`] against the store, the clock and the other brokers.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use klamm_metadata::head::{ControllerEpoch, Head, Role};
use klamm_metadata::office::{Answer, Office, Outcome, TICK, Tenure};
use klamm_metadata::{Command, Image, Sequence};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;
use tracing::{debug, info, warn};

use super::commit::{self, Health};
use super::monitor::Monitor;
use super::store::{Store, StoredHead, Version};
use super::{Cluster, Phase};

const INBOX_CAPACITY: usize = 1024;

type Caller = oneshot::Sender<(Outcome, Sequence)>;

/// The way to a driver, from any thread.
#[derive(Clone)]
pub struct Inbox {
    pub epoch: ControllerEpoch,
    commands: mpsc::Sender<(Command, Caller)>,
    health: Arc<Health>,
}

impl Inbox {
    pub fn is_open(&self) -> bool {
        !self.commands.is_closed()
    }

    pub fn has_store(&self) -> bool {
        self.health.has_store()
    }

    /// The outcome, and a head that holds its effect.
    pub async fn submit(&self, command: Command) -> (Outcome, Sequence) {
        let (caller, answer) = oneshot::channel();
        if self.commands.send((command, caller)).await.is_err() {
            return (Outcome::NotController, Sequence::default());
        }
        answer.await.unwrap_or((Outcome::Unknown, Sequence::default()))
    }
}

struct Driver<'a> {
    cluster: &'a Cluster,
    office: Office<Caller>,
    health: Arc<Health>,
    monitor: Monitor,
    /// Of the committed head.
    version: Version,
    /// The committed head, as of the last time that it stopped naming some chunks.
    garbage_under: watch::Sender<Head>,
}

#[derive(PartialEq, Eq)]
enum Ending {
    /// This broker gave up the role.
    Vacated,
    /// Another has taken over.
    Lost,
}

/// Acts as the controller until it vacates the role or loses it. Returns the sequence of the first
/// head that says so.
pub async fn drive(cluster: &Cluster, store: &Store, tenure: Tenure, version: Version) -> Sequence {
    let stored = StoredHead { head: tenure.head.clone(), version: version.clone() };
    let epoch = stored.head.controller_epoch;
    let mut driver = Driver {
        cluster,
        office: Office::new(tenure, cluster.settings.clone(), fastrand::u64(..), cluster.now()),
        health: Arc::default(),
        monitor: Monitor::default(),
        version,
        garbage_under: watch::Sender::new(stored.head.clone()),
    };
    let (commands, mut inbox) = mpsc::channel(INBOX_CAPACITY);
    *cluster.inbox.lock() = Some(Inbox { epoch, commands, health: driver.health.clone() });
    cluster.feed.offer(stored);

    let mut chores = JoinSet::new();
    let (me, health) = (cluster.me.id, driver.health.clone());
    chores.spawn(commit::hold_lease(store.clone(), health, me, cluster.timing));
    chores.spawn(commit::collect_garbage(store.clone(), driver.garbage_under.subscribe()));

    let ending = driver.run(store, &mut inbox).await;
    drop(chores);
    inbox.close();
    while let Ok((_, caller)) = inbox.try_recv() {
        let _ = caller.send((Outcome::NotController, Sequence::default()));
    }
    let last = driver.office.committed().0.sequence;
    if ending == Ending::Lost {
        warn!(%epoch, "resigned as controller: another has taken over");
        cluster.feed.reread();
        return Sequence(last.0.saturating_add(1));
    }
    info!(%epoch, "gave up the controller's role");
    if cluster.phase() == Phase::Left
        && let Err(cause) = store.release_lease(me).await
    {
        debug!(%cause, "leaving the Lease to lapse");
    }
    last
}

impl Driver<'_> {
    async fn run(
        &mut self,
        store: &Store,
        inbox: &mut mpsc::Receiver<(Command, Caller)>,
    ) -> Ending {
        let cluster = self.cluster;
        let epoch = self.office.committed().0.controller_epoch;
        let mut replaced = cluster.feed.until(|head| head.controller_epoch > epoch).boxed();
        let mut phases = cluster.phase.subscribe();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut commit: Option<BoxFuture<'_, Option<StoredHead>>> = None;
        let mut arrived = Vec::new();
        self.monitor.sync(cluster, self.office.committed().1);
        loop {
            if let Some(next) = self.office.begin_commit(cluster.phase()) {
                let (health, version) = (self.health.clone(), self.version.clone());
                commit = Some(commit::commit(store, health, next, version).boxed());
            }
            tokio::select! {
                Some(stored) = OptionFuture::from(commit.as_mut()) => {
                    commit = None;
                    let Some(stored) = stored else { return Ending::Lost };
                    self.finish_commit(stored);
                    if self.office.committed().0.role == Role::Vacated {
                        return Ending::Vacated;
                    }
                }
                // A successor follows a vacating commit so closely that it may be seen first.
                _ = &mut replaced, if self.office.role() != Role::Vacated => return Ending::Lost,
                1.. = inbox.recv_many(&mut arrived, INBOX_CAPACITY) => {
                    for (command, caller) in arrived.drain(..) {
                        let (has_store, now) = (self.health.has_store(), cluster.now());
                        self.office.handle(command, caller, has_store, now).into_iter().for_each(send);
                    }
                }
                (id, epoch) = self.monitor.next_death() => {
                    if self.office.broker_died(id, epoch) {
                        warn!(broker = %id, "a broker has died: its address refuses connections");
                    }
                }
                _ = ticks.tick() => self.tick(),
                _ = phases.changed() => {}
            }
        }
    }

    fn tick(&mut self) {
        let before = self.office.role();
        self.office.retain_callers(|caller| !caller.is_closed());
        self.office.tick(self.health.has_store(), self.cluster.now());
        if (before, self.office.role()) == (Role::Held, Role::Offered) {
            warn!("hearing no other broker: offering the controller's role before fencing any");
        }
    }

    fn finish_commit(&mut self, stored: StoredHead) {
        self.cluster.feed.offer(stored.clone());
        let (old_head, old_image) = self.office.committed();
        if !old_head.chunks_to_read(None).is_subset(&stored.head.chunks_to_read(None)) {
            self.garbage_under.send_replace(stored.head.clone());
        }
        let old_image = old_image.clone();
        self.version = stored.version;
        self.office.finish_commit(stored.head).into_iter().for_each(send);
        log_transitions(&old_image, self.office.committed().1);
        self.monitor.sync(self.cluster, self.office.committed().1);
    }
}

fn send((caller, outcome, sequence): Answer<Caller>) {
    let _ = caller.send((outcome, sequence));
}

fn log_transitions(before: &Image, after: &Image) {
    for broker in after.brokers() {
        let (id, epoch, state) = (broker.id, broker.epoch, broker.state);
        match before.broker(id).filter(|known| known.epoch == epoch) {
            None => {
                info!(broker = %id, %epoch, address = broker.peer_address(), "broker registered")
            }
            Some(known) if known.state != state => {
                info!(broker = %id, %epoch, ?state, "broker changed state");
            }
            Some(_) => {}
        }
    }
}
