//! A broker's life: registration, heartbeats, controlled shutdown and fencing.

use std::time::Duration;

use klamm_wire::{ApiError, BrokerEpoch, BrokerId, ErrorCode, TopicId};

use super::{Controller, election};
use crate::{Broker, BrokerState, Heartbeat, Partition, Record, Registration, Reply};

/// A broker's epoch is the upper half of the producer ids that it hands out, which are positive.
const MAX_BROKER_EPOCH: BrokerEpoch = BrokerEpoch(i32::MAX as i64);

/// How long a stopping leader that is alone in an ISR waits for a running follower to catch up.
const SUCCESSOR_WAIT: Duration = Duration::from_secs(3);

/// What a registering broker still has of what it held before.
#[derive(Clone, Copy)]
enum Logs {
    Intact,
    MaybeShortened,
    Lost,
}

impl Controller {
    pub(super) fn register(&mut self, new: Registration, now: Duration) -> Result<Reply, ApiError> {
        validate(&new)?;
        let id = new.id;
        let logs = match self.image.broker(id) {
            Some(old) if old.volume != new.volume && self.sessions.is_live(id, now) => {
                return Err(duplicate(old));
            }
            Some(old) if old.volume != new.volume => Logs::Lost,
            Some(old) if old.incarnation == new.incarnation => {
                self.sessions.hear(id, now);
                return Ok(Reply::Registered(old.epoch));
            }
            // The new process holds the volume's lock, so the old one is dead whatever its session.
            Some(old) if new.clean_epoch == Some(old.epoch) => Logs::Intact,
            Some(_) | None => Logs::MaybeShortened,
        };
        if self.image.last_broker_epoch() >= MAX_BROKER_EPOCH {
            let message = format!("the cluster has used all {MAX_BROKER_EPOCH} broker epochs");
            return Err(ApiError::new(ErrorCode::INVALID_REGISTRATION, message));
        }

        let epoch = BrokerEpoch(self.image.last_broker_epoch().0 + 1);
        self.sessions.restart(id, now);
        // Starting out fenced ends its leaderships, so no leader epoch spans a restart.
        self.emit(Record::Broker(Broker {
            id,
            epoch,
            incarnation: new.incarnation,
            volume: new.volume,
            rack: new.rack,
            endpoints: new.endpoints,
            inter_broker_listener: new.inter_broker_listener,
            state: BrokerState::Fenced,
        }));
        self.revise_all(
            |partition| partition.replicas.contains(&id),
            |partition, min_isr| match logs {
                Logs::Intact => {}
                Logs::MaybeShortened => election::distrust(partition, id, min_isr),
                Logs::Lost => election::forget(partition, id, min_isr),
            },
        );
        Ok(Reply::Registered(epoch))
    }

    pub(super) fn heartbeat(&mut self, beat: Heartbeat, now: Duration) -> Result<Reply, ApiError> {
        let id = beat.id;
        if self.image.broker(id).is_none() && self.sessions.has_left(id) {
            let message = format!("broker {id} has been unregistered");
            return Err(ApiError::new(ErrorCode::BROKER_ID_NOT_REGISTERED, message));
        }
        let state = self.registered(id, beat.epoch)?.state;
        self.sessions.hear(id, now);
        self.confirm_deletions(id, beat.deleted);
        for (partition, epoch) in beat.removed {
            self.revise(partition, |it, _| it.removed.retain(|&removal| removal != (id, epoch)));
        }

        let image = &self.image;
        self.sessions.note_log_ends(id, &beat.log_ends, |partition, epoch| {
            image.partition(partition).is_some_and(|partition| {
                partition.leader_epoch == epoch && partition.awaits_log_end(id)
            })
        });
        let wants_in = beat.caught_up && !beat.shutting_down && !self.sessions.has_left(id);
        let serving = if beat.disk_full { BrokerState::Full } else { BrokerState::Active };
        let changed = self.sessions.note_offline(id, beat.offline);
        match state {
            BrokerState::Active | BrokerState::Full if beat.shutting_down => {
                self.change_state(id, BrokerState::ShuttingDown);
            }
            BrokerState::ShuttingDown => {}
            _ if wants_in && state != serving => self.change_state(id, serving),
            _ => {}
        }
        for partition in beat.log_ends.into_iter().map(|(partition, ..)| partition).chain(changed) {
            self.revise(partition, |_, _| {});
        }

        let may_stop = beat.shutting_down
            && (self.sessions.stopping_for(id, now) >= SUCCESSOR_WAIT
                || !self.expects_successor(id));
        let fenced = self.registered(id, beat.epoch)?.is_fenced();
        Ok(Reply::Heartbeat { fenced, may_stop })
    }

