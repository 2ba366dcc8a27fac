//! Grows the brokers' volume claims to `spec.storage.size`, and says what is wrong with them.
//!
//! A StatefulSet's claim template cannot change, so a new broker's claim is grown like the others.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::quantity::is_smaller;
use super::resource::Storage;
use super::{KafkaCluster, names};
use crate::context::{Context, MANAGER};
use crate::status::{Verdict, listed};

#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub name: String,
    pub version: Option<String>,
    pub requested: String,
    /// What the volume has, once there is one.
    pub capacity: Option<String>,
    pub state: ClaimState,
    /// What Kubernetes says of a resize under way.
    pub resize: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ClaimState {
    #[default]
    Pending,
    Bound,
    /// Its PersistentVolume no longer exists.
    Lost,
    /// It goes as soon as no pod uses it.
    Deleted,
}

impl Claim {
    pub fn read(claim: PersistentVolumeClaim) -> Option<Self> {
        let name = claim.name_any();
        let status = claim.status.unwrap_or_default();
        let condition = status.conditions.into_iter().flatten().rfind(|it| it.status == "True");
        Some(Self {
            name,
            requested: claim.spec?.resources?.requests?.remove("storage")?.0,
            capacity: status.capacity.and_then(|mut it| it.remove("storage")).map(|it| it.0),
            state: match status.phase.as_deref() {
                _ if claim.metadata.deletion_timestamp.is_some() => ClaimState::Deleted,
                Some("Bound") => ClaimState::Bound,
                Some("Lost") => ClaimState::Lost,
                _ => ClaimState::Pending,
            },
            version: claim.metadata.resource_version,
            resize: condition.map(|it| it.message.filter(|it| !it.is_empty()).unwrap_or(it.type_)),
        })
    }
}

#[derive(Default)]
pub struct Plan {
    /// The claims that are to request `spec.storage.size`.
    pub grow: Vec<Claim>,
    /// A volume is gone, which explains its pod's trouble better than the pod does.
    pub loss: Option<Verdict>,
    /// Why `spec.storage` is not in effect.
    pub verdict: Option<Verdict>,
}

/// The claims that removed brokers have left are not looked at until those brokers are back.
pub fn plan(cluster: &KafkaCluster, template: &Storage, claims: &[Claim]) -> Plan {
    let size = &cluster.spec.storage.size;
    let in_use = (0..cluster.spec.replicas).filter_map(|index| {
        let name = names::claim(cluster, index);
        claims.iter().find(|claim| claim.name == name)
    });
    let in_use: Vec<&Claim> = in_use.collect();
    // Kubernetes lets only a bound claim grow.
    let bound = || in_use.iter().copied().filter(|claim| claim.state == ClaimState::Bound);
    let small = bound()
        .filter(|claim| is_smaller(claim.capacity.as_ref().unwrap_or(&claim.requested), size));
    let small: Vec<&Claim> = small.collect();
    let growing = (!small.is_empty()).then(|| {
        let claims = small.iter().map(|claim| match &claim.resize {
            Some(news) => format!("{} ({news})", claim.name),
            None => claim.name.clone(),
        });
        Verdict::waiting("GrowingVolumes", format!("growing to {size}: {}", listed(claims)))
    });
    Plan {
        grow: small.into_iter().filter(|it| is_smaller(&it.requested, size)).cloned().collect(),
        loss: loss(&in_use),
        verdict: impossible(&cluster.spec.storage, template).or(growing),
    }
}

/// The pods that alone keep a deleted claim, and so its data, from going.
pub fn last_users(claims: &[Claim]) -> Vec<&str> {
    let deleted = claims.iter().filter(|claim| claim.state == ClaimState::Deleted);
    deleted.filter_map(|claim| names::pod_of_claim(&claim.name)).collect()
}

