//! Conditions, and the writing of statuses and events when they change.

use std::fmt::{self, Debug, Display};

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::core::object::HasStatus;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Resource, ResourceExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::{info, warn};

use crate::context::{Context, MANAGER};

pub const READY: &str = "Ready";
/// The most that Kubernetes accepts as an event's note.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_LISTED: usize = 5;

// What every status holds. Not a doc comment, which would become each status's description.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The `metadata.generation` that this status describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// `Ready` is true only while the spec is in effect; otherwise its message says what to do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl Summary {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }
}

pub trait Status: Clone + Default + PartialEq + Serialize {
    fn summary(&mut self) -> &mut Summary;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Truth {
    True,
    False,
    Unknown,
}

/// A condition as a plan decides it: without times or generations.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub kind: &'static str,
    pub truth: Truth,
    pub reason: &'static str,
    pub message: String,
    /// The type of the event that announces it.
    pub severity: EventType,
}

impl Verdict {
    pub fn new(
        kind: &'static str,
        truth: Truth,
        severity: EventType,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self { kind, truth, reason, message, severity }
    }

    /// The spec is in effect.
    pub fn ready(message: impl Into<String>) -> Self {
        Self::new(READY, Truth::True, EventType::Normal, "Ready", message)
    }

    /// Not ready, for a reason that usually passes by itself.
    pub fn waiting(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(READY, Truth::False, EventType::Normal, reason, message)
    }

    /// Not ready until a person acts.
    pub fn blocked(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(READY, Truth::False, EventType::Warning, reason, message)
    }

    /// The operator cannot see whether the spec is in effect.
    pub fn unknown(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(READY, Truth::Unknown, EventType::Warning, reason, message)
    }

    pub fn holds(&self) -> bool {
        self.truth == Truth::True
    }

    fn to_condition(&self, before: &Summary, generation: i64, now: Timestamp) -> Condition {
        let status = format!("{:?}", self.truth);
        let unchanged = before.condition(self.kind).filter(|old| old.status == status);
        Condition {
            type_: self.kind.to_owned(),
            last_transition_time: unchanged
                .map_or(Time(now), |old| old.last_transition_time.clone()),
            status,
            reason: self.reason.to_owned(),
            message: self.message.clone(),
            observed_generation: Some(generation),
        }
    }

    /// A new message alone is no news: it may only be a count that moved.
    fn is_news(&self, before: &Summary) -> bool {
        before.condition(self.kind).is_none_or(|old| old.reason != self.reason)
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={:?} ({}): {}", self.kind, self.truth, self.reason, self.message)
    }
}

/// The first few items for a message, and how many more there are.
pub fn listed(items: impl IntoIterator<Item: Display>) -> String {
    let mut items = items.into_iter();
    let first: Vec<String> = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

fn summarise(verdicts: &[Verdict], before: &Summary, generation: i64, now: Timestamp) -> Summary {
    let conditions = verdicts.iter().map(|verdict| verdict.to_condition(before, generation, now));
    Summary { observed_generation: generation, conditions: conditions.collect() }
}

/// Writes `status` with `verdicts` as its conditions, unless the object has just that already,
/// and announces each condition whose reason changed.
pub async fn publish<K>(
    context: &Context,
    object: &K,
    mut status: K::Status,
    verdicts: &[Verdict],
) -> kube::Result<()>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + HasStatus<Status: Status>,
    K: Clone + Debug + DeserializeOwned,
{
    let mut before = object.status().cloned().unwrap_or_default();
    let generation = object.meta().generation.unwrap_or_default();
    *status.summary() = summarise(verdicts, before.summary(), generation, Timestamp::now());
    if status == before {
        return Ok(());
    }

    if checkpoint(context, object, &status).await?.is_some() {
        for verdict in verdicts.iter().filter(|verdict| verdict.is_news(before.summary())) {
            announce(context, object, verdict.severity, verdict.reason, &verdict.message).await;
        }
    }
    Ok(())
}

/// Writes `status` as it is, and returns the object with it; or `None`, and writes nothing, if
/// `object` is out of date.
pub async fn checkpoint<K>(
    context: &Context,
    object: &K,
    status: &K::Status,
) -> kube::Result<Option<K>>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + HasStatus<Status: Status>,
    K: Clone + Debug + DeserializeOwned,
{
    let api = Api::<K>::namespaced(context.client.clone(), &object.namespace().unwrap_or_default());
    let patch = Patch::Apply(json!({
        "apiVersion": K::api_version(&()),
        "kind": K::kind(&()),
        // A pass that began from a stale cache must not overwrite, or announce, anything.
        "metadata": {"resourceVersion": object.resource_version()},
        "status": status,
    }));
    context.metrics.record_write(&K::kind(&()));
    match api.patch_status(&object.name_any(), &PatchParams::apply(MANAGER).force(), &patch).await {
        Ok(written) => Ok(Some(written)),
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Logs and records an event. Losing an event fails no pass.
pub async fn announce<K: Resource<DynamicType = ()>>(
    context: &Context,
    object: &K,
    severity: EventType,
    reason: &str,
    note: &str,
) {
    info!(reason, note);
    let event = Event {
        type_: severity,
        reason: reason.to_owned(),
        note: Some(note.to_owned()),
        action: "Reconcile".to_owned(),
        secondary: None,
    };
    // A recorder that is kept scans all its recent events on each call, and repeats their old notes.
    let recorder = Recorder::new(context.client.clone(), MANAGER.into());
    if let Err(error) = recorder.publish(&event, &object.object_ref(&())).await {
        warn!("cannot record the event {reason}: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(before: &Summary, verdict: Verdict, second: i64) -> Summary {
        summarise(&[verdict], before, 1, Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn the_same_verdict_later_is_the_same_status() {
        let first = after(&Summary::default(), Verdict::ready("fine"), 10);
        assert_eq!(after(&first, Verdict::ready("fine"), 20), first);
    }

    #[test]
    fn the_transition_time_moves_only_when_the_truth_does() {
        let since = |summary: &Summary| summary.conditions[0].last_transition_time.0.as_second();
        let waiting = after(&Summary::default(), Verdict::waiting("A", ""), 10);
        let blocked = after(&waiting, Verdict::blocked("B", ""), 20);
        let ready = after(&blocked, Verdict::ready(""), 30);
        assert_eq!([since(&waiting), since(&blocked), since(&ready)], [10, 10, 30]);
    }

    #[test]
    fn a_new_reason_is_news_and_a_new_message_is_not() {
        let before = after(&Summary::default(), Verdict::waiting("A", "1 of 3"), 10);
        assert!(!Verdict::waiting("A", "2 of 3").is_news(&before));
        assert!(Verdict::waiting("B", "1 of 3").is_news(&before));
    }

    #[test]
    fn messages_and_lists_are_bounded() {
        assert_eq!(Verdict::ready("€".repeat(1000)).message.len(), 1023);
        assert_eq!(listed(1..=8), "1, 2, 3, 4, 5 and 3 more");
    }
}
