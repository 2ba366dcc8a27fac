//! Decides how many brokers to run, and the next steps towards `spec.replicas`. No I/O.

use std::collections::BTreeSet;

use klamm_metadata::{Broker, BrokerState, Image, View};
use klamm_wire::BrokerId;
use kube::ResourceExt;

use super::moves::{self, Batch};
use super::refusal::refusal;
use super::{Disks, RebalanceStatus};
use crate::admin::Move;
use crate::cluster::{KafkaCluster, names, quantity};
use crate::status::{Verdict, listed};

/// On a KafkaCluster: each new value asks for one rebalance.
pub const REQUEST: &str = "klamm.dev/rebalance";
/// The most that `spec.replicas` allows.
const MAX_BROKERS: i32 = 1000;

pub struct Situation<'a> {
    pub cluster: &'a KafkaCluster,
    /// Those of the StatefulSet; 0 without one.
    pub replicas: i32,
    pub view: Option<&'a View>,
    pub disks: &'a Disks,
    /// The topics whose resources say where their replicas are.
    pub pinned: &'a BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// How many brokers to run, once all of `unregister` are unregistered.
    pub replicas: i32,
    pub unregister: Vec<BrokerId>,
    /// The brokers to cordon, with `true`, or to open again.
    pub cordons: Vec<(BrokerId, bool)>,
    pub moves: Vec<Move>,
    pub elect_preferred_leaders: bool,
    pub status: Option<RebalanceStatus>,
    /// Why `spec.replicas` cannot be carried out.
    pub refusal: Option<Verdict>,
    /// What is still to happen.
    pub progress: Option<Verdict>,
}

fn status(cluster: &KafkaCluster) -> Option<&RebalanceStatus> {
    cluster.status.as_ref()?.rebalance.as_ref()
}

fn leaving<'a>(cluster: &'a KafkaCluster, image: &'a Image) -> impl Iterator<Item = &'a Broker> {
    image.brokers().filter(|broker| broker.id.0 >= cluster.spec.replicas)
}

/// The last of the leaving brokers that still holds a replica.
fn last_holder(cluster: &KafkaCluster, image: &Image) -> Option<BrokerId> {
    leaving(cluster, image).map(|it| it.id).filter(|&id| image.load().replicas(id) > 0).last()
}

/// Unless this holds or a broker is to go, nothing moves: what a person has placed stays.
pub fn is_asked_for(cluster: &KafkaCluster) -> bool {
    let done = status(cluster).cloned().unwrap_or_default();
    let request = cluster.annotations().get(REQUEST);
    done.balanced_brokers != Some(cluster.spec.replicas)
        || (request.is_some() && request != done.request.as_ref())
}

pub fn plan(situation: &Situation) -> Plan {
    let Situation { cluster, view, pinned, .. } = *situation;
    let wanted = cluster.spec.replicas;
    // Never fewer than may hold partitions, whoever added or removed them.
    let holders = view.and_then(|view| last_holder(cluster, &view.image));
    let holders = holders.map_or(0, |last| last.0.min(MAX_BROKERS - 1) + 1);
    let replicas = wanted.max(situation.replicas).max(holders);
    let mut plan = Plan { replicas, status: status(cluster).cloned(), ..Plan::default() };
    // Without a controller the metadata may be empty only because it is being rebuilt.
    let Some(View { image, .. }) = view.filter(|view| view.controller.is_some()) else {
        plan.progress = Some(rebalancing("waiting for the brokers to elect a controller"));
        return plan;
    };

    if replicas > wanted {
        plan.refusal = refusal(cluster, image, pinned);
    }
    let is_to_go = |id: BrokerId| id.0 >= wanted && plan.refusal.is_none();
    let running = image.brokers().filter(|broker| !broker.is_fenced());
    let cordons = running.map(|broker| (broker.id, is_to_go(broker.id)));
    plan.cordons = cordons.filter(|&(id, cordoned)| image.is_cordoned(id) != cordoned).collect();
    if plan.refusal.is_some() {
        return plan;
    }

    if holders > 0 || is_asked_for(cluster) {
        rebalance(situation, image, &mut plan);
    }
    if holders == 0 && (replicas > wanted || leaving(cluster, image).next().is_some()) {
        remove(cluster, image, &mut plan);
    }
    plan
}