    pub(super) fn leave(&mut self, id: BrokerId, epoch: BrokerEpoch) -> Result<Reply, ApiError> {
        self.registered(id, epoch)?;
        self.sessions.leave(id);
        self.fence(&[id]);
        Ok(Reply::Outcomes(Vec::new()))
    }

    /// The broker, if `epoch` is that of its latest registration.
    pub(super) fn registered(&self, id: BrokerId, epoch: BrokerEpoch) -> Result<&Broker, ApiError> {
        let message = match self.image.broker(id) {
            Some(broker) if broker.epoch == epoch => return Ok(broker),
            Some(broker) => format!("broker {id} has epoch {}, not {epoch}", broker.epoch),
            None => format!("broker {id} is not registered"),
        };
        Err(ApiError::new(ErrorCode::STALE_BROKER_EPOCH, message))
    }

    /// Fences them in one step, so that none is elected in another's place, and all stay eligible.
    pub(super) fn fence(&mut self, brokers: &[BrokerId]) {
        let mut any = false;
        for &id in brokers {
            if self.image.broker(id).is_some_and(|broker| !broker.is_fenced()) {
                self.emit(Record::BrokerState { id, state: BrokerState::Fenced });
                any = true;
            }
        }
        if any {
            self.revise_all(|p| p.isr.iter().any(|member| brokers.contains(member)), |_, _| {});
        }
    }

    fn change_state(&mut self, id: BrokerId, state: BrokerState) {
        self.emit(Record::BrokerState { id, state });
        self.revise_all(
            |p| p.isr.contains(&id) || (p.leader.is_none() && p.replicas.contains(&id)),
            |_, _| {},
        );
        if state == BrokerState::Active {
            self.provide_internal_topics();
        }
    }

    /// Whether `id` still leads a partition that an active follower may soon be able to take over.
    fn expects_successor(&self, id: BrokerId) -> bool {
        let has_active_replica =
            |partition: &Partition| partition.replicas.iter().any(|&id| self.image.is_active(id));
        (self.image.partitions())
            .any(|(_, partition)| partition.leader == Some(id) && has_active_replica(partition))
    }

    fn confirm_deletions(&mut self, broker: BrokerId, mut topics: Vec<TopicId>) {
        topics.retain(|&topic| {
            self.image.deletion(topic).is_some_and(|it| it.unconfirmed.contains(&broker))
        });
        if !topics.is_empty() {
            self.emit(Record::DeletionsConfirmed { broker, topics });
        }
    }
}

fn validate(registration: &Registration) -> Result<(), ApiError> {
    let Registration { id, endpoints, inter_broker_listener, .. } = registration;
    let message = if id.known().is_none() {
        format!("node.id is {id}, and must not be negative")
    } else if !endpoints.iter().any(|endpoint| endpoint.listener == *inter_broker_listener) {
        format!(
            "broker {id} does not advertise its inter-broker listener {inter_broker_listener:?}: \
             add it to advertised.listeners"
        )
    } else {
        return Ok(());
    };
    Err(ApiError::new(ErrorCode::INVALID_REGISTRATION, message))
}

fn duplicate(live: &Broker) -> ApiError {
    let message = format!(
        "node.id {} is in use by a broker with another volume, at {}: give this broker its own id, \
         or stop that one and let its session expire",
        live.id,
        live.peer_address()
    );
    ApiError::new(ErrorCode::DUPLICATE_BROKER_REGISTRATION, message)
}
