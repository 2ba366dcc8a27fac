//! Carries out a topic's steps, and records events for them.

use klamm_wire::ErrorCode;
use kube::runtime::events::EventType;

use super::Topic;
use super::placement::MOVING;
use super::plan::{INVALID_CONFIG, Step};
use crate::admin::{Admin, AdminError, Move};
use crate::claim::Claimant;
use crate::context::Context;
use crate::status::{Verdict, announce};

/// Tries every step, and reports the first that failed.
pub async fn apply(
    topic: &Topic,
    steps: &[Step],
    admin: &Admin<'_>,
    context: &Context,
) -> Result<(), Verdict> {
    let mut outcome = Ok(());
    for step in steps {
        match take(topic.claimed_name(), step, admin).await {
            Ok(()) => report(topic, step, context).await,
            // A client's first request made it meanwhile; the next look adopts it.
            Err(AdminError::Refused { code: ErrorCode::TOPIC_ALREADY_EXISTS, .. }) => {}
            Err(error @ AdminError::Refused { code: ErrorCode::INVALID_CONFIG, .. }) => {
                outcome = outcome.and(Err(Verdict::blocked(INVALID_CONFIG, error.to_string())));
            }
            Err(error @ AdminError::Refused { .. }) => outcome = outcome.and(Err(error.into())),
            // Each further step would wait as long for the same silent broker.
            Err(error) => return outcome.and(Err(error.into())),
        }
    }
    outcome
}

async fn take(name: &str, step: &Step, admin: &Admin<'_>) -> Result<(), AdminError> {
    match step {
        Step::Create { placement, configs } => admin.create_topic(name, placement, configs).await,
        Step::Configure(edits) => admin.alter_topic(name, edits).await,
        Step::Grow { partitions, assignments } => {
            admin.grow_topic(name, *partitions, assignments).await
        }
        Step::Move(moves) => {
            let moves = moves.iter().map(|(index, replicas)| Move {
                topic: name.to_owned(),
                partition: (*index).try_into().unwrap_or(i32::MAX),
                replicas: replicas.clone(),
            });
            admin.start_moves(&moves.collect::<Vec<_>>()).await
        }
    }
}

async fn report(topic: &Topic, step: &Step, context: &Context) {
    let existed = topic.status.as_ref().is_some_and(|status| status.topic_id.is_some());
    let (severity, reason, note) = match step {
        Step::Create { .. } if existed => {
            (EventType::Warning, "Recreated", "the topic was gone, and is made again, empty".into())
        }
        // The event `Ready` follows, and each write counts when thousands are applied at once.
        Step::Create { .. } => return,
        Step::Configure(_) => (EventType::Normal, "Configured", format!("done: {step}")),
        Step::Grow { .. } => (EventType::Normal, "Grown", format!("done: {step}")),
        // Later batches show in the status alone.
        Step::Move(_) if topic.ready().is_some_and(|ready| ready.reason == MOVING) => return,
        Step::Move(_) => (EventType::Normal, "MovesStarted", format!("begun: {step}")),
    };
    announce(context, topic, severity, reason, &note).await;
}
