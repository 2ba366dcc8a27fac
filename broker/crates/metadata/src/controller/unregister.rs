//! Takes a broker out of the cluster for good.

use klamm_wire::{ApiError, BrokerId, ErrorCode};

use super::Controller;
use crate::{Record, Reply};

impl Controller {
    /// Its live settings stay, so a cordoned broker that comes back is still cordoned. So do the
    /// deletions that a stopped broker has not confirmed, which it carries out if it comes back.
    pub(super) fn unregister(&mut self, id: BrokerId) -> Result<Reply, ApiError> {
        let broker = self.broker_with_id(id)?;
        let held = self.image.load().replicas(id);
        let message = if held > 0 {
            format!("broker {id} still has replicas ({held}): move them, or delete their topics")
        } else if !broker.is_fenced() && self.image.is_deleting(id) {
            format!("broker {id} is still deleting its former replicas: try again, or stop it")
        } else {
            self.sessions.leave(id);
            self.emit(Record::BrokerUnregistered(id));
            return Ok(Reply::Outcomes(vec![Ok(())]));
        };
        Err(ApiError::new(ErrorCode::POLICY_VIOLATION, message))
    }
}
