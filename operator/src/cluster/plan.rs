//! Decides a cluster's objects and its status. No I/O.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::Value;

use super::certificates::{self, Needs};
use super::listeners::{self, Addresses};
use super::manifests::{self, Manifests, Workload};
use super::names::{self, Child};
use super::notes::{self, Notes};
use super::observe::Observed;
use super::origin::Origin;
use super::properties::{self, Settings};
use super::resource::KafkaClusterStatus;
use super::roll::{self, Progress, Restart, Situation};
use super::storage::Claim;
use super::{BrokerPod, KafkaCluster, live, min_isr, readiness, scaling, storage};
use crate::admin::Edits;
use crate::status::Verdict;

/// What to do unless the cluster is paused, and what to say.
pub struct Plan {
    /// The objects to apply. One that is left out stays as it is.
    pub children: Manifests,
    /// Those of external listeners, by name.
    pub services: BTreeMap<String, Value>,
    pub obsolete_services: Vec<String>,
    /// None while the cluster must not be touched.
    pub needs: Option<Needs>,
    pub restart: Option<Restart>,
    pub elect_preferred_leaders: bool,
    pub live_edits: Edits,
    pub transactions_min_isr: Option<String>,
    pub scaling: scaling::Plan,
    pub claims_to_grow: Vec<Claim>,
    pub status: KafkaClusterStatus,
    /// The `Ready` condition.
    pub verdict: Verdict,
    /// The other conditions.
    pub conditions: Vec<Verdict>,
}

pub fn plan(cluster: &KafkaCluster, observed: &Observed) -> Plan {
    let cluster = &*notes::recall(cluster, observed.children.get(&Child::Notes));
    let mut status = status(cluster, observed);
    if let Some(verdict) = readiness::name_taken(cluster, observed) {
        return Plan::hands_off(status, verdict);
    }

    let set = observed.stateful_set.as_ref();
    let scaling = scaling::plan(&scaling::Situation {
        cluster,
        replicas: set.map_or(0, |set| set.replicas),
        view: observed.view.as_ref().ok(),
        disks: &observed.disks,
        pinned: &observed.pinned,
    });
    let replicas = scaling.replicas;
    let settings = properties::settings(cluster, replicas);
    // Kept, so that a new operator does not outdate the brokers.
    let default_image =
        set.and_then(|set| set.default_image.as_ref()).unwrap_or(&observed.default_image);
    let origin = wanted_origin(cluster, observed, settings.as_ref().ok(), default_image);
    let workload = Workload {
        replicas,
        // Kubernetes refuses a whole apply that changes the claim template.
        storage: set.map_or(&cluster.spec.storage, |set| &set.storage),
        default_image,
        origin: &origin,
    };
    // A broker keeps its address for as long as it has a pod.
    let with_pods = observed.pods.last().map_or(0, |pod| pod.id.0 + 1);
    let reachable = replicas.max(with_pods).max(set.map_or(0, |set| set.replicas));
    let mut addresses = Addresses::find(cluster, reachable, &observed.exposures, &observed.nodes);
    let mut in_force =
        observed.pods.iter().map(|pod| &pod.origin).chain(set.map(|set| &set.origin));
    let has_former_listeners = in_force.any(|it| !it.has_listeners_of(&origin));
    if let (true, Ok(view)) = (has_former_listeners, &observed.view) {
        addresses.keep_former(&view.image);
    }
    let roll = roll::plan(&Situation {
        cluster,
        replicas,
        pods: &with_outdated_addresses(observed, &addresses),
        wanted: &origin,
        template_is_current: set.is_some_and(|set| set.is_observed && set.origin == origin),
        budget: observed.budget,
        last_users: &storage::last_users(&observed.claims),
        pod_refusal: observed.pod_refusal.as_deref(),
        view: observed.view.as_ref(),
    });
    // Without a controller the metadata may be empty only because it is being rebuilt.
    let image =
        observed.view.as_ref().ok().filter(|it| it.controller.is_some()).map(|it| &it.image);
    let brokers = if scaling.refusal.is_some() { replicas } else { cluster.spec.replicas };
    let is_rolling = roll.progress != Progress::Done;
    let level = min_isr::Level::of(brokers, &observed.pods, is_rolling);
    let chosen = settings.as_ref().ok().map(|it| &it.live);
    let live = live::plan(cluster, chosen, image, level);

    let mut children =
        manifests::surroundings(cluster, &observed.nodes, &addresses, roll.close_budget);
    children.insert(
        Child::NetworkPolicy,
        manifests::network_policy(cluster, &observed.operator_namespace),
    );
    if let Ok(settings) = &settings {
        children.insert(Child::Settings, manifests::settings(cluster, &settings.server_properties));
    }
    if settings.is_ok() || set.is_some() {
        children.insert(Child::StatefulSet, manifests::stateful_set(cluster, &workload));
    }

    let volumes = storage::plan(cluster, workload.storage, &observed.claims);
    let verdict = readiness::invalid_spec(cluster, &settings)
        .or_else(|| scaling.refusal.clone())
        .or_else(|| addresses.missing.clone())
        .or(volumes.loss)
        .or_else(|| readiness::rolling(&roll.progress))
        .or_else(|| readiness::unready_pods(cluster, observed))
        .or(volumes.verdict)
        .or_else(|| readiness::absent_brokers(cluster, observed))
        .or_else(|| readiness::pending_settings(&live, observed))
        .or_else(|| scaling.progress.clone())
        .or_else(|| readiness::departing_pods(cluster, observed))
        .or_else(|| addresses.missing_bootstrap.clone())
        .unwrap_or_else(|| Verdict::ready("every broker is serving"));

    status.live_settings = live.owned;
    status.rebalance.clone_from(&scaling.status);
    children.insert(Child::Notes, manifests::notes(cluster, &Notes::of(&status)));
    if !is_rolling {
        let restart = cluster.annotations().get(names::RESTART).cloned();
        status.restarted_for = restart.or(status.restarted_for);
    }
    status.bootstrap = bootstrap(cluster, &addresses);
    status.listeners.clone_from(&addresses.status);
    let services = listeners::external_services(cluster, reachable);
    let obsolete =
        observed.exposures.keys().filter(|name| !is_rolling && !services.contains_key(*name));
    let in_use = observed.view.as_ref().map(|view| addresses.hosts_in_use(&view.image));
    let progress = roll.progress.condition();
    let mut plan = Plan {
        children,
        obsolete_services: obsolete.cloned().collect(),
        services,
        needs: Some(Needs {
            hosts: addresses.hosts,
            hosts_in_use: in_use.unwrap_or_default(),
            has_former_listeners,
        }),
        restart: roll.restart,
        elect_preferred_leaders: roll.elect_preferred_leaders || scaling.elect_preferred_leaders,
        live_edits: live.edits,
        transactions_min_isr: live.transactions_min_isr,
        scaling,
        claims_to_grow: volumes.grow,
        status,
        verdict: readiness::unless_paused(cluster, !verdict.holds(), verdict),
        conditions: vec![
            readiness::unless_paused(cluster, progress.holds(), progress),
            roll.redundancy,
            listeners::secured(cluster),
        ],
    };
    // Who is a super user depends on the listeners, and that is in the settings.
    if addresses.missing.is_some() || (settings.is_err() && has_former_listeners) {
        plan.hold_workload();
    }
    plan
}

