//! Broker, topic and group settings. One table declares each; the typed structs, validation,
//! DescribeConfigs and the reference page all come from those tables.

mod broker;
mod consistency;
mod describe;
mod error;
mod foreign;
mod group;
mod layers;
mod listeners;
mod load;
mod properties;
mod providers;
mod rule;
mod security;
mod table;
#[cfg(test)]
mod tests;
mod topic;
mod validate;
mod value;

pub use broker::{BrokerSettings, CORDON};
pub use describe::{Described, Synonym, describe_live_defaults};
pub use error::{SettingsError, Warning};
pub use group::GroupSettings;
pub use layers::Source;
pub use listeners::{Endpoint, LISTENER_SETTINGS};
pub use load::{from_pairs, load};
pub use rule::Kind;
pub use security::{ListenerSecurity, PrincipalMapping, SaslSettings, TlsSettings, TlsTexts};
pub use topic::TopicSettings;
pub use validate::{is_list, topic_default, validate_group, validate_live_broker, validate_topic};
pub use value::{
    CleanupPolicy, LogFormat, MigrationPolicy, ReplicaSelector, StoreLocation, ThrottledReplicas,
};

/// Settings as text, by name.
pub type Configs = std::collections::BTreeMap<String, String>;
