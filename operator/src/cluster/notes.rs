//! The part of the status that must outlive the KafkaCluster, as the brokers' data does. Without
//! it, a recreated cluster would strand live settings and move what a person has placed.

use std::borrow::Cow;
use std::collections::BTreeSet;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::resource::KafkaClusterStatus;
use super::scaling::RebalanceStatus;
use super::{KafkaCluster, names};

/// Stored as JSON. A field that a later release adds must have a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    live_settings: BTreeSet<String>,
    balanced_brokers: Option<i32>,
    rebalance_request: Option<String>,
}

impl Notes {
    pub fn of(status: &KafkaClusterStatus) -> Self {
        let rebalance = status.rebalance.clone().unwrap_or_default();
        Self {
            live_settings: status.live_settings.clone(),
            balanced_brokers: rebalance.balanced_brokers,
            rebalance_request: rebalance.request,
        }
    }

    fn read(object: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(object.annotations.as_ref()?.get(names::NOTES)?).ok()
    }
}

/// Gives a cluster that has no status yet what its predecessor left in `object`.
pub fn recall<'a>(cluster: &'a KafkaCluster, object: Option<&ObjectMeta>) -> Cow<'a, KafkaCluster> {
    let is_new = cluster.status.as_ref().is_none_or(|status| *status == Default::default());
    let Some(notes) = object.filter(|_| is_new).and_then(Notes::read) else {
        return Cow::Borrowed(cluster);
    };
    let Notes { live_settings, balanced_brokers, rebalance_request: request } = notes;
    let rebalance = Some(RebalanceStatus { balanced_brokers, request, ..Default::default() });
    let status = KafkaClusterStatus { live_settings, rebalance, ..Default::default() };
    Cow::Owned(KafkaCluster { status: Some(status), ..cluster.clone() })
}