impl Plan {
    /// Changes nothing but the status.
    fn hands_off(status: KafkaClusterStatus, verdict: Verdict) -> Self {
        Self {
            children: Manifests::new(),
            services: BTreeMap::new(),
            obsolete_services: Vec::new(),
            needs: None,
            restart: None,
            elect_preferred_leaders: false,
            live_edits: BTreeMap::new(),
            transactions_min_isr: None,
            scaling: scaling::Plan::default(),
            claims_to_grow: Vec::new(),
            status,
            verdict,
            conditions: Vec::new(),
        }
    }

    /// Takes in how the brokers' Secret has fared.
    pub fn heed(&mut self, cluster: &KafkaCluster, outcome: certificates::Outcome) {
        if !outcome.is_complete {
            self.hold_workload();
        }
        self.children
            .extend(outcome.clients_ca.map(|pem| (Child::Ca, manifests::ca(cluster, &pem))));
        if let Some(problem) = outcome.problem {
            self.verdict = problem;
        }
    }

    /// A broker that started under the new spec would fail, so the old one stays in force.
    fn hold_workload(&mut self) {
        self.children.retain(|child, _| {
            !matches!(
                child,
                Child::BootstrapService
                    | Child::BrokersService
                    | Child::Addresses
                    | Child::Settings
                    | Child::StatefulSet
            )
        });
        self.restart = None;
        // With its pod still there, it would only register again.
        self.scaling.unregister.clear();
    }
}

/// Only a ready pod is sure to be the one that the metadata describes.
fn with_outdated_addresses(observed: &Observed, addresses: &Addresses) -> Vec<BrokerPod> {
    let mut pods = observed.pods.clone();
    for pod in pods.iter_mut().filter(|pod| pod.is_ready()) {
        let registered = observed.view.as_ref().ok().and_then(|view| view.image.broker(pod.id));
        pod.has_old_address = registered.is_some_and(|broker| addresses.outdate(broker));
    }
    pods
}

/// While `spec.config` is bad, the brokers keep their settings and the rest of the spec goes ahead.
fn wanted_origin(
    cluster: &KafkaCluster,
    observed: &Observed,
    settings: Option<&Settings>,
    default_image: &str,
) -> Origin {
    let set = observed.stateful_set.as_ref();
    let config = settings.map(|it| &it.start_config).or(set.map(|set| &set.origin.config));
    let image = cluster.spec.image.as_deref().unwrap_or(default_image);
    let rollout = set.and_then(|set| set.rollout.as_deref());
    Origin::new(cluster, image, config.cloned().unwrap_or_default(), rollout)
}

/// Of the first internal listener, or else of the first.
fn bootstrap(cluster: &KafkaCluster, addresses: &Addresses) -> Option<String> {
    let inside = cluster.spec.listeners.iter().find(|listener| !listener.is_external());
    let first =
        addresses.status.iter().find(|it| inside.is_none_or(|inside| inside.name == it.name));
    first.map(|listener| listener.bootstrap.clone())
}

fn status(cluster: &KafkaCluster, observed: &Observed) -> KafkaClusterStatus {
    let roster = observed.roster.as_ref().ok();
    let before = cluster.status.clone().unwrap_or_default();
    KafkaClusterStatus {
        summary: Default::default(),
        bootstrap: before.bootstrap,
        listeners: before.listeners,
        ready_brokers: Some(observed.pods.iter().map(|pod| i32::from(pod.is_ready())).sum()),
        controller: roster.and_then(|roster| roster.controller).map(|id| id.0),
        cluster_id: roster.map(|roster| roster.cluster_id.clone()).or(before.cluster_id),
        restarted_for: before.restarted_for,
        live_settings: before.live_settings,
        rebalance: before.rebalance,
    }
}
