//! Getting a command to whichever broker is the controller, and repeating it only when that is safe.

use std::time::Duration;

use klamm_metadata::office::{Outcome, Response};
use klamm_metadata::{Command, Reply, Sequence};
use klamm_wire::{ApiError, ErrorCode};

use super::backoff::Backoff;
use super::feed::Followed;
use super::peer::{Failure, Peer};
use super::rpc::Request;
use super::{Cluster, Phase};

const LONGEST_RETRY: Duration = Duration::from_millis(200);
/// A controller's last answers race the head that announces its successor.
const LAST_WORDS: Duration = Duration::from_millis(200);

impl Cluster {
    /// Has the controller carry out `command`, and returns once [`Cluster::view`] shows the effect.
    /// After an error the command may or may not take effect.
    pub async fn call(&self, command: Command, timeout: Duration) -> Result<Reply, ApiError> {
        // A broker applies no view that lacks it.
        let is_own_end = command == Command::Unregister(self.me.id);
        let call = async {
            let (reply, sequence) = self.deliver(command, timeout).await?;
            if !is_own_end {
                self.applied_through(sequence).await;
            }
            Ok(reply)
        };
        tokio::select! {
            biased;
            () = self.reached(Phase::Left) => Err(indefinite("this broker is out of the cluster")),
            result = call => result,
            () = tokio::time::sleep(timeout) => {
                Err(indefinite(&format!("the controller did not confirm it in {timeout:?}")))
            }
        }
    }

    async fn deliver(
        &self,
        command: Command,
        limit: Duration,
    ) -> Result<(Reply, Sequence), ApiError> {
        let _permit = self.calls.acquire().await;
        let mut backoff = Backoff::up_to(LONGEST_RETRY);
        loop {
            let seen = self.feed.until(|head| head.active_controller().is_some()).await;
            let epoch = seen.stored.head.controller_epoch;
            let mut peer = Peer::new(seen.stored.head.controller.address.clone(), &self.gate);
            peer.answered_at = self.controller_at.lock().filter(|at| at.0 == epoch).map(|at| at.1);
            let replaced = async {
                self.feed.until(|head| head.controller_epoch > epoch).await;
                tokio::time::sleep(LAST_WORDS).await;
            };
            let answer = tokio::select! {
                answer = self.ask(&mut peer, &seen, Some(command.clone()), limit) => answer,
                () = replaced => Err(Failure::Unanswered("it was replaced".into())),
            };
            let doubt = match answer {
                Ok(Response { outcome: Outcome::Done(reply), sequence, .. }) => {
                    return Ok((reply, sequence));
                }
                Ok(Response { outcome: Outcome::Untouched | Outcome::NotController, .. })
                | Err(Failure::Dead | Failure::Unreached(_)) => None,
                Ok(_) => Some("it lost its role".to_owned()),
                Err(Failure::Unanswered(cause)) => Some(cause),
            };
            if let Some(cause) = doubt.filter(|_| !is_idempotent(&command)) {
                return Err(indefinite(&format!("the controller did not confirm it ({cause})")));
            }
            tokio::select! {
                () = backoff.pause() => {}
                () = self.feed.tenure_ended(epoch) => {}
            }
        }
    }

    /// One exchange with the controller that `seen` names, which needs no network if it is this
    /// broker.
    pub(super) async fn ask(
        &self,
        peer: &mut Peer,
        seen: &Followed,
        command: Option<Command>,
        limit: Duration,
    ) -> Result<Response, Failure> {
        let controller = &seen.stored.head.controller;
        let request = Request::new(seen, controller.id, command);
        if *controller == self.me {
            return Ok(self.respond(request).await);
        }
        let response = peer.exchange(&request, limit).await?;
        self.feed.heard_of(response.sequence);
        Ok(response)
    }
}

/// Whether a second go has the effect, and gets the answer, of the first.
fn is_idempotent(command: &Command) -> bool {
    match command {
        Command::Register(_)
        | Command::Heartbeat(_)
        | Command::Leave { .. }
        | Command::AlterConfigs { .. }
        | Command::CreateAcls(_)
        | Command::AlterQuotas { .. } => true,
        Command::AlterCredentials(changes) => changes.iter().all(|it| it.credential.is_some()),
        Command::CreateTopics { validate_only, .. }
        | Command::CreatePartitions { validate_only, .. } => *validate_only,
        Command::Reassign { topics, .. } => {
            topics.iter().flat_map(|(_, moves)| moves).all(|it| it.target.is_some())
        }
        Command::Unregister(_)
        | Command::AlterIsr { .. }
        | Command::DeleteAcls(_)
        | Command::DeleteTopics { .. }
        | Command::ElectLeaders { .. } => false,
    }
}

fn indefinite(cause: &str) -> ApiError {
    let message = format!("The change may or may not take effect: {cause}.");
    ApiError::new(ErrorCode::REQUEST_TIMED_OUT, message)
}
