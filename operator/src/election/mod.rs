//! Elects one of the operator's replicas through a Lease.

mod rules;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::runtime::wait::await_condition;
use kube::{Api, Client};
use rules::Candidate;
use tokio::time::{sleep, timeout, timeout_at};
use tracing::{info, warn};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A stop must not wait long for an API server that is away.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// What the command line decides about the election.
#[derive(clap::Args)]
pub struct ElectionOptions {
    /// The Lease, in the operator's own namespace, whose holder is the one replica that acts.
    #[arg(long, default_value = "klamm-operator")]
    lease: String,
    /// How long the others wait for a leader that has gone silent.
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(5..))]
    lease_seconds: u16,
    /// This replica's name in the Lease, which no other running one may share. A replica that
    /// restarts under the same name leads again at once. By default, a new one.
    #[arg(long)]
    identity: Option<String>,
}

pub struct Election {
    api: Api<Lease>,
    name: String,
    candidate: Candidate,
}

enum Attempt {
    Won { acts_until: Instant },
    Held { lease: Option<Box<Lease>>, expires: Instant },
}

impl Election {
    pub fn new(client: Client, options: ElectionOptions) -> Self {
        let new_name = || format!("{}-{}", std::process::id(), Timestamp::now().as_nanosecond());
        let identity = options.identity.filter(|name| !name.is_empty()).unwrap_or_else(new_name);
        Self {
            api: Api::default_namespaced(client),
            name: options.lease,
            candidate: Candidate::new(identity, options.lease_seconds),
        }
    }

    /// Waits until this replica leads, and returns until when it may act without a renewal.
    pub async fn win(&mut self, standing_by: impl Fn()) -> Instant {
        let mut known_leader = None;
        loop {
            let (lease, expires) = match self.attempt().await {
                Attempt::Won { acts_until } => {
                    info!("leading, as the holder of the Lease {}", self.name);
                    return acts_until;
                }
                Attempt::Held { lease, expires } => (lease, expires),
            };
            standing_by();
            let leader = lease.as_deref().and_then(rules::holder).map(str::to_owned);
            if let Some(name) = leader.as_ref().filter(|_| leader != known_leader) {
                info!("standing by while {name} leads");
            }
            known_leader = leader;

            let version = |lease: Option<&Lease>| lease?.metadata.resource_version.clone();
            let changed = |now: Option<&Lease>| version(now) != version(lease.as_deref());
            let change = await_condition(self.api.clone(), &self.name, changed);
            if let Ok(Err(error)) = timeout_at(expires.into(), change).await {
                warn!("cannot watch the Lease {}: {error}", self.name);
                sleep(RETRY_AFTER).await;
            }
        }
    }

    /// Renews the Lease. When this returns, the replica must stop acting at once.
    pub async fn hold(&mut self, mut until: Instant) {
        let cause = loop {
            let renewal = async {
                sleep(self.candidate.duration() / 5).await;
                self.attempt().await
            };
            match timeout_at(until.into(), renewal).await {
                Ok(Attempt::Won { acts_until }) => until = acts_until,
                Ok(Attempt::Held { .. }) => break "has another holder",
                Err(_) => break "could not be renewed in time",
            }
        };
        warn!("no longer leading: the Lease {} {cause}", self.name);
    }

    /// Lets another replica take over at once. This one must have stopped acting.
    pub async fn release(&self) {
        let release = async {
            while let Some(lease) = self.api.get_opt(&self.name).await?
                && self.candidate.holds(&lease)
            {
                match self.write(&rules::released(lease)).await {
                    // A renewal that was cut short has landed.
                    Err(kube::Error::Api(refusal)) if refusal.is_conflict() => {}
                    done => return done,
                }
            }
            Ok(())
        };
        if let Err(cause) = within(RELEASE_TIMEOUT, release).await {
            warn!("cannot release the Lease {}, so it has to expire: {cause}", self.name);
        }
    }

    /// Tries until Kubernetes gives an answer.
    async fn attempt(&mut self) -> Attempt {
        loop {
            match within(self.candidate.duration() / 3, self.try_claim()).await {
                Ok(Some(attempt)) => return attempt,
                Ok(None) => {}
                Err(cause) => {
                    warn!("cannot claim the Lease {}: {cause}", self.name);
                    sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    /// `None` if another write came between this one and its read.
    async fn try_claim(&mut self) -> kube::Result<Option<Attempt>> {
        let lease = self.api.get_opt(&self.name).await?;
        let now = Instant::now();
        if let Some(expires) = self.candidate.must_wait(lease.as_ref(), now) {
            return Ok(Some(Attempt::Held { lease: lease.map(Box::new), expires }));
        }
        let rival = lease.as_ref().filter(|it| !self.candidate.holds(it)).and_then(rules::holder);
        if let Some(rival) = rival {
            warn!("the Lease {} of {rival} has expired", self.name);
        }
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
        let lease = lease.unwrap_or(Lease { metadata, spec: None });
        match self.write(&self.candidate.claim(lease, Timestamp::now())).await {
            Ok(()) => Ok(Some(Attempt::Won { acts_until: self.candidate.acts_until(now) })),
            Err(kube::Error::Api(refusal))
                if refusal.is_conflict() || refusal.is_already_exists() =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Fails unless the Lease is still the version that was read.
    async fn write(&self, lease: &Lease) -> kube::Result<()> {
        let params = PostParams::default();
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(&self.name, &params, lease).await.map(drop),
            None => self.api.create(&params, lease).await.map(drop),
        }
    }
}

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, String> {
    match timeout(limit, call).await {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err(format!("no answer within {limit:?}")),
    }
}
