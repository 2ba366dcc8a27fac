//! Who may connect, what they may do, and how fast.

mod acl;
mod acls;
mod filter;
mod quota;

use std::collections::BTreeMap;

pub use acl::{
    Acl, CLUSTER_NAME, Operation, PatternType, Permission, ResourceType, Rule, WILDCARD,
};
pub use acls::{Acls, Asker, Ruling};
pub use filter::{AclFilter, NameFilter};
use klamm_security::scram::{Credential, Hash};
pub use quota::{Direction, Entity, EntityName, Quotas, Rates};

/// By user.
pub type Credentials = BTreeMap<String, BTreeMap<Hash, Credential>>;
