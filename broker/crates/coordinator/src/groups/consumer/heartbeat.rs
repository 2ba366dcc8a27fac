//! ConsumerGroupHeartbeat: joining, staying and leaving.

use std::time::Duration;

use klamm_wire::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest as Request,
    ConsumerGroupHeartbeatResponse as Response, TopicPartitions,
};
use klamm_wire::{ApiError, ErrorCode};

use super::entry::{Held, Partitions, by_topic, of_topic};
use super::{Draft, Entry, Holding, Member, Progress};
use crate::groups::classic::new_member_id;
use crate::groups::{Caller, GroupConfig, GroupState, MemberId};
use crate::pattern;

const JOINING: i32 = 0;
const LEAVING: i32 = -1;
/// A static member that will be back. It keeps its partitions until its session ends.
const AWAY: i32 = -2;

/// From this version on, a member makes up its own id.
const FIRST_WITH_OWN_ID: i16 = 1;

/// The heartbeat interval of a member that expects news. A partition changes hands in three
/// heartbeats of two members, and nobody reads it between the last two.
const EAGER_INTERVAL: Duration = Duration::from_millis(500);

/// Each is compiled and matched against every topic whenever a topic is created or deleted.
const MAX_PATTERNS: usize = 256;

/// The checks that need no group, in Kafka's order.
pub fn validate_heartbeat(
    request: &Request,
    version: i16,
    config: &GroupConfig,
) -> Result<(), ApiError> {
    let is_blank = |text: &String| text.trim().is_empty();
    let (epoch, joins) = (request.member_epoch, request.member_epoch == JOINING);
    let needs_id = version >= FIRST_WITH_OWN_ID || epoch > JOINING || epoch == LEAVING;
    let owns_nothing = request.topic_partitions.as_ref().is_some_and(Vec::is_empty);
    let subscribes =
        request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some();
    let faults = [
        (needs_id && is_blank(&request.member_id), "the member id is empty"),
        (is_blank(&request.group_id), "the group id is empty"),
        (request.instance_id.as_ref().is_some_and(is_blank), "the instance id is empty"),
        (request.rack_id.as_ref().is_some_and(is_blank), "the rack id is empty"),
        (joins && request.rebalance_timeout_ms == -1, "a join needs a rebalance timeout"),
        (joins && !owns_nothing, "a join needs an empty list of owned partitions"),
        (joins && !subscribes, "a join needs topic names or a regular expression"),
        (epoch == AWAY && request.instance_id.is_none(), "only a static member can be away"),
        (epoch < AWAY, "the member epoch is invalid"),
    ];
    if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
        return Err(ApiError::new(ErrorCode::INVALID_REQUEST, fault));
    }
    let offered = || config.consumer.assignors.iter().map(|assignor| assignor.name());
    match &request.server_assignor {
        Some(asked) if !offered().any(|name| name == asked) => {
            let offered = offered().collect::<Vec<_>>().join(", ");
            let message = format!("there is no assignor {asked:.255}; this broker has {offered}");
            Err(ApiError::new(ErrorCode::UNSUPPORTED_ASSIGNOR, message))
        }
        _ => Ok(()),
    }
}

