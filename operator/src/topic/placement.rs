//! Decides how many partitions a topic gets, and on which brokers. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::jiff::SignedDuration;
use klamm_metadata::{MAX_PARTITIONS_PER_REQUEST, Placed, Scope, rebalance};
use klamm_wire::BrokerId;

use super::observe::{LivePartition, LiveTopic};
use super::plan::{Observed, Step};
use super::resource::TopicSpec;
use crate::admin::Placement;
use crate::cluster::{KafkaCluster, names};
use crate::status::{READY, Verdict, listed};

pub const MOVING: &str = "MovingReplicas";
const NOT_ENOUGH_BROKERS: &str = "NotEnoughBrokers";
const WAITING_FOR_BROKERS: &str = "WaitingForBrokers";

/// How long a broker that is down holds up placement. A restart is worth waiting for, since
/// partitions placed without a broker would have to be moved; an outage must not stop new topics.
const RESTART_PATIENCE: SignedDuration = SignedDuration::from_mins(2);

pub fn creation(spec: &TopicSpec, observed: &Observed) -> Result<Placement, Verdict> {
    if !spec.assignments.is_empty() {
        check_named_brokers(spec.assignments.iter().flatten(), observed)?;
        return Ok(Placement::Explicit(spec.assignments.clone()));
    }
    check_broker_count(spec.replication_factor().unwrap_or(1), observed.cluster)?;
    check_all_serving(observed)?;
    let partitions = spec.partition_count().map(|wanted| after_one_step(0, wanted));
    Ok(Placement::Counts { partitions, replicas: spec.replicas })
}

/// `earlier` are the steps that will be taken first.
pub fn growth(
    spec: &TopicSpec,
    live: &LiveTopic,
    earlier: &[Step],
    observed: &Observed,
) -> Result<Option<Step>, Verdict> {
    let count = live.partitions.len();
    let Some(wanted) = spec.partition_count().filter(|&wanted| wanted != count) else {
        return Ok(None);
    };
    if wanted < count {
        let remedy = match spec.assignments.len() {
            0 => format!("set spec.partitions to {count}"),
            _ => "list them all in spec.assignments".to_owned(),
        };
        let message = format!("the topic has {count} partitions and cannot lose any; {remedy}");
        return Err(Verdict::blocked("TooFewPartitions", message));
    }
    let assignments = spec.assignments.get(count..).unwrap_or_default();
    if let Some(first) = assignments.first() {
        check_named_brokers(assignments.iter().flatten(), observed)?;
        // The brokers refuse new partitions with another number of replicas than the first.
        let aims_first =
            |step: &Step| matches!(step, Step::Move(moves) if moves.iter().any(|it| it.0 == 0));
        if !earlier.iter().any(aims_first)
            && live.partitions.first().is_some_and(|it| it.target.len() != first.len())
        {
            return Ok(None);
        }
    } else {
        check_all_serving(observed)?;
    }
    let (partitions, assignments) = (after_one_step(count, wanted), assignments.to_vec());
    Ok(Some(Step::Grow { partitions, assignments }))
}

/// The moves to start now. The controller ends each only once its new replicas are in sync.
pub fn moves(
    spec: &TopicSpec,
    live: &LiveTopic,
    observed: &Observed,
) -> Result<Option<Step>, Verdict> {
    let mut moves = match spec.replication_factor() {
        _ if !spec.assignments.is_empty() => assign(&spec.assignments, live, observed)?,
        Some(wanted) => resize(wanted, live, observed)?,
        None => Vec::new(),
    };
    // All moves share one throttle, and too many at once might never catch up with producers.
    let is_moving = |index: usize| live.partitions[index].moving_from.is_some();
    let limit = usize::try_from(observed.cluster.spec.rebalance.concurrent_moves).unwrap_or(1);
    let mut free =
        limit.saturating_sub((0..live.partitions.len()).filter(|&it| is_moving(it)).count());
    moves.retain(|&(index, _)| {
        is_moving(index) || free.checked_sub(1).inspect(|&fewer| free = fewer).is_some()
    });
    Ok((!moves.is_empty()).then_some(Step::Move(moves)))
}

/// How many partitions are not where the spec wants them yet. A rebalance keeps a topic ready.
pub fn progress(spec: &TopicSpec, live: &LiveTopic) -> Option<Verdict> {
    let factor = spec.replication_factor()?;
    let is_left = |&(index, partition): &(usize, &LivePartition)| match spec.assignments.get(index)
    {
        Some(wanted) => partition.moving_from.is_some() || partition.target != *wanted,
        None => partition.replicas() != factor || partition.target.len() != factor,
    };
    let left = live.partitions.iter().enumerate().filter(is_left).count();
    let message = || format!("{left} of {} partitions are still to move", live.partitions.len());
    (left > 0).then(|| Verdict::waiting(MOVING, message()))
}

