//! One ACL. Its JSON is a stored format, and its enums are numbered as the protocol numbers them.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// As a literal name, a host, or a principal's name: any.
pub const WILDCARD: &str = "*";
/// The name of the one resource whose type is `Cluster`.
pub const CLUSTER_NAME: &str = "kafka-cluster";

macro_rules! coded {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($variant = $code,)*
        }

        impl TryFrom<i8> for $name {
            type Error = String;

            fn try_from(code: i8) -> Result<Self, String> {
                match code {
                    $($code => Ok(Self::$variant),)*
                    _ => Err(format!("{code} names no single {}", stringify!($name))),
                }
            }
        }
    )*};
}

coded! {
    /// ACLs about tokens and users are kept, though no request here asks about them.
    ResourceType { Topic = 2, Group = 3, Cluster = 4, TransactionalId = 5, DelegationToken = 6, User = 7 }
    PatternType { Literal = 3, Prefixed = 4 }
    Operation {
        All = 2, Read = 3, Write = 4, Create = 5, Delete = 6, Alter = 7, Describe = 8,
        ClusterAction = 9, DescribeConfigs = 10, AlterConfigs = 11, IdempotentWrite = 12,
        CreateTokens = 13, DescribeTokens = 14, TwoPhaseCommit = 15
    }
    Permission { Deny = 2, Allow = 3 }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Acl {
    pub resource: ResourceType,
    pub pattern: PatternType,
    pub name: String,
    pub rule: Rule,
}

/// What an ACL says of the resources that it covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rule {
    /// Such as `User:alice`.
    pub principal: String,
    /// An address, a range in CIDR notation, or the wildcard.
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}

impl Rule {
    pub(super) fn is_about(&self, principal: &str, address: IpAddr) -> bool {
        (self.principal == principal || self.principal == "User:*")
            && (self.host == WILDCARD
                || self.host.parse().is_ok_and(|host: IpAddr| host.to_canonical() == address)
                || self.host.parse().is_ok_and(|range: IpNet| range.contains(&address)))
    }

    /// Whoever may act on a resource may also describe it. A denial implies nothing.
    pub(super) fn decides(&self, asked: Operation) -> bool {
        use Operation::{Alter, AlterConfigs, Delete, Describe, DescribeConfigs, Read, Write};
        let is_implied = matches!(
            (self.operation, asked),
            (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
        );
        self.names(asked) || (is_implied && self.permission == Permission::Allow)
    }

    pub(super) fn names(&self, asked: Operation) -> bool {
        self.operation == asked || self.operation == Operation::All
    }
}

impl Acl {
    /// Whether it is about the resource of its type that has this name.
    pub fn covers(&self, name: &str) -> bool {
        covers(self.pattern, &self.name, name)
    }

    /// Why it cannot be stored.
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        let Rule { principal, host, .. } = &self.rule;
        if self.name.is_empty() {
            Some("an ACL needs a resource name")
        } else if self.resource == ResourceType::Cluster && self.name != CLUSTER_NAME {
            Some("the cluster's name in an ACL is kafka-cluster")
        } else if !principal.contains(':') {
            Some("a principal is a type and a name, such as User:alice")
        } else if host.is_empty() || (host.contains('/') && host.parse::<IpNet>().is_err()) {
            Some("a host is *, an address, or a range such as 10.0.0.0/8")
        } else {
            None
        }
    }
}

pub(super) fn covers(pattern: PatternType, of_acl: &str, name: &str) -> bool {
    match pattern {
        PatternType::Literal => of_acl == name || of_acl == WILDCARD,
        PatternType::Prefixed => name.starts_with(of_acl),
    }
}
