//! Consumer groups of one member each, under the classic protocol.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use klamm_wire::client::Client;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::sync_group::SyncGroupRequest;
use klamm_wire::{ErrorCode, Offset};
use tokio::time::sleep;

use super::{Generator, Topic};

const SESSION_TIMEOUT_MS: i32 = 600_000;
const RETRY_PAUSE: Duration = Duration::from_millis(20);

impl Generator {
    /// Each group gets a member, which commits an offset for every partition of `topic`.
    pub fn form_groups(&self, names: &[String], topic: &Topic) -> Result<()> {
        self.with_coordinators(names, async |client, name| {
            form(client, name, topic).await.map(drop)
        })
    }

    /// The same, and then the member leaves and the group is deleted.
    pub fn churn_groups(&self, names: &[String], topic: &Topic) -> Result<()> {
        self.with_coordinators(names, async |client, name| {
            let member_id = form(client, name, topic).await?;
            let members = vec![MemberIdentity { member_id, ..Default::default() }];
            let leave = LeaveGroupRequest { group_id: name.into(), members, ..Default::default() };
            check("leaving", client.send(&leave).await?.error_code)?;
            let deleted =
                client.send(&DeleteGroupsRequest { groups_names: vec![name.into()] }).await?;
            check("deleting", deleted.results.first().context("no result")?.error_code)
        })
    }

    fn with_coordinators(
        &self,
        names: &[String],
        act: impl AsyncFn(&mut Client, &str) -> Result<()>,
    ) -> Result<()> {
        self.run("running groups", async {
            let mut clients = Vec::new();
            for broker in 0..self.brokers.len() {
                clients.push(self.client(broker).await?);
            }
            for name in names {
                let coordinator_keys = vec![name.clone()];
                let find = FindCoordinatorRequest { coordinator_keys, ..Default::default() };
                let coordinator = loop {
                    let found = clients[0].send(&find).await?.coordinators.pop();
                    match found.filter(|it| it.error_code.is_ok()) {
                        Some(found) => break found.node_id.0 as usize,
                        None => sleep(RETRY_PAUSE).await,
                    }
                };
                act(&mut clients[coordinator], name).await.with_context(|| name.clone())?;
            }
            Ok(())
        })
    }
}

/// Returns the member's id.
async fn form(client: &mut Client, name: &str, topic: &Topic) -> Result<String> {
    let mut join = JoinGroupRequest {
        group_id: name.into(),
        session_timeout_ms: SESSION_TIMEOUT_MS,
        rebalance_timeout_ms: SESSION_TIMEOUT_MS,
        protocol_type: "benchmark".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "none".into(), metadata: Bytes::new() }],
        ..Default::default()
    };
    let joined = loop {
        let joined = client.send(&join).await?;
        match joined.error_code {
            ErrorCode::MEMBER_ID_REQUIRED => join.member_id = joined.member_id,
            ErrorCode::COORDINATOR_LOAD_IN_PROGRESS | ErrorCode::NOT_COORDINATOR => {
                sleep(RETRY_PAUSE).await;
            }
            code => break check("joining", code).map(|()| joined)?,
        }
    };
    let sync = SyncGroupRequest {
        group_id: name.into(),
        generation_id: joined.generation_id,
        member_id: joined.member_id.clone(),
        protocol_type: joined.protocol_type,
        protocol_name: joined.protocol_name,
        ..Default::default()
    };
    check("syncing", client.send(&sync).await?.error_code)?;

    let at_start = |partition_index| OffsetCommitRequestPartition {
        partition_index,
        committed_offset: Offset(0),
        ..Default::default()
    };
    let partitions = (0..topic.leaders.len() as i32).map(at_start).collect();
    let commit = OffsetCommitRequest {
        group_id: name.into(),
        generation_id_or_member_epoch: joined.generation_id,
        member_id: joined.member_id.clone(),
        topics: vec![OffsetCommitRequestTopic {
            name: topic.name.clone(),
            topic_id: topic.id,
            partitions,
        }],
        ..Default::default()
    };
    let committed = client.send(&commit).await?;
    let mut answers = committed.topics.iter().flat_map(|topic| &topic.partitions);
    answers.try_for_each(|answer| check("committing", answer.error_code))?;
    Ok(joined.member_id)
}

fn check(step: &str, code: ErrorCode) -> Result<()> {
    ensure!(code.is_ok(), "{step}: {code}");
    Ok(())
}
