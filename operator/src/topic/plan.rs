//! Decides what to ask of the brokers for a topic, and its status. No I/O.

use std::fmt;

use k8s_openapi::jiff::Timestamp;
use klamm_metadata::Host;
use klamm_settings::Configs;
use klamm_wire::BrokerId;

use super::observe::LiveTopic;
use super::placement;
use super::resource::{Topic, TopicStatus};
use crate::admin::{Edits, Placement, Roster, describe_edits};
use crate::claim::{self, Claimant};
use crate::cluster::KafkaCluster;
use crate::status::{Verdict, listed};

pub const APPLYING: &str = "Applying";
pub const INVALID_CONFIG: &str = "InvalidConfig";

/// Kafka's reassignment tool sets these for as long as a move takes. They are no drift.
const THROTTLES: [&str; 2] =
    ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];

pub struct Observed<'a> {
    pub cluster: &'a KafkaCluster,
    pub roster: &'a Roster,
    /// The brokers that may be given replicas. Only a change of replication factor needs them.
    pub hosts: &'a [Host],
    pub live: Option<LiveTopic>,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Create {
        placement: Placement,
        configs: Configs,
    },
    Configure(Edits),
    /// The new replicas of partitions, by index.
    Move(Vec<(usize, Vec<BrokerId>)>),
    Grow {
        partitions: i32,
        /// Of the new partitions. With none, the controller places them.
        assignments: Vec<Vec<BrokerId>>,
    },
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { .. } => f.write_str("create the topic"),
            Self::Grow { partitions, .. } => write!(f, "grow to {partitions} partitions"),
            Self::Move(moves) => f.write_str(&listed(moves.iter().map(|(index, replicas)| {
                format!("move partition {index} to [{}]", listed(replicas))
            }))),
            Self::Configure(edits) => f.write_str(&describe_edits(edits)),
        }
    }
}

pub struct Plan {
    /// In the order of applying. One that cannot be taken holds up no other.
    pub steps: Vec<Step>,
    pub status: TopicStatus,
    /// Of the topic as observed, before the steps.
    pub verdict: Verdict,
}

/// `spec.config`, spelt as the brokers will report it.
pub fn wanted_configs(topic: &Topic) -> Result<Configs, Verdict> {
    let text = topic.spec.config.to_text();
    text.and_then(|text| klamm_settings::validate_topic(&text).map_err(|error| error.to_string()))
        .map_err(|problem| {
            let message = format!("nothing is applied, because of spec.config: {problem}");
            Verdict::blocked(INVALID_CONFIG, message)
        })
}

pub fn plan(topic: &Topic, configs: &Configs, before: &TopicStatus, observed: &Observed) -> Plan {
    let (spec, mut steps) = (&topic.spec, Vec::new());
    let (mut status, obstacle) = match &observed.live {
        None => {
            let create = |placement| Step::Create { placement, configs: configs.clone() };
            let obstacle =
                placement::creation(spec, observed).map(|it| steps.push(create(it))).err();
            // The id stays, so that a creation which had to wait is still known to replace a topic.
            (TopicStatus { topic_id: before.topic_id.clone(), ..Default::default() }, obstacle)
        }
        Some(live) => {
            let status = status(live, configs, before);
            steps.extend(configuration(configs, &live.overrides, &status.inherited_config));
            // Before growth, since new partitions get as many replicas as the first is to have.
            let unmoved = placement::moves(spec, live, observed).map(|it| steps.extend(it)).err();
            let growth = placement::growth(spec, live, &steps, observed);
            (status, growth.map(|it| steps.extend(it)).err().or(unmoved))
        }
    };
    status.topic_name = Some(topic.claimed_name().to_owned());

    let verdict = if observed.cluster.spec.paused && !steps.is_empty() {
        claim::paused(&listed(steps.drain(..)))
    } else if let Some(obstacle) = obstacle {
        obstacle
    } else if steps.iter().any(|step| !matches!(step, Step::Move(_))) {
        Verdict::waiting(APPLYING, format!("still to do: {}", listed(&steps)))
    } else {
        let progress = observed.live.as_ref().and_then(|live| placement::progress(spec, live));
        progress.unwrap_or_else(|| Verdict::ready("the topic matches the spec"))
    };
    Plan { steps, status, verdict }
}

/// The status of a resource that `verdict` keeps from its topic.
pub fn status_unseen(topic: &Topic, verdict: &Verdict) -> TopicStatus {
    // Others may change the topic meanwhile, so a resource that gets it back adopts it afresh.
    let known = topic.status.clone().filter(|_| !claim::is_refusal(verdict.reason));
    TopicStatus { topic_name: Some(topic.claimed_name().to_owned()), ..known.unwrap_or_default() }
}

fn status(live: &LiveTopic, configs: &Configs, before: &TopicStatus) -> TopicStatus {
    let topic_id = Some(live.id.to_string());
    // Were adoption to remove `retention.ms=-1`, say, it would delete records.
    let adopting = topic_id != before.topic_id;
    let inherited = |key: &&String| {
        is_unwanted(key, configs) && (adopting || before.inherited_config.contains(key))
    };
    TopicStatus {
        topic_id,
        partitions: live.partitions.len().try_into().ok(),
        replicas: live.partitions.iter().filter_map(|it| it.replicas().try_into().ok()).min(),
        inherited_config: live.overrides.keys().filter(inherited).cloned().collect(),
        ..TopicStatus::default()
    }
}

fn is_unwanted(key: &str, wanted: &Configs) -> bool {
    !wanted.contains_key(key) && !THROTTLES.contains(&key)
}

fn configuration(wanted: &Configs, live: &Configs, inherited: &[String]) -> Option<Step> {
    let changed = wanted.iter().filter(|(key, value)| live.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| (key.clone(), Some(value.clone())));
    let removed = live.keys().filter(|key| is_unwanted(key, wanted) && !inherited.contains(key));
    let edits: Edits = changed.chain(removed.map(|key| (key.clone(), None))).collect();
    (!edits.is_empty()).then_some(Step::Configure(edits))
}