type Moves = Vec<(usize, Vec<BrokerId>)>;

fn assign(
    wanted: &[Vec<BrokerId>],
    live: &LiveTopic,
    observed: &Observed,
) -> Result<Moves, Verdict> {
    let pairs = wanted.iter().zip(&live.partitions).enumerate();
    let differing = pairs.filter(|(_, (wanted, live))| **wanted != live.target);
    let moves: Moves = differing.map(|(index, (wanted, _))| (index, wanted.clone())).collect();
    check_named_brokers(moves.iter().flat_map(|(_, replicas)| replicas), observed)?;
    Ok(moves)
}

fn resize(wanted: usize, live: &LiveTopic, observed: &Observed) -> Result<Moves, Verdict> {
    if live.partitions.iter().all(|partition| partition.target.len() == wanted) {
        return Ok(Vec::new());
    }
    // Going back copies nothing, so it waits for no broker: one that is down may be the reason.
    let undone = live.partitions.iter().enumerate().filter_map(|(index, partition)| {
        let origin = partition.moving_from.as_ref()?;
        (origin.len() == wanted && partition.target.len() != wanted)
            .then(|| (index, origin.clone()))
    });
    let undone: Moves = undone.collect();
    if !undone.is_empty() {
        return Ok(undone);
    }
    check_broker_count(wanted, observed.cluster)?;
    check_all_serving(observed)?;
    let placed = live.partitions.iter().map(|partition| Placed {
        topic: 0,
        replicas: &partition.target,
        replication_factor: wanted,
        bytes: 0,
        pinned: partition.target.len() == wanted,
    });
    // Ties go by this order, and many small topics must not all pick the same broker.
    let mut hosts = observed.hosts.to_vec();
    let turn = live.id.0.as_u128().checked_rem(hosts.len() as u128).unwrap_or(0);
    hosts.rotate_left(turn as usize);
    rebalance(&hosts, &placed.collect::<Vec<_>>(), Scope::Necessary)
        .map_err(|error| Verdict::blocked(NOT_ENOUGH_BROKERS, error.to_string()))
}

/// The number of partitions after adding as many as the brokers take in one request.
fn after_one_step(count: usize, wanted: usize) -> i32 {
    wanted.min(count + MAX_PARTITIONS_PER_REQUEST).try_into().unwrap_or(i32::MAX)
}

fn check_broker_count(wanted: usize, cluster: &KafkaCluster) -> Result<(), Verdict> {
    let brokers = cluster.spec.replicas;
    if usize::try_from(brokers).is_ok_and(|brokers| wanted <= brokers) {
        return Ok(());
    }
    let message = format!(
        "{wanted} replicas need as many brokers, and the cluster has {brokers}; lower spec.replicas or add brokers"
    );
    Err(Verdict::blocked(NOT_ENOUGH_BROKERS, message))
}

fn check_named_brokers<'a>(
    named: impl Iterator<Item = &'a BrokerId>,
    &Observed { cluster, roster, .. }: &Observed,
) -> Result<(), Verdict> {
    let named: BTreeSet<BrokerId> = named.copied().collect();
    let last = cluster.spec.replicas - 1;
    if let Some(stranger) = named.iter().find(|id| !(0..=last).contains(&id.0)) {
        let message = format!(
            "spec.assignments names broker {stranger}, and the cluster's are 0 to {last}; name those or add brokers"
        );
        return Err(Verdict::blocked("UnknownBroker", message));
    }
    let absent = named.difference(&roster.registered).copied().collect();
    wait_for(absent, cluster, "which spec.assignments names")
}

/// Partitions wait for the brokers that should have a share of them.
fn check_all_serving(&Observed { cluster, roster, now, .. }: &Observed) -> Result<(), Verdict> {
    let ready = cluster.status.as_ref().and_then(|status| status.summary.condition(READY));
    let is_outage = ready.is_some_and(|ready| {
        ready.status != "True"
            && now.duration_since(ready.last_transition_time.0) > RESTART_PATIENCE
    });
    let mut absent = roster.not_serving(cluster.spec.replicas);
    absent.retain(|id| !(is_outage && roster.registered.contains(id)));
    wait_for(absent, cluster, "so that the partitions spread over all brokers")
}

fn wait_for(absent: Vec<BrokerId>, cluster: &KafkaCluster, why: &str) -> Result<(), Verdict> {
    if absent.is_empty() {
        return Ok(());
    }
    let pods = listed(absent.iter().map(|id| names::pod(cluster, id.0)));
    Err(Verdict::waiting(WAITING_FOR_BROKERS, format!("waiting for {pods}, {why}")))
}
