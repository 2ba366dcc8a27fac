//! The User resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use klamm_metadata::access::{
    self, Acl, CLUSTER_NAME, Direction, PatternType, Permission, Rates, ResourceType, WILDCARD,
};
use kube::{CustomResource, KubeSchema, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::{ClusterRef, digest};
use crate::status::{Status, Summary};

/// On a User: each new value replaces its password or its certificate, and revokes the old.
const ROTATE: &str = "klamm.dev/rotate";

/// The client, and what it may do.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[kube(group = "klamm.dev", version = "v1", kind = "User", namespaced)]
#[kube(status = "UserStatus", category = "klamm")]
#[kube(
    doc = "A client of a KafkaCluster, with its credentials in a Secret of the same name. Deleting it revokes them."
)]
#[kube(
    validation = Rule::new("self.metadata.name.matches('^[-a-z0-9]{1,63}$')").message(
        "a User's name has at most 63 letters, digits and dashes: a dot would pass it off as another namespace's"
    ),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "Principal", type_ = "string", json_path = ".status.principal")
)]
#[serde(rename_all = "camelCase")]
pub struct UserSpec {
    /// The cluster to let it into.
    pub cluster_ref: ClusterRef,
    /// A password, or a client certificate.
    #[serde(default)]
    pub authentication: Credentials,
    /// The listener that the Secret points to. By default, the first with that authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 11))]
    pub listener: Option<String>,
    /// All of its rights. Other ACLs of its principal are removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub acls: Vec<AclRule>,
    /// Limits that all its connections to one broker share.
    #[serde(default, skip_serializing_if = "Quotas::is_empty")]
    pub quotas: Quotas,
    /// Where applications mount the Secret. librdkafka.properties names its files by this path.
    #[serde(default = "default_mount_path")]
    #[schemars(length(max = 1000), regex(pattern = r"^/[-A-Za-z0-9._/]*$"))]
    pub mount_path: String,
}

fn default_mount_path() -> String {
    "/etc/klamm".to_owned()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Credentials {
    #[default]
    Scram,
    Certificate,
}

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[x_kube(
    validation = Rule::new("has(self.name) == (self.resource != 'Cluster')").message(
        "a rule needs a name, unless it is about the Cluster"
    ),
    validation = Rule::new("!self.prefix || has(self.name)").message("a prefix needs a name")
)]
pub struct AclRule {
    /// What the rule is about.
    pub resource: Kind,
    /// The resource's name, or * for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 249))]
    pub name: Option<String>,
    /// Whether it covers every name that starts with this one.
    #[serde(default)]
    pub prefix: bool,
    /// Read, Write, Delete and Alter each allow Describe as well.
    #[schemars(length(min = 1, max = 11))]
    pub operations: Vec<Operation>,
    /// Whether it forbids them, whatever other rules allow.
    #[serde(default)]
    pub deny: bool,
    /// The client's address as the broker sees it, or a range such as 10.0.0.0/8. By default, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 50))]
    #[x_kube(validation = Rule::new("self == '*' || isIP(self) || isCIDR(self)").message(
        "a host is an address, or a range such as 10.0.0.0/8"
    ))]
    pub host: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
    Topic,
    Group,
    TransactionalId,
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Operation {
    All,
    Read,
    Write,
    Create,
    Delete,
    Alter,
    Describe,
    DescribeConfigs,
    AlterConfigs,
    IdempotentWrite,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quotas {
    /// Bytes per second that it may produce.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000_000_000_i64))]
    producer_byte_rate: Option<i64>,
    /// Bytes per second that it may fetch.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000_000_000_i64))]
    consumer_byte_rate: Option<i64>,
}

/// What the operator last saw of the user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserStatus {
    #[serde(flatten)]
    pub summary: Summary,
    /// Its name in ACLs and in the brokers' logs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<String>,
    /// When the certificate in the Secret expires. It is replaced halfway there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate_expiry: Option<Time>,
    /// The latest value of the annotation `klamm.dev/rotate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rotated_for: Option<String>,
    /// How many rotations there have been.
    #[serde(default)]
    pub rotations: i64,
}

