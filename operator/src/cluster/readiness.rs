//! The reasons for which a cluster is not ready; its plan ranks them. No I/O.

use klamm_wire::BrokerId;
use kube::ResourceExt;
use kube::runtime::events::EventType;

use super::live::LivePlan;
use super::observe::Observed;
use super::properties::Settings;
use super::roll::Progress;
use super::{KafkaCluster, names};
use crate::status::{Verdict, listed};

pub fn unless_paused(cluster: &KafkaCluster, has_work: bool, verdict: Verdict) -> Verdict {
    if !(cluster.spec.paused && has_work) {
        return verdict;
    }
    let message = format!("spec.paused holds every step; otherwise: {}", verdict.message);
    Verdict::new(verdict.kind, verdict.truth, EventType::Normal, "Paused", message)
}

pub fn invalid_spec(
    cluster: &KafkaCluster,
    settings: &Result<Settings, String>,
) -> Option<Verdict> {
    if let Err(problem) = settings {
        let message = format!("the brokers keep their settings, because of spec.config: {problem}");
        return Some(Verdict::blocked("InvalidConfig", message));
    }
    let reserved = cluster.spec.pod.reserved_keys(cluster);
    (!reserved.is_empty()).then(|| {
        let message = format!("the operator sets {}; remove it from spec.pod", listed(reserved));
        Verdict::blocked("InvalidPodSettings", message)
    })
}

pub fn rolling(progress: &Progress) -> Option<Verdict> {
    match progress {
        Progress::Done => None,
        Progress::Moving(message) => Some(Verdict::waiting("Rolling", message)),
        Progress::Blocked(message) => Some(Verdict::blocked("RollBlocked", message)),
    }
}

pub fn pending_settings(live: &LivePlan, observed: &Observed) -> Option<Verdict> {
    if let Err(error) = &observed.view {
        return Some(Verdict::unknown("MetadataUnreadable", error.to_string()));
    }
    (!live.pending.is_empty()).then(|| {
        Verdict::waiting("ChangingSettings", format!("changing {}", listed(&live.pending)))
    })
}

/// An apply would take over, and a deletion then remove, an object that is someone else's.
pub fn name_taken(cluster: &KafkaCluster, observed: &Observed) -> Option<Verdict> {
    let name = cluster.name_any();
    let (child, _) = observed.children.iter().find(|(_, metadata)| {
        let label = metadata.labels.as_ref().and_then(|labels| labels.get(names::CLUSTER_LABEL));
        let mut owners = metadata.owner_references.iter().flatten();
        label != Some(&name)
            && !owners.any(|owner| Some(&owner.uid) == cluster.metadata.uid.as_ref())
    })?;
    let title = child.title(cluster);
    let message =
        format!("{title} is not this cluster's; remove it, or give the cluster another name");
    Some(Verdict::blocked("NameTaken", message))
}

pub fn unready_pods(cluster: &KafkaCluster, observed: &Observed) -> Option<Verdict> {
    let trouble = |index| {
        let state = match observed.pods.iter().find(|pod| pod.id == BrokerId(index)) {
            Some(pod) if pod.is_ready() => return None,
            Some(pod) => pod.describe(),
            None => observed.pod_refusal.as_deref().unwrap_or("no pod"),
        };
        Some(format!("{} ({state})", names::pod(cluster, index)))
    };
    let troubles: Vec<String> = (0..cluster.spec.replicas).filter_map(trouble).collect();
    (!troubles.is_empty())
        .then(|| Verdict::waiting("BrokersNotReady", format!("waiting for {}", listed(troubles))))
}

/// An unregistered broker exits, and registers again if its node restarts it before its pod goes.
pub fn departing_pods(cluster: &KafkaCluster, observed: &Observed) -> Option<Verdict> {
    let departing = observed.pods.iter().filter(|pod| pod.id.0 >= cluster.spec.replicas);
    let names: Vec<&str> = departing.map(|pod| pod.name.as_str()).collect();
    (!names.is_empty()).then(|| {
        Verdict::waiting("RemovingBrokers", format!("waiting for {} to stop", listed(names)))
    })
}

/// With every pod ready and current, the brokers' own account decides.
pub fn absent_brokers(cluster: &KafkaCluster, observed: &Observed) -> Option<Verdict> {
    let roster = match &observed.roster {
        Ok(roster) => roster,
        Err(error) => return Some(Verdict::unknown("ClusterUnavailable", error.to_string())),
    };
    let absent = roster.not_serving(cluster.spec.replicas);
    let message = if !absent.is_empty() {
        let pods = listed(absent.iter().map(|id| names::pod(cluster, id.0)));
        format!("waiting for {pods} to join the cluster")
    } else if roster.controller.is_none() {
        "waiting for the brokers to elect a controller".to_owned()
    } else {
        return None;
    };
    Some(Verdict::waiting("BrokersNotReady", message))
}
