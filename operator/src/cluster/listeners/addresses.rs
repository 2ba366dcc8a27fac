//! Where clients reach each broker, from the spec, the Services and the nodes.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Node, Service};
use klamm_metadata::{Broker, Configs, Endpoint, Image};
use kube::ResourceExt;

use super::resource::Kind;
use super::{Listener, ListenerStatus, services};
use crate::cluster::KafkaCluster;
use crate::cluster::names::{self, Child};
use crate::status::{Verdict, listed};

/// Enough for a client to start while a node or two are down.
const BOOTSTRAP_NODES: usize = 3;

/// What Kubernetes has given an external listener's Service.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    pub version: Option<String>,
    pub node_port: Option<u16>,
    pub load_balancer: Option<String>,
}

impl Exposure {
    pub fn read(service: Service) -> (String, Self) {
        let name = service.name_any();
        let port = service.spec.and_then(|spec| spec.ports?.into_iter().next()?.node_port);
        let ingress = service.status.and_then(|it| it.load_balancer?.ingress?.into_iter().next());
        let exposure = Self {
            version: service.metadata.resource_version,
            node_port: port.and_then(|port| port.try_into().ok()),
            load_balancer: ingress.and_then(|it| it.hostname.or(it.ip)),
        };
        (name, exposure)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Nodes {
    /// By node; empty for one that has none.
    pub zones: Configs,
    /// By node: its external address, or else its internal one.
    pub addresses: Configs,
    /// The addresses of the first few that are meant to take traffic from outside.
    pub entrances: Vec<String>,
}

impl Nodes {
    pub fn read<'a>(all: impl Iterator<Item = &'a Node>) -> Self {
        let mut nodes = Self::default();
        for (name, node) in BTreeMap::from_iter(all.map(|node| (node.name_any(), node))) {
            let zone = node.labels().get(names::ZONE_LABEL).cloned();
            nodes.zones.insert(name.clone(), zone.unwrap_or_default());
            let addresses = || node.status.iter().flat_map(|it| it.addresses.iter().flatten());
            let of_kind =
                |kind| addresses().find(|it| it.type_ == kind).map(|it| it.address.clone());
            let Some(address) = of_kind("ExternalIP").or_else(|| of_kind("InternalIP")) else {
                continue;
            };
            if nodes.entrances.len() < BOOTSTRAP_NODES
                && !node.labels().contains_key(names::NO_ENTRANCE_LABEL)
            {
                nodes.entrances.push(address.clone());
            }
            nodes.addresses.insert(name, address);
        }
        if nodes.entrances.is_empty() {
            nodes.entrances.extend(nodes.addresses.values().take(BOOTSTRAP_NODES).cloned());
        }
        nodes
    }
}

#[derive(Default)]
pub struct Addresses {
    /// By listener and broker, where the pod's name does not tell. No host means the node's.
    brokers: BTreeMap<(String, i32), (Option<String>, u16)>,
    former: Configs,
    pub status: Vec<ListenerStatus>,
    /// What the certificate that the cluster's CA issues must name.
    pub hosts: BTreeSet<String>,
    of_nodes: BTreeSet<String>,
    /// Why a broker could not start now.
    pub missing: Option<Verdict>,
    /// Why the clients of a listener have nowhere to start from.
    pub missing_bootstrap: Option<Verdict>,
}

impl Addresses {
    pub fn find(
        cluster: &KafkaCluster,
        brokers: i32,
        exposures: &BTreeMap<String, Exposure>,
        nodes: &Nodes,
    ) -> Self {
        let (mut all, mut pending) =
            (Self { hosts: inner_hosts(cluster), ..Self::default() }, Vec::new());
        for listener in &cluster.spec.listeners {
            let mut hosts = Vec::new();
            let with_own = (0..brokers).filter(|_| !listener.follows_pod());
            for broker in with_own.map(Some).chain([None]) {
                let service = services::name(cluster, listener, broker);
                let Some((host, port)) = locate(cluster, listener, broker, exposures.get(&service))
                else {
                    match broker {
                        Some(_) => pending.push(service),
                        None => all.missing_bootstrap = Some(unassigned([service])),
                    }
                    continue;
                };
                hosts.extend(host.clone());
                match broker {
                    Some(id) if host.is_none() && !listener.follows_node() => {
                        all.missing = Some(hostless(listener, id))
                    }
                    Some(id) => {
                        _ = all.brokers.insert((listener.name.to_uppercase(), id), (host, port))
                    }
                    None => all.status.extend(status(listener, host, port, nodes)),
                }
            }
            if listener.follows_node() {
                all.of_nodes.extend(nodes.addresses.values().cloned());
            }
            if listener.kind == Kind::NodePort
                && (listener.follows_node() || listener.bootstrap.host.is_none())
            {
                // Those of all nodes, so that a broker which moves is covered before it arrives.
                hosts.extend(nodes.addresses.values().cloned());
            }
            if listener.tls && listener.certificate_secret.is_none() {
                all.hosts.extend(hosts.iter().map(|host| canonical(host)));
            }
        }
        if !pending.is_empty() {
            all.missing.get_or_insert(unassigned(pending));
        }
        all
    }

