//! Registration and heartbeats, on a connection of their own to each controller in turn.

use klamm_metadata::head::ControllerEpoch;
use klamm_metadata::member::{Heard, Member, Situation};
use klamm_metadata::office::Response;
use klamm_metadata::{Command, Registration, Sequence};
use tokio::time::sleep;
use tracing::{info, warn};

use super::backoff::Backoff;
use super::peer::{Failure, Peer};
use super::{Cluster, ClusterError, Phase};

struct Attendant<'a> {
    cluster: &'a Cluster,
    member: Member,
}

/// When the next message is due, unless something changes first.
enum Pace {
    Interval,
    Soon,
    Now,
}

/// Keeps this broker registered and its session alive. Returns only if it is turned away.
pub async fn attend(cluster: &Cluster) -> ClusterError {
    let Cluster { me, settings, identity, .. } = cluster;
    let registration = Registration {
        id: me.id,
        incarnation: me.incarnation,
        volume: me.volume,
        rack: settings.broker_rack.clone(),
        endpoints: identity.endpoints.clone(),
        inter_broker_listener: settings.inter_broker_listener_name.clone(),
        clean_epoch: identity.clean_epoch,
    };
    let mut attendant = Attendant { cluster, member: Member::new(registration, cluster.timing) };
    loop {
        let seen = cluster.feed.until(|head| head.active_controller().is_some()).await;
        let epoch = seen.stored.head.controller_epoch;
        let peer = Peer::new(seen.stored.head.controller.address.clone(), &cluster.gate);
        drop(seen);
        tokio::select! {
            biased;
            () = cluster.feed.tenure_ended(epoch) => {}
            error = attendant.attend(peer, epoch) => return error,
        }
    }
}

impl Attendant<'_> {
    async fn attend(&mut self, mut peer: Peer, epoch: ControllerEpoch) -> ClusterError {
        let cluster = self.cluster;
        let interval = cluster.timing.heartbeat_interval;
        let mut reports = cluster.report.subscribe();
        let mut phases = cluster.phase.subscribe();
        let mut disk = cluster.disk_full.subscribe();
        let mut backoff = Backoff::up_to(interval);
        let mut lost = false;
        loop {
            let seen = cluster.feed.until(|head| head.controller_epoch == epoch).await;
            let controller = seen.stored.head.controller.id;
            reports.mark_unchanged();
            phases.mark_unchanged();
            disk.mark_unchanged();
            let due = sleep(interval);
            let (command, limit) = (self.next_command(), cluster.timing.session_timeout);
            let answer = cluster.ask(&mut peer, &seen, command, limit).await;
            drop(seen);
            *cluster.controller_at.lock() = peer.answered_at.map(|socket| (epoch, socket));
            let pace = match answer {
                Ok(response) => {
                    if std::mem::take(&mut lost) {
                        info!(%controller, "the controller answers again");
                    }
                    match self.handle(response, epoch) {
                        Ok(pace) => pace,
                        Err(error) => return error,
                    }
                }
                Err(cause) => {
                    if !std::mem::replace(&mut lost, true) {
                        warn!(%controller, %cause, "cannot reach the controller");
                    }
                    if let Failure::Dead = cause {
                        cluster.candidacy.lock().found_dead(epoch, cluster.now());
                        cluster.controller_died.notify_one();
                    }
                    Pace::Soon
                }
            };
            match pace {
                Pace::Now => backoff.reset(),
                Pace::Soon => tokio::select! {
                    () = backoff.pause() => {}
                    _ = reports.changed() => {}
                },
                Pace::Interval => {
                    backoff.reset();
                    tokio::select! {
                        () = due => {}
                        () = peer.closed() => backoff.pause().await,
                        _ = reports.changed() => {}
                        _ = phases.changed() => {}
                        _ = disk.changed() => {}
                    }
                }
            }
        }
    }

    fn situation(&self) -> Situation {
        let cluster = self.cluster;
        let (followed, disk_full) = (cluster.feed.sequence(), *cluster.disk_full.borrow());
        Situation { phase: cluster.phase(), followed, disk_full, now: cluster.now() }
    }

    fn next_command(&self) -> Option<Command> {
        let situation = self.situation();
        if situation.phase > Phase::Serving && !self.member.is_registered() {
            self.cluster.handed_off_at.send_replace(Some(Sequence::default()));
        }
        self.member.next_command(&self.cluster.report.borrow(), situation)
    }

    fn handle(&mut self, response: Response, epoch: ControllerEpoch) -> Result<Pace, ClusterError> {
        let (cluster, situation) = (self.cluster, self.situation());
        if response.is_from_controller() {
            cluster.candidacy.lock().heard(epoch, response.has_store, situation.now);
        }
        match self.member.handle(response, situation) {
            Heard::Settled => Ok(Pace::Interval),
            Heard::Unsettled => Ok(Pace::Soon),
            Heard::Registered(epoch) => {
                cluster.epoch.send_replace(Some(epoch));
                Ok(Pace::Now)
            }
            Heard::HandedOff(sequence) => {
                cluster.handed_off_at.send_replace(Some(sequence));
                Ok(Pace::Interval)
            }
            Heard::Dropped(refusal) => {
                warn!(%refusal, "the controller has dropped this broker's registration: renewing it");
                Ok(Pace::Soon)
            }
            Heard::Unregistered => {
                warn!("this broker has been unregistered");
                cluster.advance(Phase::HandingOff);
                cluster.epoch.send_replace(None);
                cluster.unregistered.notify_one();
                Ok(Pace::Interval)
            }
            Heard::Duplicate(refusal) => {
                warn!(%refusal, "waiting for the session of another broker with this node.id to end");
                Ok(Pace::Soon)
            }
            Heard::TurnedAway(refusal) => Err(ClusterError::Refused(refusal)),
        }
    }
}
