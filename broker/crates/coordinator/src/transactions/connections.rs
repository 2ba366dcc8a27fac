//! Tells a late EndTxn by the connection that it came on.
//!
//! Under the original protocol, nothing in an EndTxn says which of an epoch's transactions it ends.
//! A client that gets no answer closes its connection and retries on a new one, but its kernel goes
//! on sending the first request, which may arrive in the middle of the next transaction.

use std::time::Duration;

use super::{Protocol, Request, TransactionCoordinator};

impl TransactionCoordinator {
    /// Whether a client's request may be handled, given when its connection was accepted. If not,
    /// the caller closes that connection: a client that is still there retries on a newer one.
    pub fn admit(&mut self, id: &str, request: &Request, accepted_at: Duration) -> bool {
        let Some((id, current)) = self.stored.get_key_value(id) else { return true };
        match *request {
            Request::Add { producer, protocol: Protocol::Original, .. }
                if producer == current.granted() =>
            {
                let newest = self.newest_connections.entry(id.clone());
                let newest = newest.or_insert((producer, accepted_at));
                if newest.0 != producer || newest.1 < accepted_at {
                    *newest = (producer, accepted_at);
                }
                true
            }
            Request::End { producer, protocol: Protocol::Original, .. } => {
                let newest = self.newest_connections.get(id);
                newest.is_none_or(|&(adder, since)| adder != producer || accepted_at >= since)
            }
            _ => true,
        }
    }
}
