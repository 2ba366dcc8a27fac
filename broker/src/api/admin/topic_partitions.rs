//! DescribeTopicPartitions: what Metadata says of topics, and their eligible replicas, in pages.

use std::collections::BTreeSet;

use klamm_metadata::access::Operation::Describe;
use klamm_metadata::{Image, Partition};
use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse,
    DescribeTopicPartitionsResponsePartition, DescribeTopicPartitionsResponseTopic,
};

use super::cluster::{is_listed, unlisted};
use super::metadata::why_unknown;
use crate::api::{Context, Reply};
use crate::security::{Access, Resource};

pub fn describe_topic_partitions(
    context: Context,
    request: DescribeTopicPartitionsRequest,
    reply: Reply<DescribeTopicPartitionsRequest>,
) {
    let hosted = context.hosted();
    let named: BTreeSet<_> = request.topics.iter().map(|topic| topic.name.as_str()).collect();
    let is_sound = |cursor: &Cursor| {
        cursor.partition_index >= 0
            && (named.is_empty() || named.contains(cursor.topic_name.as_str()))
    };
    if !request.cursor.as_ref().is_none_or(is_sound) {
        let refused =
            request.topics.iter().map(|it| bare_topic(&it.name, ErrorCode::INVALID_REQUEST));
        let topics = refused.collect();
        return reply.send(&DescribeTopicPartitionsResponse { topics, ..Default::default() });
    }

    let limit = usize::try_from(request.response_partition_limit).unwrap_or(0);
    let page = Page {
        image: hosted.image(),
        listener: &reply.connection().listener,
        access: &reply.access,
        start: &request.cursor.clone().unwrap_or_default(),
        max_partitions: limit.min(hosted.settings.max_request_partition_size_limit).max(1),
    };
    let first = page.start.topic_name.as_str();
    let response = if named.is_empty() {
        let all = page.image.topics_from(first).map(|topic| topic.name.as_str());
        page.fill(all.filter(|name| reply.access.may(Describe, Resource::Topic(name))))
    } else {
        let (allowed, denied): (Vec<_>, Vec<_>) = (named.into_iter().filter(|&name| name >= first))
            .partition(|name| reply.access.check(Describe, Resource::Topic(name)).is_ok());
        let mut response = page.fill(allowed.into_iter());
        response
            .topics
            .extend(denied.iter().map(|it| bare_topic(it, ErrorCode::TOPIC_AUTHORIZATION_FAILED)));
        response
    };
    reply.send(&response);
}

fn bare_topic(name: &str, error_code: ErrorCode) -> DescribeTopicPartitionsResponseTopic {
    DescribeTopicPartitionsResponseTopic {
        error_code,
        name: Some(name.to_owned()),
        ..Default::default()
    }
}

struct Page<'a> {
    image: &'a Image,
    listener: &'a str,
    access: &'a Access,
    start: &'a Cursor,
    max_partitions: usize,
}

impl Page<'_> {
    fn fill<'n>(&self, names: impl Iterator<Item = &'n str>) -> DescribeTopicPartitionsResponse {
        let mut response = DescribeTopicPartitionsResponse::default();
        let mut room = self.max_partitions;
        for name in names {
            let cursor = |partition_index| Cursor { topic_name: name.to_owned(), partition_index };
            if room == 0 {
                response.next_cursor = Some(cursor(0));
                break;
            }
            let mut described = bare_topic(name, ErrorCode::NONE);
            described.topic_authorized_operations =
                self.access.operations(true, Resource::Topic(name));
            match self.image.topic_named(name) {
                None => described.error_code = why_unknown(name),
                Some(topic) => {
                    let first =
                        if name == self.start.topic_name { self.start.partition_index } else { 0 };
                    let mut rest = topic.partitions_by_id().skip(first as usize);
                    let taken = rest.by_ref().take(room);
                    described.partitions =
                        taken.map(|(id, it)| self.partition(id.index, it)).collect();
                    (described.topic_id, described.is_internal) = (topic.id, topic.is_internal());
                    room -= described.partitions.len();
                    response.next_cursor = rest.next().map(|(id, _)| cursor(id.index));
                }
            }
            response.topics.push(described);
            if response.next_cursor.is_some() {
                break;
            }
        }
        response
    }

    fn partition(
        &self,
        partition_index: i32,
        partition: &Partition,
    ) -> DescribeTopicPartitionsResponsePartition {
        let leader = partition.leader.filter(|&id| is_listed(self.image, self.listener, id));
        DescribeTopicPartitionsResponsePartition {
            error_code: ErrorCode::NONE,
            partition_index,
            leader_id: leader.unwrap_or_default(),
            leader_epoch: partition.leader_epoch,
            replica_nodes: partition.replicas.clone(),
            isr_nodes: partition.isr.clone(),
            eligible_leader_replicas: Some(partition.eligible.clone()),
            last_known_elr: Some(partition.last_known.clone()),
            offline_replicas: unlisted(self.image, self.listener, &partition.replicas),
        }
    }
}
