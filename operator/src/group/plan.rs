//! Works out a group's status, and what to change in it. No I/O.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use super::observe::Observed;
use super::resource::ConsumerGroupSpec;
use super::status::{ConsumerGroupStatus, Ledger};
use super::{lag, members, reset};
use crate::admin::{Edits, Offsets, describe_edits};
use crate::status::{Verdict, listed};

pub struct Plan {
    /// To be taken only once `status.ledger` is stored.
    pub steps: Vec<Step>,
    pub status: ConsumerGroupStatus,
    pub ready: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Configure(Edits),
    /// Commits the first offsets of partitions.
    Start(Offsets),
    /// Commits the offsets together with the id's receipt.
    Reset {
        id: String,
        offsets: Offsets,
    },
    DropReceipt,
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt = |offsets: &Offsets| {
            listed(offsets.iter().flat_map(|(topic, partitions)| {
                partitions.iter().map(move |(index, offset)| format!("{topic}-{index}@{offset}"))
            }))
        };
        match self {
            Self::Configure(edits) => f.write_str(&describe_edits(edits)),
            Self::Start(offsets) => write!(f, "start at {}", spelt(offsets)),
            Self::Reset { id, offsets } => write!(f, "reset {id:?} to {}", spelt(offsets)),
            Self::DropReceipt => f.write_str("remove the reset's receipt"),
        }
    }
}

impl Plan {
    /// For a group that cannot be seen.
    pub fn unseen(ledger: Ledger, ready: Verdict) -> Self {
        let status = ConsumerGroupStatus { ledger, ..Default::default() };
        Self { steps: Vec::new(), status, ready }
    }

    /// `Ready` and `Lagging`.
    pub fn verdicts(&self, spec: &ConsumerGroupSpec) -> [Verdict; 2] {
        [self.ready.clone(), lag::lagging(spec.max_lag, self.status.total.lag)]
    }
}

pub fn plan(spec: &ConsumerGroupSpec, mut ledger: Ledger, observed: &Observed) -> Plan {
    let drop_receipt = reset::acknowledge(spec, observed, &mut ledger);
    let configure = configure(spec, observed, &mut ledger.managed_config);
    let start = start(spec, observed);
    // A shift counts from where `startFrom` puts a partition, so it waits for that.
    let is_shift = spec.reset.as_ref().is_some_and(|reset| reset.shift_by.is_some());
    let reset = match start {
        Ok(Some(_)) => Ok(None),
        Err(_) if is_shift && observed.group.members.is_empty() => Ok(None),
        _ => reset::plan(spec, observed, &mut ledger),
    };

    let (mut steps, mut obstacle) = (Vec::from_iter(drop_receipt), None);
    for part in [configure, reset, start] {
        match part {
            Ok(step) => steps.extend(step),
            Err(verdict) => obstacle = obstacle.or(Some(verdict)),
        }
    }
    let topics = lag::by_topic(spec, observed);
    let silent: Vec<_> =
        topics.iter().filter(|it| it.lag.lag.is_none()).map(|it| &*it.name).collect();
    let named = spec.topics.iter().map(String::as_str).collect();
    let ready = obstacle
        .or(missing_topics(&named, observed).err())
        .or((!silent.is_empty()).then(|| unanswered(silent)))
        .or(steps.last().map(|step| Verdict::waiting("Applying", format!("about to {step}"))))
        .unwrap_or_else(|| in_effect(spec, &ledger));

    let group = &observed.group;
    let status = ConsumerGroupStatus {
        summary: Default::default(),
        state: Some(group.state.as_deref().unwrap_or("NotFound").to_owned()),
        protocol: group.protocol.map(str::to_owned),
        member_count: group.members.len().try_into().ok(),
        members: members::listed(&group.members),
        total: lag::total(topics.iter().map(|topic| topic.lag.clone())),
        topics: lag::worst(topics),
        ledger,
    };
    Plan { steps, status, ready }
}

fn in_effect(spec: &ConsumerGroupSpec, ledger: &Ledger) -> Verdict {
    Verdict::ready(match (&spec.reset, reset::pending(spec, ledger)) {
        (None, _) => "the status is current".to_owned(),
        (Some(reset), None) => {
            format!("the reset {:?} was applied; another needs a new id", reset.id)
        }
        (Some(reset), Some(_)) => {
            format!("status.reset shows what {:?} would do; remove dryRun to apply it", reset.id)
        }
    })
}

/// Settings that someone else made, and that the spec does not name, stay.
fn configure(
    spec: &ConsumerGroupSpec,
    observed: &Observed,
    managed: &mut Vec<String>,
) -> Result<Option<Step>, Verdict> {
    let wanted = (spec.config.to_text())
        .and_then(|text| klamm_settings::validate_group(&text).map_err(|error| error.to_string()))
        .map_err(|problem| {
            Verdict::blocked("InvalidConfig", format!("spec.config is not applied: {problem}"))
        })?;
    let live = &observed.overrides;
    managed.retain(|key| live.contains_key(key) && !wanted.contains_key(key));
    let changed = wanted.iter().filter(|(key, value)| live.get(*key) != Some(value));
    let edits: Edits = (managed.iter().map(|key| (key.clone(), None)))
        .chain(changed.map(|(key, value)| (key.clone(), Some(value.clone()))))
        .collect();
    managed.extend(wanted.into_keys());
    Ok((!edits.is_empty()).then_some(Step::Configure(edits)))
}

fn start(spec: &ConsumerGroupSpec, observed: &Observed) -> Result<Option<Step>, Verdict> {
    let Some(position) = &spec.start_from else { return Ok(None) };
    let place = position.place().map_err(|problem| {
        Verdict::blocked("InvalidStartFrom", format!("spec.startFrom: {problem}"))
    })?;
    let mut uncommitted = observed.partitions(observed.counted(spec));
    uncommitted.retain(|&partition| observed.commit(partition).is_none());
    if !observed.group.members.is_empty() {
        // In an empty log every start is the same, and some clients never commit there.
        let matters = uncommitted.iter().any(|&partition| observed.lag(partition) > Some(0));
        return if matters { Err(not_empty("startFrom", observed)) } else { Ok(None) };
    }
    let mut offsets = Offsets::new();
    for partition @ (topic, index) in uncommitted {
        let offset = observed.offset_at(place, partition).ok_or_else(|| unanswered([topic]))?;
        offsets.entry(topic.to_owned()).or_default().insert(index, offset);
    }
    Ok((!offsets.is_empty()).then_some(Step::Start(offsets)))
}

pub(super) fn not_empty(what: &str, observed: &Observed) -> Verdict {
    let message = format!(
        "{what} waits for the group to be empty; stop its consumers (members: {})",
        observed.group.members.len()
    );
    Verdict::waiting("GroupNotEmpty", message)
}

pub(super) fn missing_topics(names: &BTreeSet<&str>, observed: &Observed) -> Result<(), Verdict> {
    let missing = listed(names.iter().filter(|name| !observed.topics.contains_key(**name)));
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!("no such topic: {missing}; create it or correct the spec");
    Err(Verdict::blocked("TopicNotFound", message))
}

pub(super) fn unanswered<'a>(topics: impl IntoIterator<Item = &'a str>) -> Verdict {
    let message = format!("no leader answers for a partition of {}", listed(topics));
    Verdict::unknown("OffsetsUnavailable", message)
}