fn rebalancing(message: impl Into<String>) -> Verdict {
    Verdict::waiting("Rebalancing", message)
}

fn rebalance(situation: &Situation, image: &Image, plan: &mut Plan) {
    let cluster = situation.cluster;
    let before = plan.status.take().unwrap_or_default();
    let under_way = RebalanceStatus { balanced_brokers: None, ..before };
    let batch = match unfit_broker(situation, image) {
        Some(reason) => Err(rebalancing(reason)),
        None => moves::next_batch(situation, image),
    };
    let Batch { moves, moving, waiting, bytes_left, obstacle } = match batch {
        Ok(batch) => batch,
        Err(verdict) => return (plan.status, plan.progress) = (Some(under_way), Some(verdict)),
    };

    if moves.is_empty() && moving + waiting == 0 {
        plan.elect_preferred_leaders =
            image.partitions().any(|(_, it)| image.has_displaced_leader(it));
        if !plan.elect_preferred_leaders {
            plan.status = Some(RebalanceStatus {
                balanced_brokers: Some(cluster.spec.replicas),
                request: cluster.annotations().get(REQUEST).cloned().or(under_way.request),
                ..RebalanceStatus::default()
            });
            return;
        }
    }
    let bytes_left = quantity::rounded(bytes_left);
    let aim = match last_holder(cluster, image) {
        Some(_) => format!("emptying {}", pods(cluster, leaving(cluster, image))),
        None => format!("spreading partitions over {} brokers", cluster.spec.replicas),
    };
    let message = match moving + waiting {
        0 => format!("{aim}: evening out the leaders"),
        _ => format!("{aim}: {moving} moving, {waiting} waiting, about {bytes_left} to copy"),
    };
    plan.progress = obstacle.or(Some(rebalancing(message)));
    plan.moves = moves;
    plan.status = Some(RebalanceStatus {
        partitions_moving: Some(moving),
        partitions_waiting: Some(waiting),
        bytes_left: Some(bytes_left),
        ..under_way
    });
}

/// A plan made without one of the brokers that stay would have to be undone.
fn unfit_broker(situation: &Situation, image: &Image) -> Option<String> {
    (0..situation.cluster.spec.replicas).map(BrokerId).find_map(|id| {
        let pod = || names::pod(situation.cluster, id.0);
        match (image.broker(id).map(|broker| broker.state), situation.disks.get(&id)) {
            _ if image.is_cordoned(id) => Some(format!("waiting to lift the cordon of {}", pod())),
            (Some(BrokerState::Active | BrokerState::Full), Some(Ok(_))) => None,
            (_, Some(Err(error))) => Some(format!("waiting for the sizes on {}: {error}", pod())),
            _ => Some(format!("waiting for {} to serve", pod())),
        }
    })
}

/// With the leaving brokers empty. A running one first deletes its files, since its claim is kept.
fn remove(cluster: &KafkaCluster, image: &Image, plan: &mut Plan) {
    let is_deleting = |broker: &&Broker| !broker.is_fenced() && image.is_deleting(broker.id);
    let deleting: Vec<&Broker> = leaving(cluster, image).filter(is_deleting).collect();
    let message = if deleting.is_empty() {
        plan.replicas = cluster.spec.replicas;
        plan.unregister = leaving(cluster, image).map(|broker| broker.id).collect();
        plan.cordons.retain(|(id, _)| !plan.unregister.contains(id));
        format!("going down to {} brokers: the others are empty", plan.replicas)
    } else {
        format!("waiting for {} to delete what has moved away", pods(cluster, deleting))
    };
    plan.progress = Some(Verdict::waiting("RemovingBrokers", message));
}

fn pods<'a>(cluster: &KafkaCluster, brokers: impl IntoIterator<Item = &'a Broker>) -> String {
    listed(brokers.into_iter().map(|broker| names::pod(cluster, broker.id.0)))
}
