//! `spec.listeners`: where clients connect, and how they prove who they are. No I/O.

mod addresses;
mod resource;
mod services;
#[cfg(test)]
mod tests;
mod wiring;

pub use addresses::{Addresses, Exposure, Nodes};
pub use resource::{Authentication, Listener, ListenerStatus, default_listeners};
pub use services::external_services;
pub use wiring::{
    ADDRESSES_FILE, BROKER_USER, HOSTS_FILE, advertised, restart_digest, settings, super_users,
};

use kube::runtime::events::EventType;

use super::KafkaCluster;
use crate::status::{Truth, Verdict, listed};

/// The condition that warns while anyone who can reach a listener may do everything.
pub fn secured(cluster: &KafkaCluster) -> Verdict {
    const KIND: &str = "Secured";
    let open = cluster.spec.listeners.iter().filter(|it| it.is_open());
    let open: Vec<&str> = open.map(|it| it.name.as_str()).collect();
    if open.is_empty() {
        let message = "every listener authenticates its clients";
        return Verdict::new(KIND, Truth::True, EventType::Normal, "Authenticated", message);
    }
    let message = format!(
        "whoever reaches the listener {} may read, write and change everything; give it an \
         authentication in spec.listeners",
        listed(open)
    );
    Verdict::new(KIND, Truth::False, EventType::Warning, "OpenListener", message)
}
