//! From subscriptions and topics to the group's epoch, and from there to each member's target.

use std::collections::{BTreeMap, BTreeSet};

use super::assignors::Subscriber;
use super::{
    Assignor, ConsumerGroup, Draft, Entry, GroupEpoch, Matches, Member, Seen, TargetEpoch,
};
use crate::groups::{GroupConfig, MemberId};
use crate::{TopicInfo, pattern};

/// Of the topics' ids, whatever their order, and of one more number for each. It is stored, so it
/// cannot be the standard library's hash, which may change between releases.
fn hash<'a>(
    topics: impl Iterator<Item = TopicInfo<'a>>,
    detail: impl Fn(TopicInfo<'a>) -> usize,
) -> u64 {
    // SplitMix64's finaliser.
    let mix = |x: u64| {
        let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    };
    let of_topic = |topic: TopicInfo<'a>| {
        let (high, low) = topic.id.0.as_u64_pair();
        mix(mix(mix(high) ^ low) ^ detail(topic) as u64)
    };
    topics.map(of_topic).fold(0, u64::wrapping_add)
}

impl ConsumerGroup {
    /// The one that most members ask for, or else the first that is configured.
    pub(super) fn assignor(&self, config: &GroupConfig) -> Assignor {
        let votes = |assignor: &Assignor| self.tallies.assignors.count(assignor.name());
        // Of equals, the last wins.
        config.consumer.assignors.iter().copied().rev().max_by_key(votes).unwrap_or_default()
    }

    pub fn subscribes_to(&self, topic: &str) -> bool {
        self.tallies.topics.count(topic) > 0
            || self.matches.values().any(|matches| matches.topics.contains(topic))
    }

    /// The topics that a member's pattern matches.
    pub(super) fn matched_for(&self, member: &Member) -> Option<&BTreeSet<String>> {
        Some(&self.matches.get(member.pattern.as_ref()?)?.topics)
    }
}

impl Draft<'_> {
    /// Raises the group's epoch if its topics were created, grown or deleted, or if `is_stale`.
    pub(super) fn follow_topics(&mut self, is_stale: bool) {
        let (cluster, version) = (self.cluster, self.cluster.version());
        if !is_stale && self.group.seen.is_some_and(|seen| seen.version == version) {
            return;
        }
        let has_patterns = self.group.tallies.patterns.keys().len() > 0;
        let catalog_hash = match has_patterns {
            true => cluster.rights_version().map(|rights| rights ^ hash(cluster.topics(), |_| 0)),
            false => Some(0),
        };
        // Without a client's rights, the matching is left to the next heartbeat.
        let seen = catalog_hash.map(|catalog_hash| Seen { version, catalog_hash });
        let old = std::mem::replace(&mut self.group.seen, seen).map(|old| old.catalog_hash);
        let rematched = self.match_patterns(catalog_hash.is_some() && old != catalog_hash);

        let matched = self.group.matches.values().flat_map(|matches| &matches.topics);
        let names: BTreeSet<_> = self.group.tallies.topics.keys().chain(matched).collect();
        let topics = names.into_iter().filter_map(|name| cluster.topic_named(name));
        let topics_hash = hash(topics, |topic| topic.partitions).cast_signed();
        let is_stale =
            is_stale || rematched || topics_hash != self.group.epoch.map_or(0, |it| it.topics_hash);
        let epoch = self.group.epoch().saturating_add(i32::from(is_stale));
        self.write(Entry::Epoch(Some(GroupEpoch { epoch, topics_hash })));
        if self.group.members.is_empty() {
            self.write(Entry::TargetEpoch(Some(TargetEpoch { epoch, computed_ms: 0 })));
        }
    }

    /// Matches the new patterns, or `all`, and drops the unused. Returns whether any has changed.
    fn match_patterns(&mut self, all: bool) -> bool {
        let (matches, patterns) = (&self.group.matches, &self.group.tallies.patterns);
        let unused = matches.keys().filter(|pattern| patterns.count(*pattern) == 0);
        let mut entries: Vec<_> = unused.map(|it| Entry::Pattern(it.clone(), None)).collect();
        for text in patterns.keys().filter(|text| all || !matches.contains_key(*text)) {
            let mut topics = pattern::matching(text, self.cluster);
            topics.retain(|topic| self.cluster.shows(topic));
            if matches.get(text).is_none_or(|old| old.topics != topics) {
                let (version, matched_ms) =
                    (self.cluster.version().cast_signed(), self.now.unix_ms);
                let new = Matches { topics, version, matched_ms };
                entries.push(Entry::Pattern(text.clone(), Some(new)));
            }
        }
        let changed = !entries.is_empty();
        entries.into_iter().for_each(|entry| self.write(entry));
        changed
    }

    /// This is the one step whose cost grows with the group, so it runs once in an interval, for
    /// all the changes since.
    pub(super) fn assign_if_due(&mut self) {
        let (group, cluster) = (&*self.group, self.cluster);
        if group.epoch() <= group.target_epoch() {
            return;
        }
        let computed_ms = group.target_epoch.map_or(0, |it| it.computed_ms);
        let interval_ms = cluster.group_timing(self.id).assignment_interval.as_millis();
        // A time in the future, from another coordinator's clock, holds nothing up.
        let elapsed_ms = u128::try_from(self.now.unix_ms.saturating_sub(computed_ms));
        if computed_ms != 0 && elapsed_ms.is_ok_and(|elapsed_ms| elapsed_ms < interval_ms) {
            return;
        }

        // By instance id where there is one, so that a restart changes no member's place.
        let mut members: Vec<_> = group.members.iter().collect();
        members.sort_by_key(|&(_, member)| (member.instance_id.is_none(), &member.instance_id));
        let (mut subscribers, mut topics) = (Vec::new(), BTreeMap::new());
        for (id, member) in &members {
            let names = member.topics.iter().chain(group.matched_for(member).into_iter().flatten());
            let mut subscriber = Subscriber { topics: BTreeSet::new(), target: group.target(id) };
            for topic in names.filter_map(|name| cluster.topic_named(name)) {
                subscriber.topics.insert(topic.id);
                topics.insert(topic.id, topic.partitions);
            }
            subscribers.push(subscriber);
        }
        let (assignor, epoch) = (group.assignor(self.config), group.epoch());
        let targets = assignor.assign(&subscribers, &topics);
        let changed = (members.iter().zip(targets))
            .filter(|((id, _), target)| group.targets.get(*id) != Some(target))
            .map(|((id, _), target)| Entry::Target(MemberId::clone(id), Some(target)));
        let entries: Vec<_> = changed.collect();
        let (assignor, members, changed) = (assignor.name(), members.len(), entries.len());
        tracing::info!(group = ?self.id, epoch, assignor, members, changed, "assigned partitions");
        entries.into_iter().for_each(|entry| self.write(entry));
        self.write(Entry::TargetEpoch(Some(TargetEpoch { epoch, computed_ms: self.now.unix_ms })));
    }
}
