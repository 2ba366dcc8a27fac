//! The admin call about who leads.

use klamm_wire::messages::elect_leaders::ElectLeadersRequest;

use super::{Admin, AdminError, BROKER_WRITE_TIMEOUT_MS, check};

const PREFERRED: i8 = 0;

impl Admin<'_> {
    /// Hands each partition to its first replica, where that is in sync.
    pub async fn elect_preferred_leaders(&self) -> Result<(), AdminError> {
        let request = ElectLeadersRequest {
            election_type: PREFERRED,
            topic_partitions: None,
            timeout_ms: BROKER_WRITE_TIMEOUT_MS,
        };
        check(self.write(&request).await?.error_code, None)
    }
}
