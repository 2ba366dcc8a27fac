//! A group's lag in records and in seconds, by topic and in total. No I/O.

use std::cmp::Reverse;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;

use super::observe::Observed;
use super::resource::ConsumerGroupSpec;
use super::status::{Lag, TopicLag};
use crate::admin::Backlog;
use crate::status::{Truth, Verdict};

const MAX_TOPICS: usize = 100;

/// Of every topic that counts and exists, by name.
pub fn by_topic(spec: &ConsumerGroupSpec, observed: &Observed) -> Vec<TopicLag> {
    let existing =
        observed.counted(spec).into_iter().filter(|it| observed.topics.contains_key(*it));
    existing.map(|name| of_topic(name, observed)).collect()
}

fn of_topic(name: &str, observed: &Observed) -> TopicLag {
    let partitions = observed.partitions([name]);
    let records = partitions.iter().map(|&partition| {
        let lag = observed.lag(partition);
        Lag { lag, lag_seconds: lag.and(Some(0)), oldest_unread_time: None }
    });
    let times = observed.backlogs.get(name).into_iter().flatten().map(of_backlog);
    let uncommitted = partitions.iter().filter(|&&it| observed.commit(it).is_none());
    TopicLag {
        name: name.to_owned(),
        lag: total(records.chain(times)),
        uncommitted_partitions: uncommitted.count().try_into().unwrap_or(i32::MAX),
    }
}

fn of_backlog(backlog: &Backlog) -> Lag {
    let (lag_seconds, oldest_unread_time) = match *backlog {
        Backlog::Spans { first_ms, newest_ms } => (
            Some(newest_ms.saturating_sub(first_ms).max(0) / 1000),
            // Kubernetes keeps whole seconds: anything finer would differ from the stored status.
            Timestamp::from_second(first_ms / 1000).ok().map(Time),
        ),
        Backlog::Untimed => (Some(0), None),
        Backlog::Unknown => (None, None),
    };
    Lag { lag: Some(0), lag_seconds, oldest_unread_time }
}

/// A figure that any part lacks is absent, since a partial one would pass for good news.
pub fn total(parts: impl IntoIterator<Item = Lag>) -> Lag {
    let nothing = Lag { lag: Some(0), lag_seconds: Some(0), oldest_unread_time: None };
    parts.into_iter().fold(nothing, |sum, part| {
        let lag_seconds = sum.lag_seconds.zip(part.lag_seconds).map(|(a, b)| a.max(b));
        let times = sum.oldest_unread_time.into_iter().chain(part.oldest_unread_time);
        Lag {
            lag: sum.lag.zip(part.lag).map(|(a, b)| a.saturating_add(b)),
            lag_seconds,
            oldest_unread_time: lag_seconds.and(times.min()),
        }
    })
}

/// Those that a status has room for, by name.
pub fn worst(mut topics: Vec<TopicLag>) -> Vec<TopicLag> {
    topics.sort_by_key(|topic| Reverse(topic.lag.lag));
    topics.truncate(MAX_TOPICS);
    topics.sort_by(|left, right| left.name.cmp(&right.name));
    topics
}

pub fn lagging(max_lag: Option<i64>, lag: Option<i64>) -> Verdict {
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
