//! Carries out a topic's steps, and records an event for each.

use klamm_wire::ErrorCode;
use kube::runtime::events::EventType;

use super::Topic;
use super::plan::Step;
use crate::admin::{Admin, AdminError};
use crate::claim::Claimant;
use crate::context::Context;
use crate::status::announce;

pub async fn apply(
    topic: &Topic,
    steps: &[Step],
    admin: &Admin<'_>,
    context: &Context,
) -> Result<(), AdminError> {
    let name = topic.claimed_name().to_owned();
    for step in steps {
        let reason = match step {
            Step::Create { partitions, replicas, configs } => {
                match admin.create_topic(&name, *partitions, *replicas, configs).await {
                    // A client's first request made it meanwhile; the next look adopts it.
                    Err(AdminError::Refused { code: ErrorCode::TOPIC_ALREADY_EXISTS, .. }) => {
                        continue;
                    }
                    created => created?,
                }
                "Created"
            }
            Step::Configure(edits) => {
                admin.alter_topic(&name, edits).await?;
                "Configured"
            }
            Step::Grow { partitions } => {
                admin.grow_topic(&name, *partitions).await?;
                "Grown"
            }
        };
        announce(context, topic, EventType::Normal, reason, &format!("done: {step}")).await;
    }
    Ok(())
}
