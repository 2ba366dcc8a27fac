//! A listener in a KafkaCluster's spec and status.

use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::names::CLIENT_PORT;

/// A name or an address. A listener's own may hold `{id}`.
const HOST: &str = r"^([a-z0-9]|\{id\}|:)([-a-z0-9.:]|\{id\})*$";
const PLAIN_HOST: &str = r"^[a-z0-9:][-a-z0-9.:]*$";

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[x_kube(
    validation = Rule::new("!(self.name in ['internal', 'metrics'])").message(
        "internal and metrics are the names of the brokers' own ports"
    ),
    validation = Rule::new("!(self.port in [9091, 9404])").message(
        "9091 and 9404 are the brokers' own ports"
    ),
    validation = Rule::new(
        "self.type == 'Internal' || self.authentication != 'None' || self.allowUnauthenticated"
    ).message(
        "anyone who reaches this listener from outside could do everything: choose an authentication, or set allowUnauthenticated"
    ),
    validation = Rule::new(
        "self.tls || self.authentication != 'Certificate' && !has(self.certificateSecret)"
    ).message("certificates need tls")
)]
#[serde(rename_all = "camelCase")]
pub struct Listener {
    /// Up to 11 lower-case letters and digits. It becomes part of the names of Services.
    #[schemars(length(max = 11), regex(pattern = r"^[a-z][a-z0-9]*$"))]
    pub name: String,
    /// The port on the brokers, and on their Services.
    #[schemars(with = "i32", range(min = 1024, max = 65535))]
    pub port: u16,
    /// NodePort and LoadBalancer let clients in from outside Kubernetes, through a Service for each broker.
    #[serde(default, rename = "type")]
    pub kind: Kind,
    /// Whether connections are encrypted.
    #[serde(default = "yes")]
    pub tls: bool,
    /// How clients prove who they are. With None, they may do everything.
    #[serde(default)]
    pub authentication: Authentication,
    /// Confirms an external listener whose authentication is None.
    #[serde(default)]
    pub allow_unauthenticated: bool,
    /// A Secret with tls.crt, tls.key and perhaps ca.crt, to show to clients. By default, the cluster's CA issues a certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253), regex(pattern = r"^[-a-z0-9.]+$"))]
    pub certificate_secret: Option<String>,
    /// The host at which clients reach each broker, with {id} for its id. By default, that of its pod, its node or its load balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = HOST))]
    pub host: Option<String>,
    /// The address that clients start from.
    #[serde(default, skip_serializing_if = "Address::is_empty")]
    pub bootstrap: Address,
    /// The addresses of single brokers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["id"]))]
    pub brokers: Vec<BrokerAddress>,
    /// For an external listener's Services, with {id} for a broker's id or for "bootstrap".
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
    #[default]
    Internal,
    NodePort,
    LoadBalancer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Authentication {
    #[default]
    Scram,
    Certificate,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    /// The host that clients are given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = PLAIN_HOST))]
    pub host: Option<String>,
    /// The port that clients are given, where something in between changes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 65535))]
    pub port: Option<u16>,
    /// The Service's node port. By default, Kubernetes chooses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 65535))]
    pub node_port: Option<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BrokerAddress {
    /// The broker's id, which ends its pod's name.
    #[schemars(range(min = 0, max = 999))]
    pub id: i32,
    #[serde(flatten)]
    pub address: Address,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListenerStatus {
    /// As in the spec.
    pub name: String,
    /// The `bootstrap.servers` of its clients.
    pub bootstrap: String,
}

fn yes() -> bool {
    true
}

pub fn default_listeners() -> Vec<Listener> {
    let open = serde_json::json!([
        {"name": "client", "port": CLIENT_PORT, "tls": false, "authentication": "None"},
    ]);
    serde_json::from_value(open).expect("it has the fields of a listener")
}

impl Address {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Listener {
    pub fn is_open(&self) -> bool {
        self.authentication == Authentication::None
    }

    pub fn is_external(&self) -> bool {
        self.kind != Kind::Internal
    }

    /// As Kafka's clients name it.
    pub fn protocol(&self) -> &'static str {
        match (self.authentication == Authentication::Scram, self.tls) {
            (true, true) => "SASL_SSL",
            (true, false) => "SASL_PLAINTEXT",
            (false, true) => "SSL",
            (false, false) => "PLAINTEXT",
        }
    }

    /// What the spec says of a broker's address or, without an id, of the bootstrap address.
    pub(super) fn chosen(&self, broker: Option<i32>) -> Address {
        let Some(id) = broker else { return self.bootstrap.clone() };
        let own = self.brokers.iter().find(|it| it.id == id).map(|it| it.address.clone());
        let own = own.unwrap_or_default();
        let common = || self.host.as_ref().map(|host| host.replace("{id}", &id.to_string()));
        Address { host: own.host.or_else(common), ..own }
    }

    /// Whether a broker's host is the address of whichever node it lands on.
    pub(super) fn follows_node(&self) -> bool {
        let has_hosts =
            self.host.is_some() || self.brokers.iter().any(|it| it.address.host.is_some());
        self.kind == Kind::NodePort && !has_hosts
    }

    /// Whether a broker's address follows from its pod's name alone.
    pub(super) fn follows_pod(&self) -> bool {
        !self.is_external() && self.host.is_none() && self.brokers.is_empty()
    }
}