    /// What a starting broker looks its addresses up in.
    pub fn to_pairs(&self) -> Configs {
        let pairs = self.brokers.iter().flat_map(|((listener, id), (host, port))| {
            let key = move |part| format!("{listener}.{id}.{part}");
            host.iter()
                .map(move |host| (key("host"), host.clone()))
                .chain([(key("port"), port.to_string())])
        });
        self.former.clone().into_iter().chain(pairs).collect()
    }

    /// Lets a broker that has yet to be replaced find its former listeners' addresses after a crash.
    pub fn keep_former(&mut self, image: &Image) {
        for broker in image.brokers() {
            for told in
                broker.endpoints.iter().filter(|it| it.listener != broker.inter_broker_listener)
            {
                let key = |part| format!("{}.{}.{part}", told.listener, broker.id);
                self.former.extend([
                    (key("host"), told.host.clone()),
                    (key("port"), told.port.to_string()),
                ]);
            }
        }
    }

    /// Whether the broker tells clients of an address that is no longer its own.
    pub fn outdate(&self, broker: &Broker) -> bool {
        broker.endpoints.iter().any(|told| {
            self.brokers.get(&(told.listener.clone(), broker.id.0)).is_some_and(|(host, port)| {
                *port != told.port
                    || host
                        .as_ref()
                        .map_or(!self.of_nodes.contains(&told.host), |host| *host != told.host)
            })
        })
    }

    /// The hosts that brokers give out now, which a new certificate must name until they restart.
    pub fn hosts_in_use(&self, image: &Image) -> BTreeSet<String> {
        let told = image.brokers().flat_map(|it| it.endpoints.iter().map(|told| (it.id.0, told)));
        let told =
            told.filter(|(id, told)| self.brokers.contains_key(&(told.listener.clone(), *id)));
        told.map(|(_, told)| canonical(&told.host)).collect()
    }
}

/// None while the Service has no address. No host means that of a node.
fn locate(
    cluster: &KafkaCluster,
    listener: &Listener,
    broker: Option<i32>,
    exposure: Option<&Exposure>,
) -> Option<(Option<String>, u16)> {
    let chosen = listener.chosen(broker);
    let port = chosen.port.unwrap_or(listener.port);
    Some(match listener.kind {
        Kind::Internal => {
            let own = broker.map_or_else(
                || Child::BootstrapService.host(cluster),
                |id| format!("{}.{}", names::pod(cluster, id), Child::BrokersService.host(cluster)),
            );
            (chosen.host.or(Some(own)), port)
        }
        Kind::NodePort => {
            (chosen.host, chosen.port.or(chosen.node_port).or_else(|| exposure?.node_port)?)
        }
        Kind::LoadBalancer => {
            (Some(chosen.host.or_else(|| exposure?.load_balancer.clone())?), port)
        }
    })
}

fn unassigned(services: impl IntoIterator<Item = String>) -> Verdict {
    let message =
        format!("waiting for Kubernetes to give an address to the Service {}", listed(services));
    Verdict::waiting("WaitingForAddresses", message)
}

fn hostless(listener: &Listener, broker: i32) -> Verdict {
    let message = format!(
        "the listener {} has hosts for some brokers, but none for broker {broker}; add it, or set host",
        listener.name
    );
    Verdict::blocked("InvalidListeners", message)
}

fn status(
    listener: &Listener,
    host: Option<String>,
    port: u16,
    nodes: &Nodes,
) -> Option<ListenerStatus> {
    let hosts = host.map_or_else(|| nodes.entrances.clone(), |host| vec![host]);
    let address = |host| Endpoint { listener: String::new(), host, port }.address();
    let bootstrap = Vec::from_iter(hosts.into_iter().map(address)).join(",");
    (!bootstrap.is_empty()).then(|| ListenerStatus { name: listener.name.clone(), bootstrap })
}

/// Every spelling that a pod's resolver takes, under the usual cluster domain.
fn inner_hosts(cluster: &KafkaCluster) -> BTreeSet<String> {
    let (short, namespace) = (Child::BootstrapService.name(cluster), names::namespace(cluster));
    let full = [
        Child::BootstrapService.host(cluster),
        format!("*.{}", Child::BrokersService.host(cluster)),
    ];
    let with_domain = full.clone().map(|host| format!("{host}.cluster.local"));
    [format!("{short}.{namespace}"), short].into_iter().chain(full).chain(with_domain).collect()
}

/// As it reads back from a certificate.
fn canonical(host: &str) -> String {
    host.parse().map_or_else(|_| host.to_owned(), |address: std::net::IpAddr| address.to_string())
}
