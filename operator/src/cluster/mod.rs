//! KafkaCluster: a StatefulSet of brokers and the objects around it.

mod apply;
pub mod certificates;
pub mod listeners;
mod live;
mod manifests;
mod metadata;
mod min_isr;
pub mod names;
mod notes;
mod observe;
mod origin;
mod plan;
mod pod_settings;
mod pods;
mod properties;
mod quantity;
mod readiness;
mod reference;
#[cfg(test)]
mod released;
mod resource;
mod restart;
mod roll;
mod scaling;
mod storage;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use futures::future::join_all;
use klamm_metadata::TRANSACTIONS_TOPIC;
use klamm_wire::BrokerId;

pub use apply::Applied;
pub use manifests::digest;
pub use metadata::{Views, metadata_kind, read as read_metadata};
pub use observe::{nodes, watched_kinds};
pub use pods::{BrokerPod, broker_pods, brokers_among};
pub use properties::render as render_properties;
pub use reference::ClusterRef;
pub use resource::KafkaCluster;
pub use scaling::staying_hosts;

use self::apply::Failure;
use self::names::Child;
use self::observe::Observed;
use self::plan::Plan;
use crate::admin::{Admin, AdminError};
use crate::context::Context;
use crate::status::{self, Verdict};
use crate::user;

/// Watches report every change, but not that a failed step would now succeed.
const RECHECK_READY: Duration = Duration::from_secs(10);
const RECHECK_UNREADY: Duration = Duration::from_secs(2);
/// Every commit of the brokers calls for a pass, and they can make hundreds in a second.
const SHORTEST_PASS: Duration = Duration::from_millis(200);
/// Planning a large rebalance holds the thread that all passes share.
const REST_PER_PLANNING: u32 = 4;

pub async fn reconcile(cluster: &KafkaCluster, context: &Context) -> kube::Result<Duration> {
    // A foreground deletion removes the children first, and must not see them come back.
    if cluster.metadata.deletion_timestamp.is_some() {
        return Ok(RECHECK_READY);
    }
    let pace = tokio::time::sleep(SHORTEST_PASS);
    // First, since it may take seconds, which must not lie between observing and acting.
    let admin = Admin::connect(context, cluster).await;
    let observed = observe::observe(cluster, &admin, context).await?;
    let planning = Instant::now();
    let mut plan = plan::plan(cluster, &observed);
    let rest = tokio::time::sleep(planning.elapsed() * REST_PER_PLANNING);
    // Also during a pause, which must not let a certificate expire. It comes before the nodes'
    // addresses, so that a broker on a new node finds a certificate that names it.
    if let Some(needs) = plan.needs.take() {
        plan.heed(cluster, certificates::converge(cluster, &needs, context).await);
    }
    let failures = match cluster.spec.paused {
        true => keep_zones_current(cluster, &plan, &observed, context).await,
        false => carry_out(cluster, &plan, &observed, &admin, context).await,
    };

    let messages: Vec<String> = failures.iter().map(Failure::to_string).collect();
    let verdict = match messages.is_empty() {
        true => plan.verdict,
        false => Verdict::blocked("ApplyFailed", messages.join("; ")),
    };
    let recheck = if verdict.holds() { RECHECK_READY } else { RECHECK_UNREADY };
    let verdicts = [vec![verdict], plan.conditions].concat();
    status::publish(context, cluster, plan.status, &verdicts).await?;
    tokio::join!(pace, rest);
    Ok(recheck)
}

/// Also during a pause, since a broker cannot start on a node whose zone it is not told.
async fn keep_zones_current(
    cluster: &KafkaCluster,
    plan: &Plan,
    observed: &Observed,
    context: &Context,
) -> Vec<Failure> {
    let mut zones = plan.children.clone();
    zones.retain(|child, _| *child == Child::Zones && observed.children.contains_key(child));
    apply::apply(cluster, &zones, observed, context).await.into_values().collect()
}

/// Takes every step that does not depend on one that has failed.
async fn carry_out(
    cluster: &KafkaCluster,
    plan: &Plan,
    observed: &Observed,
    admin: &Result<Admin<'_>, AdminError>,
    context: &Context,
) -> Vec<Failure> {
    let (are_out, mut failures) = unregister(&plan.scaling.unregister, admin).await;
    let mut children = plan.children.clone();
    // These two are made for the smaller cluster.
    children.retain(|child, _| are_out || !matches!(child, Child::Settings | Child::StatefulSet));
    failures.extend(apply::services(cluster, plan, observed, context).await);
    let unapplied = apply::apply(cluster, &children, observed, context).await;
    let may_restart = are_out && !unapplied.keys().any(|child| child.is_needed_by_pods());
    failures.extend(unapplied.into_values());
    if let Some(restart) = plan.restart.as_ref().filter(|_| may_restart) {
        failures.extend(restart::restart(cluster, restart, context).await.err());
    }

    for claim in &plan.claims_to_grow {
        let error = storage::grow(cluster, claim, context).await.err();
        failures.extend(error.map(|it| Failure::of_kubernetes(format!("grow {}", claim.name), it)));
    }

    // The verdict already says why no broker answers.
    let Ok(admin) = admin else { return failures };
    if let Ok(view) = &observed.view {
        let outcome = user::revoke_orphans(cluster, &view.image, admin, context).await;
        failures.extend(lasting_failure("revoke the rights of a former User", outcome));
    }
    if !plan.live_edits.is_empty() {
        let outcome = admin.alter_cluster(&plan.live_edits).await;
        failures.extend(lasting_failure("change the live settings", outcome));
    }
    if let Some(min_isr) = &plan.transactions_min_isr {
        let edits = [(min_isr::KEY.to_owned(), Some(min_isr.clone()))].into();
        let outcome = admin.alter_topic(TRANSACTIONS_TOPIC, &edits).await;
        failures.extend(lasting_failure("change the transactions' minimum ISR", outcome));
    }
    for &(broker, cordoned) in &plan.scaling.cordons {
        let step = format!("{} broker {broker}", if cordoned { "cordon" } else { "uncordon" });
        failures.extend(lasting_failure(&step, admin.set_cordon(broker, cordoned).await));
    }
    if !plan.scaling.moves.is_empty() {
        let outcome = admin.start_moves(&plan.scaling.moves).await;
        failures.extend(lasting_failure("move partitions", outcome));
    }
    if plan.elect_preferred_leaders {
        let outcome = admin.elect_preferred_leaders().await;
        failures.extend(lasting_failure("restore the preferred leaders", outcome));
    }
    failures
}

/// Also returns whether all of them are out, and so may lose their pods.
async fn unregister(
    brokers: &[BrokerId],
    admin: &Result<Admin<'_>, AdminError>,
) -> (bool, Vec<Failure>) {
    let Ok(admin) = admin else { return (brokers.is_empty(), Vec::new()) };
    let outcomes = join_all(brokers.iter().map(|&broker| admin.unregister(broker))).await;
    let are_out = outcomes.iter().all(Result::is_ok);
    let failures = brokers.iter().zip(outcomes).filter_map(|(broker, outcome)| {
        lasting_failure(&format!("unregister broker {broker}"), outcome)
    });
    (are_out, failures.collect())
}

/// A broker that has just stopped, or a change of controller, is left to the next pass.
fn lasting_failure(step: &str, outcome: Result<(), AdminError>) -> Option<Failure> {
    match outcome.err()? {
        error @ AdminError::Refused { code, .. } if !code.is_retriable() => {
            Some(Failure::new(step, error))
        }
        error => {
            tracing::info!("cannot {step} yet: {error}");
            None
        }
    }
}
