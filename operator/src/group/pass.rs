//! The order of a pass's reads and writes, which is what makes it safe to stop anywhere.

use super::ConsumerGroup;
use super::observe::Observed;
use super::plan::{Plan, Step, plan};
use super::status::Ledger;
use crate::claim;
use crate::status::{Verdict, listed};

/// Start, reset, remove the receipt, and one to spare.
const MAX_ROUNDS: usize = 4;

/// The brokers and Kubernetes, as a pass deals with them.
pub trait Effects {
    async fn observe(&self, resource: &ConsumerGroup) -> Result<Observed, Verdict>;

    /// Stores the ledger and returns the resource with it, or `None` if `resource` is out of date.
    async fn store(
        &self,
        resource: &ConsumerGroup,
        ledger: &Ledger,
    ) -> kube::Result<Option<ConsumerGroup>>;

    async fn take(&self, resource: &ConsumerGroup, step: &Step) -> Result<(), Verdict>;
}

/// Returns the plan whose status is to be published, and the resource to publish it on. `None`
/// means that the resource has changed meanwhile.
pub async fn converge(
    mut resource: ConsumerGroup,
    is_paused: bool,
    effects: &impl Effects,
) -> kube::Result<Option<(ConsumerGroup, Plan)>> {
    let mut rounds = 0;
    loop {
        let mut plan = match effects.observe(&resource).await {
            Ok(observed) => plan(&resource.spec, resource.ledger(), &observed),
            Err(verdict) => Plan::unseen(resource.ledger(), verdict),
        };
        if is_paused && !plan.steps.is_empty() {
            plan.ready = claim::paused(&listed(plan.steps.drain(..)));
            plan.status.ledger = resource.ledger();
        }
        if plan.steps.is_empty() || rounds == MAX_ROUNDS {
            return Ok(Some((resource, plan)));
        }
        rounds += 1;

        // Even an unchanged ledger is stored: that proves the plan came from no stale cache.
        let Some(stored) = effects.store(&resource, &plan.status.ledger).await? else {
            return Ok(None);
        };
        resource = stored;
        let mut failure = None;
        for step in &plan.steps {
            failure = failure.or(effects.take(&resource, step).await.err());
        }
        if let Some(verdict) = failure {
            plan.ready = verdict;
            return Ok(Some((resource, plan)));
        }
    }
}