fn impossible(wanted: &Storage, template: &Storage) -> Option<Verdict> {
    let problem = if wanted.class_name != template.class_name {
        let class = template.class_name.as_deref().unwrap_or("the default class");
        format!("the volumes are of {class}; recreate this resource with that class")
    } else if is_smaller(&wanted.size, &template.size) {
        let (size, old) = (&wanted.size, &template.size);
        format!("volumes cannot shrink to {size}; set spec.storage.size back to {old}")
    } else {
        return None;
    };
    Some(Verdict::blocked("StorageNotApplied", problem))
}

/// The operator deletes neither claim nor pod: until then, a person can still save the data.
fn loss(claims: &[&Claim]) -> Option<Verdict> {
    claims.iter().find_map(|Claim { name, state, .. }| {
        let advice = match state {
            ClaimState::Lost => "has lost its volume; delete the claim and its pod",
            ClaimState::Deleted => "has been deleted; delete its pod",
            ClaimState::Pending | ClaimState::Bound => return None,
        };
        let message = format!("{name} {advice}, and the broker refills from the other replicas");
        Some(Verdict::blocked("VolumeLost", message))
    })
}

pub async fn grow(cluster: &KafkaCluster, claim: &Claim, context: &Context) -> kube::Result<()> {
    let api =
        Api::<PersistentVolumeClaim>::namespaced(context.client.clone(), names::namespace(cluster));
    let patch = Patch::Merge(json!({
        // Someone may have asked for more since it was read.
        "metadata": {"resourceVersion": claim.version},
        "spec": {"resources": {"requests": {"storage": cluster.spec.storage.size}}},
    }));
    let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() };
    context.metrics.record_write("PersistentVolumeClaim");
    match api.patch_metadata(&claim.name, &params, &patch).await {
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() => Ok(()),
        outcome => outcome.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    fn claim(broker: i32, requested: &str, capacity: &str) -> Claim {
        Claim {
            name: format!("data-main-broker-{broker}"),
            requested: requested.to_owned(),
            capacity: Some(capacity.to_owned()),
            state: ClaimState::Bound,
            ..Claim::default()
        }
    }

    /// The claims to grow and the verdict, for three brokers whose template says 10Gi.
    fn outcome(size: &str, claims: &[Claim]) -> (Vec<String>, String) {
        let cluster = fixtures::cluster(json!({"storage": {"size": size}}));
        let plan = plan(&cluster, &Storage::default(), claims);
        let verdict = plan.loss.or(plan.verdict).map(|it| format!("{}: {}", it.reason, it.message));
        (plan.grow.into_iter().map(|claim| claim.name).collect(), verdict.unwrap_or_default())
    }

    #[test]
    fn a_claim_is_asked_to_grow_once_and_awaited_until_its_volume_has() {
        let resize = Some("FileSystemResizePending".to_owned());
        let claims = [
            claim(0, "10Gi", "10Gi"),
            Claim { resize, ..claim(1, "20Gi", "10Gi") },
            claim(2, "20Gi", "20Gi"),
        ];
        let (grow, verdict) = outcome("20Gi", &claims);
        assert_eq!(grow, ["data-main-broker-0"]);
        assert_eq!(
            verdict,
            "GrowingVolumes: growing to 20Gi: data-main-broker-0, data-main-broker-1 \
             (FileSystemResizePending)"
        );
    }

    #[test]
    fn claims_that_are_larger_unbound_or_of_a_removed_broker_are_left_alone() {
        let claims = [
            claim(0, "50Gi", "50Gi"),
            claim(1, "10Gi", "100Gi"),
            Claim { state: ClaimState::Pending, ..claim(2, "10Gi", "10Gi") },
            claim(3, "10Gi", "10Gi"),
        ];
        assert_eq!(outcome("20Gi", &claims), (vec![], String::new()));
    }

    #[test]
    fn a_smaller_size_and_a_lost_volume_are_named() {
        assert!(
            outcome("5Gi", &[]).1.starts_with("StorageNotApplied: volumes cannot shrink to 5Gi")
        );
        let lost = Claim { state: ClaimState::Lost, ..claim(1, "10Gi", "10Gi") };
        assert!(outcome("10Gi", &[lost]).1.starts_with("VolumeLost: data-main-broker-1 has lost"));
    }
}
