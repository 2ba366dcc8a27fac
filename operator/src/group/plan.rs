//! Works out a group's status. No I/O.

use std::cmp::Reverse;

use kube::runtime::events::EventType;

use super::observe::Observed;
use super::resource::{ConsumerGroupSpec, ConsumerGroupStatus, Member, TopicLag};
use crate::admin::{GroupMember, Layout, Offsets};
use crate::status::{Truth, Verdict, listed};

// Together these keep a status far below Kubernetes's limit, whatever clients call themselves.
const MAX_MEMBERS: usize = 100;
const MAX_TOPICS: usize = 100;
const MAX_NAME_BYTES: usize = 256;

pub struct Plan {
    pub status: ConsumerGroupStatus,
    /// `Ready` and `Lagging`.
    pub verdicts: [Verdict; 2],
}

pub fn plan(spec: &ConsumerGroupSpec, observed: Result<Observed, Verdict>) -> Plan {
    let (status, ready) = match observed {
        Ok(observed) => report(spec, &observed),
        Err(verdict) => (ConsumerGroupStatus::default(), verdict),
    };
    Plan { verdicts: [ready, lagging(spec.max_lag, status.lag)], status }
}

fn report(spec: &ConsumerGroupSpec, observed: &Observed) -> (ConsumerGroupStatus, Verdict) {
    let (mut topics, mut unanswered) = (Vec::new(), Vec::new());
    for (name, layout) in &observed.topics {
        match topic_lag(name, layout, observed) {
            Some(lag) => topics.push(lag),
            None => unanswered.push(name),
        }
    }
    let total = topics.iter().map(|topic| topic.lag).fold(0, i64::saturating_add);
    topics.sort_by_key(|topic| Reverse(topic.lag));
    topics.truncate(MAX_TOPICS);
    topics.sort_by(|left, right| left.name.cmp(&right.name));

    let mut members: Vec<&GroupMember> = observed.group.members.iter().collect();
    members.sort_by_key(|member| &member.member_id);
    let status = ConsumerGroupStatus {
        summary: Default::default(),
        state: Some(observed.group.state.as_deref().unwrap_or("NotFound").to_owned()),
        member_count: members.len().try_into().ok(),
        members: members.into_iter().take(MAX_MEMBERS).map(member).collect(),
        // A partial sum would pass for good news.
        lag: unanswered.is_empty().then_some(total),
        topics,
    };

    let missing: Vec<_> =
        spec.topics.iter().filter(|it| !observed.topics.contains_key(*it)).collect();
    let ready = if !missing.is_empty() {
        let message =
            format!("no such topic: {}; create it or correct spec.topics", listed(missing));
        Verdict::blocked("TopicNotFound", message)
    } else if !unanswered.is_empty() {
        let message = format!("no leader answers for a partition of {}", listed(unanswered));
        Verdict::unknown("OffsetsUnavailable", message)
    } else {
        Verdict::ready("the status is current")
    };
    (status, ready)
}

/// `None` if an offset that it needs is unknown.
fn topic_lag(name: &str, layout: &Layout, observed: &Observed) -> Option<TopicLag> {
    let mut topic = TopicLag { name: name.to_owned(), lag: 0, uncommitted_partitions: 0 };
    for partition in &layout.partitions {
        let of = |offsets: &Offsets| offsets.get(name)?.get(&partition.index).copied();
        let commit = of(&observed.group.commits);
        let position = commit.or(of(&observed.starts))?;
        topic.lag = topic.lag.saturating_add((of(&observed.ends)? - position).max(0));
        topic.uncommitted_partitions += i32::from(commit.is_none());
    }
    Some(topic)
}

fn member(member: &GroupMember) -> Member {
    let clip = |text: &str| text[..text.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
    Member {
        member_id: clip(&member.member_id),
        instance_id: member.instance_id.as_deref().map(clip),
        client_id: clip(&member.client_id),
        // Kafka reports hosts the way Java prints them.
        host: clip(member.client_host.trim_start_matches('/')),
    }
}

fn lagging(max_lag: Option<i64>, lag: Option<i64>) -> Verdict {
    let (truth, reason, message) = match (max_lag, lag) {
        (None, _) => (Truth::False, "NoMaxLag", "spec.maxLag is not set".to_owned()),
        (_, None) => (Truth::Unknown, "LagUnknown", "see the Ready condition".to_owned()),
        (Some(max), Some(lag)) if lag > max => {
            (Truth::True, "AboveMaxLag", format!("the lag is above {max} records"))
        }
        (Some(max), _) => {
            (Truth::False, "WithinMaxLag", format!("the lag is at most {max} records"))
        }
    };
    let severity = if truth == Truth::True { EventType::Warning } else { EventType::Normal };
    Verdict::new("Lagging", truth, severity, reason, message)
}
