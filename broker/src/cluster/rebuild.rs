//! Takes this broker's steps in rebuilding the store, and says what the rebuild waits for.

use klamm_metadata::head::{Proposal, Rebuild, Role, Step};
use klamm_wire::{BrokerId, ClusterId};
use tracing::{error, info, warn};

use super::Cluster;
use super::feed::Followed;
use super::store::{Store, StoreError, StoredHead};

pub struct Rebuilder {
    /// As last reported.
    awaited: Option<Vec<BrokerId>>,
}

impl Rebuilder {
    pub fn begin(cause: &str) -> Self {
        error!(cause, "rebuilding the metadata store from the brokers' volumes");
        Self { awaited: None }
    }

    /// One step from the head that was `found`. The next read shows what came of it.
    pub async fn step(
        &mut self,
        cluster: &Cluster,
        store: &Store,
        cluster_id: ClusterId,
        kept: Option<&Followed>,
        found: Option<StoredHead>,
    ) -> Result<(), StoreError> {
        let rebuild = Rebuild {
            cluster_id,
            me: &cluster.me,
            kept: kept.map(|kept| (&kept.stored.head, &kept.view.image)),
            without: &cluster.settings.metadata_rebuild_without,
            nonce: fastrand::u64(..1 << 53),
        };
        let (head, version) = found.as_ref().map(|found| (&found.head, &found.version)).unzip();
        let unencodable = |error| StoreError::Away(format!("cannot encode the metadata: {error}"));
        let Proposal { chunks, head: next } = match (rebuild.step(head).map_err(unencodable)?, head)
        {
            (Step::Offer(proposal), _) => *proposal,
            (Step::Finish(names), Some(head)) => {
                rebuild.finish(head, &store.read_chunks(&names).await?).map_err(unencodable)?
            }
            (Step::Finish(_), None) => return Ok(()),
            (Step::Wait(awaited), _) => {
                self.report(awaited);
                return Ok(());
            }
        };
        for (name, chunk) in &chunks {
            store.write_chunk(*name, chunk).await?;
        }
        if store.swap_head(version, &next).await?.is_some() && next.role == Role::Vacated {
            info!("rebuilt the metadata store: leaders are elected by comparing logs");
        }
        Ok(())
    }

    fn report(&mut self, awaited: Vec<BrokerId>) {
        if self.awaited.as_ref() == Some(&awaited) {
            return;
        }
        let brokers: Vec<_> = awaited.iter().map(|id| id.0).collect();
        self.awaited = Some(awaited);
        if brokers.is_empty() {
            warn!("the rebuild waits for a broker whose volume has a copy of the metadata");
        } else {
            warn!(
                ?brokers,
                "the rebuild waits for these brokers: start them, or name those that are gone for \
                 good in metadata.rebuild.without"
            );
        }
    }
}