impl Draft<'_> {
    pub fn heartbeat(
        &mut self,
        caller: Caller<'_>,
        request: &Request,
    ) -> Result<Response, ApiError> {
        if request.member_epoch < JOINING {
            return self.leave(request);
        }
        let owned: Option<Partitions> = request.topic_partitions.as_ref().map(|topics| {
            topics.iter().flat_map(|topic| of_topic(topic.topic_id, &topic.partitions)).collect()
        });
        let (id, old) = match request.member_epoch {
            JOINING => self.join(caller, request)?,
            _ => self.recognise(request, owned.as_ref())?,
        };
        let member = restate(&old, caller, request);
        if member.pattern != old.pattern {
            member.pattern.iter().try_for_each(|pattern| self.check_pattern(pattern))?;
        }

        let resubscribed = member.topics != old.topics || member.pattern != old.pattern;
        let before = self.group.holding(&id).clone();
        self.update(&id, member);
        self.reconcile(&id, owned.as_ref(), resubscribed);
        let after = self.group.holding(&id).clone();

        self.renew_session(&id);
        if after.progress != Progress::Revoking || after != before {
            self.stop_rebalance_timer(&id);
        }
        if after.progress == Progress::Revoking {
            self.start_rebalance_timer(&id);
        }

        // A member says everything again after an error, when it may have missed an answer.
        let is_full = request.rebalance_timeout_ms != -1
            && (request.subscribed_topic_names.is_some()
                || request.subscribed_topic_regex.is_some())
            && owned.is_some();
        let tells = is_full || !after.assigned.keys().eq(before.assigned.keys());
        Ok(Response {
            member_id: Some(id.to_string()),
            member_epoch: after.epoch,
            heartbeat_interval_ms: self.interval_ms(&after),
            assignment: tells.then(|| assignment(&after.assigned)),
            ..Default::default()
        })
    }

    fn join(
        &mut self,
        caller: Caller<'_>,
        request: &Request,
    ) -> Result<(MemberId, Member), ApiError> {
        let id = match request.member_id.as_str() {
            "" => new_member_id(caller.client_id, self.rng),
            own => own.into(),
        };
        let instance_id = request.instance_id.as_deref();
        let holder = instance_id.and_then(|it| self.group.by_instance.get(it));
        // The classic protocol has no way to say that a member is away. A join under the holder's
        // own id comes from the same process, which was fenced or missed its answer.
        let is_classic = |id| self.group.members.get(id).is_some_and(|it| it.classic.is_some());
        if let Some(holder) = holder
            && *holder != id
            && self.group.holding(holder).epoch != AWAY
            && !is_classic(holder)
        {
            let message = format!("member {holder:.255} still has this instance id");
            return Err(ApiError::new(ErrorCode::UNRELEASED_INSTANCE_ID, message));
        }
        let known = self.admit(&id, instance_id)?;
        Ok((id, known.unwrap_or_default()))
    }

    fn recognise(
        &self,
        request: &Request,
        owned: Option<&Partitions>,
    ) -> Result<(MemberId, Member), ApiError> {
        let instance_id = request.instance_id.as_deref();
        self.check_room_for(&request.member_id, instance_id)?;
        let (id, member) = self.group.identify(&request.member_id, instance_id)?;
        let (holding, stated) = (self.group.holding(id), request.member_epoch);
        let missed_an_answer = stated < holding.epoch
            && stated == holding.previous_epoch
            && owned.is_some_and(|owned| owned.iter().all(|it| holding.assigned.contains_key(it)));
        if stated != holding.epoch && !missed_an_answer {
            let epoch = holding.epoch;
            let message = format!(
                "the member is in epoch {epoch}, not {stated}: it must drop its partitions and rejoin"
            );
            return Err(ApiError::new(ErrorCode::FENCED_MEMBER_EPOCH, message));
        }
        Ok((id.clone(), member.clone()))
    }

    fn check_pattern(&self, pattern: &str) -> Result<(), ApiError> {
        let patterns = &self.group.tallies.patterns;
        if patterns.count(pattern) > 0 {
            return Ok(());
        }
        if patterns.keys().len() >= MAX_PATTERNS {
            let message = format!("a group may use {MAX_PATTERNS} different regular expressions");
            return Err(ApiError::new(ErrorCode::INVALID_REGULAR_EXPRESSION, message));
        }
        pattern::compile(pattern).map(drop)
    }

    fn leave(&mut self, request: &Request) -> Result<Response, ApiError> {
        let (id, _) = self.group.identify(&request.member_id, request.instance_id.as_deref())?;
        let id = id.clone();
        if request.member_epoch == AWAY {
            // Its successor starts at epoch 0, and may commit for all of these at once.
            let old = self.group.holding(&id);
            let assigned = old.assigned.keys().map(|&partition| (partition, JOINING)).collect();
            let away = Holding { epoch: AWAY, assigned, revoking: Held::new(), ..*old };
            self.write(Entry::Holding(id.clone(), Some(away)));
            self.stop_rebalance_timer(&id);
        } else {
            self.remove(&[id], "it left");
        }
        let member_id = Some(request.member_id.clone());
        Ok(Response { member_id, member_epoch: request.member_epoch, ..Default::default() })
    }

    fn interval_ms(&self, holding: &Holding) -> i32 {
        let usual = self.cluster.group_timing(self.id).heartbeat_interval;
        let expects_news =
            holding.progress != Progress::Stable || self.group.state() == GroupState::Assigning;
        let interval = if expects_news { usual.min(EAGER_INTERVAL) } else { usual };
        interval.as_millis().try_into().unwrap_or(i32::MAX)
    }
}

/// The member with what the request says of it. What it leaves out has not changed.
fn restate(old: &Member, caller: Caller<'_>, request: &Request) -> Member {
    let newer = |new: &Option<String>, old: &Option<String>| new.as_ref().or(old.as_ref()).cloned();
    Member {
        instance_id: newer(&request.instance_id, &old.instance_id),
        rack_id: newer(&request.rack_id, &old.rack_id),
        client_id: caller.client_id.to_owned(),
        client_host: caller.host(),
        topics: match &request.subscribed_topic_names {
            Some(names) => names.iter().cloned().collect(),
            None => old.topics.clone(),
        },
        pattern: newer(&request.subscribed_topic_regex, &old.pattern).filter(|it| !it.is_empty()),
        rebalance_timeout_ms: match request.rebalance_timeout_ms {
            -1 => old.rebalance_timeout_ms,
            stated => stated,
        },
        assignor: newer(&request.server_assignor, &old.assignor),
        classic: None,
    }
}

fn assignment(assigned: &Held) -> Assignment {
    let topic = |(topic_id, partitions)| TopicPartitions { topic_id, partitions };
    Assignment { topic_partitions: by_topic(assigned.keys()).into_iter().map(topic).collect() }
}
