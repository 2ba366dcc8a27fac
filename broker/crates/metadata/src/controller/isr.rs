//! A leader's changes to its ISR, as a compare-and-set on the partition epoch (KIP-497).

use klamm_wire::{ApiError, BrokerEpoch, BrokerId, ErrorCode};

use super::{Controller, election};
use crate::{BrokerState, IsrChange, Partition, Reply};

impl Controller {
    pub(super) fn alter_isr(
        &mut self,
        leader: BrokerId,
        epoch: BrokerEpoch,
        changes: &[IsrChange],
    ) -> Result<Reply, ApiError> {
        self.registered(leader, epoch)?;
        Ok(Reply::Outcomes(changes.iter().map(|change| self.change_isr(leader, change)).collect()))
    }

    fn change_isr(&mut self, leader: BrokerId, change: &IsrChange) -> Result<(), ApiError> {
        let id = change.partition;
        let topic = self.topic_with_id(id.topic)?;
        let Some(current) = topic.partition(id.index) else {
            let message = format!("topic {:?} has no partition {}", topic.name, id.index);
            return Err(ApiError::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message));
        };
        check_epochs(current, leader, change)?;
        check_members(current, leader, change)?;
        let verdict = (change.isr.iter())
            .try_for_each(|&(member, epoch)| self.check_eligible(current, member, epoch));

        // The proposal is spent even if it is refused or changes nothing. After a refusal the leader
        // stops waiting for the proposed replica, so a delayed copy must not succeed once that
        // replica is unfenced.
        let spent = election::next_partition_epoch(current);
        self.revise(id, |partition, min_isr| {
            partition.partition_epoch = spent;
            if verdict.is_ok() {
                admit(partition, change, min_isr);
            }
        });
        verdict
    }

    /// A member is active (KIP-841), and has not restarted since the leader saw it fetch (KIP-903).
    fn check_eligible(
        &self,
        partition: &Partition,
        member: BrokerId,
        epoch: BrokerEpoch,
    ) -> Result<(), ApiError> {
        // A restart takes a broker out of the ISR, so one that is still in it needs no epoch.
        let vouched_for = epoch == BrokerEpoch::NONE && partition.isr.contains(&member);
        let reason = match self.image.broker(member) {
            None => "is not registered".to_owned(),
            Some(broker) if broker.epoch != epoch && !vouched_for => {
                format!("has broker epoch {}, not {epoch}", broker.epoch)
            }
            Some(broker) => match broker.state {
                BrokerState::Fenced => "is fenced".to_owned(),
                BrokerState::ShuttingDown if partition.leader != Some(member) => {
                    "is shutting down".to_owned()
                }
                BrokerState::Active | BrokerState::ShuttingDown | BrokerState::Full => {
                    return Ok(());
                }
            },
        };
        Err(ApiError::new(ErrorCode::INELIGIBLE_REPLICA, format!("replica {member} {reason}")))
    }
}

fn admit(partition: &mut Partition, change: &IsrChange, min_isr: usize) {
    // That spreads a growing internal topic's leaders. A move keeps its leader, as in Kafka.
    let preferred_is_new = partition.moving.is_none()
        && partition.replicas.first().is_some_and(|id| partition.adding.contains(id));
    election::set_isr(partition, change.isr.iter().map(|&(member, _)| member).collect(), min_isr);
    if preferred_is_new {
        election::prefer(partition);
    }
}

fn check_epochs(current: &Partition, leader: BrokerId, change: &IsrChange) -> Result<(), ApiError> {
    let Partition { leader_epoch, partition_epoch, .. } = *current;
    let (code, message) = if change.leader_epoch > leader_epoch
        || change.partition_epoch > partition_epoch
    {
        (ErrorCode::NOT_CONTROLLER, "the leader has newer metadata than this controller".into())
    } else if change.leader_epoch < leader_epoch {
        let message = format!("the leader epoch is {leader_epoch}, not {}", change.leader_epoch);
        (ErrorCode::FENCED_LEADER_EPOCH, message)
    } else if current.leader != Some(leader) {
        (ErrorCode::INVALID_REQUEST, format!("broker {leader} is not the leader"))
    } else if change.partition_epoch < partition_epoch {
        let message =
            format!("the partition epoch is {partition_epoch}, not {}", change.partition_epoch);
        (ErrorCode::INVALID_UPDATE_VERSION, message)
    } else {
        return Ok(());
    };
    Err(ApiError::new(code, message))
}

fn check_members(
    current: &Partition,
    leader: BrokerId,
    change: &IsrChange,
) -> Result<(), ApiError> {
    let proposed = |id: &BrokerId| change.isr.iter().any(|(member, _)| member == id);
    let message = if current.replicas.iter().filter(|id| proposed(id)).count() != change.isr.len() {
        "the proposed ISR repeats a broker, or has one that is not a replica"
    } else if !proposed(&leader) {
        "the proposed ISR lacks the leader"
    } else {
        return Ok(());
    };
    Err(ApiError::new(ErrorCode::INVALID_REQUEST, message))
}