impl Status for UserStatus {
    fn summary(&mut self) -> &mut Summary {
        &mut self.summary
    }
}

impl User {
    /// Whether it lives in another namespace than its cluster.
    pub(super) fn is_guest(&self) -> bool {
        self.cluster().namespace != self.metadata.namespace
    }

    /// A guest's has its namespace in front, so that no two Users of a cluster share one.
    pub(super) fn short_name(&self) -> String {
        match self.is_guest() {
            true => format!("{}.{}", self.namespace().unwrap_or_default(), self.name_any()),
            false => self.name_any(),
        }
    }

    /// Their number, and the value that asked for the last. Taking the annotation away is no
    /// rotation, and going back to an old value is a new one: a revoked key never returns.
    pub(super) fn rotations(&self) -> (i64, Option<String>) {
        let UserStatus { rotations, rotated_for, .. } = self.status.clone().unwrap_or_default();
        match self.annotations().get(ROTATE).filter(|&it| Some(it) != rotated_for.as_ref()) {
            Some(asked) => (rotations.saturating_add(1), Some(asked.clone())),
            None => (rotations, rotated_for),
        }
    }

    /// New for each rotation, and for each resource that has had this name.
    pub(super) fn key_id(&self) -> String {
        digest(&format!("{}/{}", self.uid().unwrap_or_default(), self.rotations().0))
    }

    /// As brokers know it. A certificate cannot be taken back, but its rights can, so its subject
    /// holds the key's id.
    pub(super) fn user_name(&self) -> String {
        match self.spec.authentication {
            Credentials::Scram => self.short_name(),
            Credentials::Certificate => format!("CN={},OU={}", self.short_name(), self.key_id()),
        }
    }
}

impl AclRule {
    pub(super) fn to_acls(&self, principal: &str) -> impl Iterator<Item = Acl> {
        use access::Operation as Kafka;
        self.operations.iter().map(move |operation| Acl {
            resource: match self.resource {
                Kind::Topic => ResourceType::Topic,
                Kind::Group => ResourceType::Group,
                Kind::TransactionalId => ResourceType::TransactionalId,
                Kind::Cluster => ResourceType::Cluster,
            },
            pattern: if self.prefix { PatternType::Prefixed } else { PatternType::Literal },
            name: self.name.as_deref().unwrap_or(CLUSTER_NAME).to_owned(),
            rule: access::Rule {
                principal: principal.to_owned(),
                host: self.host.as_deref().unwrap_or(WILDCARD).to_owned(),
                operation: match operation {
                    Operation::All => Kafka::All,
                    Operation::Read => Kafka::Read,
                    Operation::Write => Kafka::Write,
                    Operation::Create => Kafka::Create,
                    Operation::Delete => Kafka::Delete,
                    Operation::Alter => Kafka::Alter,
                    Operation::Describe => Kafka::Describe,
                    Operation::DescribeConfigs => Kafka::DescribeConfigs,
                    Operation::AlterConfigs => Kafka::AlterConfigs,
                    Operation::IdempotentWrite => Kafka::IdempotentWrite,
                },
                permission: if self.deny { Permission::Deny } else { Permission::Allow },
            },
        })
    }
}

impl Quotas {
    fn is_empty(&self) -> bool {
        self.to_rates().is_empty()
    }

    pub(super) fn to_rates(&self) -> Rates {
        let rates = [
            (Direction::Produce, self.producer_byte_rate),
            (Direction::Fetch, self.consumer_byte_rate),
        ];
        rates
            .into_iter()
            .filter_map(|(direction, rate)| Some((direction, rate?.try_into().ok()?)))
            .collect()
    }
}
