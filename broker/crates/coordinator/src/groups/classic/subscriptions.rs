//! What the members of a classic group read, as far as the coordinator can tell.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_wire::messages::consumer_protocol::{ConsumerProtocolSubscription, PROTOCOL_TYPE};

use super::ClassicGroup;
use super::members::Member;

impl ClassicGroup {
    /// A member's metadata for the group's protocol, or else for its own favourite.
    pub fn subscription(&self, member: &Member) -> Bytes {
        let protocols = &member.terms.protocols;
        let chosen = protocols.iter().find(|(name, _)| Some(name) == self.protocol.as_ref());
        chosen.or(protocols.first()).map(|(_, metadata)| metadata.clone()).unwrap_or_default()
    }

    /// `None` if it has members that are not consumers, or whose subscriptions cannot be read.
    pub fn subscribed_topics(&self) -> Option<BTreeSet<String>> {
        let mut topics = BTreeSet::new();
        for (_, member) in self.members.iter() {
            let subscription = ConsumerProtocolSubscription::parse(self.subscription(member)).ok();
            topics.extend(subscription.filter(|_| self.protocol_type == PROTOCOL_TYPE)?.topics);
        }
        Some(topics)
    }
}
