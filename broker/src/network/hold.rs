//! Keeps a connection's later requests from overtaking a Produce that must wait before it appends.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::Connection;
use super::channel::Job;
use crate::broker::Broker;

/// While it lives, no handler starts another request of its connection.
pub struct Hold {
    broker: Arc<Broker>,
    /// Set by the handler as it leaves the connection.
    suspended: OnceLock<Arc<Connection>>,
}

impl Hold {
    /// Only for the handler that is serving a request of `connection`.
    pub fn on(connection: &Connection, broker: &Arc<Broker>) -> Arc<Self> {
        let hold = Arc::new(Self { broker: broker.clone(), suspended: OnceLock::new() });
        *connection.hold.lock() = Arc::downgrade(&hold);
        hold
    }

    /// Takes over the connection's turn, and ends it when dropped.
    pub(super) fn keep(&self, connection: Arc<Connection>) {
        _ = self.suspended.set(connection);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(connection) = self.suspended.take()
            && connection.end_turn(&mut VecDeque::new())
        {
            self.broker.channel.push(Job::Requests(connection));
        }
    }
}
