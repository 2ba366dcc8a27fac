//! Decides what to ask of the brokers for a topic, and its status. No I/O.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use klamm_settings::Configs;
use klamm_wire::BrokerId;

use super::observe::LiveTopic;
use super::resource::{Topic, TopicSpec, TopicStatus};
use crate::admin::Roster;
use crate::cluster::{KafkaCluster, names};
use crate::status::{READY, Verdict, listed};

/// As many as the brokers add in one request.
const MAX_PARTITIONS_PER_STEP: i32 = 10_000;

/// How long a broker that is down holds up placement. A restart is worth waiting for, since
/// partitions placed without a broker stay so; an outage must not stop new topics.
const RESTART_PATIENCE: SignedDuration = SignedDuration::from_mins(2);

/// Kafka's reassignment tool sets these for as long as a move takes. They are no drift.
const THROTTLES: [&str; 2] =
    ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];

pub struct Observed<'a> {
    pub cluster: &'a KafkaCluster,
    pub roster: &'a Roster,
    pub live: Option<LiveTopic>,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Create {
        partitions: Option<i32>,
        replicas: Option<i16>,
        configs: Configs,
    },
    /// A key with no value is removed.
    Configure(BTreeMap<String, Option<String>>),
    Grow {
        partitions: i32,
    },
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { .. } => f.write_str("create the topic"),
            Self::Grow { partitions } => write!(f, "grow to {partitions} partitions"),
            Self::Configure(edits) => f.write_str(&listed(edits.iter().map(|edit| match edit {
                (key, Some(value)) => format!("set {key}={value}"),
                (key, None) => format!("remove {key}"),
            }))),
        }
    }
}

pub struct Plan {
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
            Verdict::blocked("InvalidConfig", message)
        })
}

pub fn plan(
    spec: &TopicSpec,
    configs: &Configs,
    before: &TopicStatus,
    observed: &Observed,
) -> Plan {
    let mut steps = Vec::new();
    let (status, obstacle) = match &observed.live {
        None => {
            let obstacle =
                too_few_brokers(spec, observed.cluster).or_else(|| absent_brokers(observed));
            if obstacle.is_none() {
                let partitions = spec.partitions.map(|wanted| wanted.min(MAX_PARTITIONS_PER_STEP));
                let replicas = spec.replicas;
                steps.push(Step::Create { partitions, replicas, configs: configs.clone() });
            }
            (TopicStatus::default(), obstacle)
        }
        Some(live) => {
            let status = status(live, configs, before);
            let edits = config_edits(configs, &live.overrides, &status.inherited_config);
            if !edits.is_empty() {
                steps.push(Step::Configure(edits));
            }
            let obstacle = partition_count(spec, &status, observed, &mut steps);
            (status, obstacle.or_else(|| replication_factor(spec, live)))
        }
    };
    let verdict = obstacle.unwrap_or_else(|| match steps.as_slice() {
        [] => Verdict::ready("the topic matches the spec"),
        steps => Verdict::waiting("Applying", format!("still to do: {}", listed(steps))),
    });
    Plan { steps, status, verdict }
}

fn status(live: &LiveTopic, configs: &Configs, before: &TopicStatus) -> TopicStatus {
    let topic_id = Some(live.layout.id.to_string());
    // Were adoption to remove `retention.ms=-1`, say, it would delete records.
    let adopting = topic_id != before.topic_id;
    let inherited = |key: &&String| {
        !configs.contains_key(*key) && (adopting || before.inherited_config.contains(key))
    };
    let partitions = &live.layout.partitions;
    TopicStatus {
        summary: Default::default(),
        topic_name: None,
        topic_id,
        partitions: partitions.len().try_into().ok(),
        replicas: partitions.iter().filter_map(|it| it.replicas.len().try_into().ok()).min(),
        inherited_config: live.overrides.keys().filter(inherited).cloned().collect(),
    }
}

fn config_edits(
    wanted: &Configs,
    live: &Configs,
    inherited: &[String],
) -> BTreeMap<String, Option<String>> {
    let changed = wanted.iter().filter(|(key, value)| live.get(*key) != Some(value));
    let removed = live.keys().filter(|key| !wanted.contains_key(*key) && !inherited.contains(key));
    let removed = removed.filter(|key| !THROTTLES.contains(&key.as_str()));
    let changed = changed.map(|(key, value)| (key.clone(), Some(value.clone())));
    changed.chain(removed.map(|key| (key.clone(), None))).collect()
}

fn partition_count(
    spec: &TopicSpec,
    status: &TopicStatus,
    observed: &Observed,
    steps: &mut Vec<Step>,
) -> Option<Verdict> {
    let (wanted, live) = (spec.partitions?, status.partitions?);
    if wanted < live {
        let message = format!(
            "the topic has {live} partitions and cannot lose any; set spec.partitions to {live}"
        );
        return Some(Verdict::blocked("TooFewPartitions", message));
    }
    if wanted > live {
        if let Some(verdict) = absent_brokers(observed) {
            return Some(verdict);
        }
        steps.push(Step::Grow {
            partitions: wanted.min(live.saturating_add(MAX_PARTITIONS_PER_STEP)),
        });
    }
    None
}

fn replication_factor(spec: &TopicSpec, live: &LiveTopic) -> Option<Verdict> {
    let wanted = usize::try_from(spec.replicas?).ok()?;
    let mut factors = live.layout.partitions.iter().map(|partition| partition.replicas.len());
    let other = factors.find(|&factor| factor != wanted)?;
    let message = format!(
        "the replication factor is {other}, and the operator does not change it; set spec.replicas to {other}"
    );
    Some(Verdict::blocked("ReplicasNotApplied", message))
}

fn too_few_brokers(spec: &TopicSpec, cluster: &KafkaCluster) -> Option<Verdict> {
    let (wanted, brokers) = (spec.replicas?, cluster.spec.replicas);
    (i32::from(wanted) > brokers).then(|| {
        let message = format!(
            "{wanted} replicas need as many brokers, and the cluster has {brokers}; lower spec.replicas or add brokers"
        );
        Verdict::blocked("NotEnoughBrokers", message)
    })
}

/// Partitions are placed once, so they wait for the brokers that should have a share of them.
fn absent_brokers(&Observed { cluster, roster, now, .. }: &Observed) -> Option<Verdict> {
    let ready = cluster.status.as_ref().and_then(|status| status.summary.condition(READY));
    let is_outage = ready.is_some_and(|ready| {
        ready.status != "True"
            && now.duration_since(ready.last_transition_time.0) > RESTART_PATIENCE
    });
    let mut absent: Vec<BrokerId> = roster.not_serving(cluster.spec.replicas);
    absent.retain(|id| !(is_outage && roster.registered.contains(id)));
    (!absent.is_empty()).then(|| {
        let pods = listed(absent.iter().map(|id| names::pod(cluster, id.0)));
        let message = format!("waiting for {pods}, so that the partitions spread over all brokers");
        Verdict::waiting("WaitingForBrokers", message)
    })
}
