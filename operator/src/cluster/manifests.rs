//! The Kubernetes objects of a cluster, as the operator applies them.

use std::collections::BTreeMap;

use crc_fast::CrcAlgorithm;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::KafkaCluster;
use super::listeners::{self, ADDRESSES_FILE, Addresses, HOSTS_FILE, Nodes};
use super::names::{self, Child, HTTP_PORT, INTERNAL_PORT};
use super::notes::Notes;
use super::origin::Origin;
use super::properties::{DATA_MOUNT, render};
use super::resource::Storage;
use crate::context::MANAGER;
use crate::secrets;

pub const CONFIG_MOUNT: &str = "/etc/klamm";
const SETTINGS_FILE: &str = "server.properties";
const ZONES_FILE: &str = "zones.properties";
const USER_ID: u32 = 65532;
/// Room for a broker to hand off its leaderships and then flush its logs.
const TERMINATION_GRACE_SECONDS: u32 = 120;
/// Room for a broker to recover its logs after a crash.
const STARTUP_SECONDS: u32 = 3600;

pub type Manifests = BTreeMap<Child, Value>;

/// The objects that `spec.config` has no part in.
pub fn surroundings(
    cluster: &KafkaCluster,
    nodes: &Nodes,
    addresses: &Addresses,
    close_budget: bool,
) -> Manifests {
    let selector = names::labels(cluster);
    // By name, so that a new listener's clients are sent only to the brokers that have it.
    let port = |name: &str, port| json!({"name": name, "port": port, "targetPort": name});
    let ports: Vec<Value> =
        cluster.spec.listeners.iter().map(|it| port(&it.name, it.port)).collect();
    let role_binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": Child::Role.name(cluster)},
        "subjects": [{
            "kind": "ServiceAccount",
            "name": Child::ServiceAccount.name(cluster),
            "namespace": names::namespace(cluster),
        }],
    });
    let bootstrap = json!({"spec": {"selector": selector, "ports": ports}});
    let brokers = json!({"spec": {
        "clusterIP": "None",
        // A broker leads partitions before it is ready, and until it has handed them off.
        "publishNotReadyAddresses": true,
        "selector": selector,
        "ports": ([ports, vec![port("metrics", HTTP_PORT)]].concat()),
    }});
    let budget = json!({"spec": {
        "maxUnavailable": if close_budget { 0 } else { 1 },
        "selector": {"matchLabels": selector},
    }});
    [
        (Child::ServiceAccount, json!({})),
        (Child::Role, role(cluster)),
        (Child::RoleBinding, role_binding),
        (Child::BootstrapService, bootstrap),
        (Child::BrokersService, brokers),
        (Child::DisruptionBudget, budget),
        (
            Child::Zones,
            json!({"data": {ZONES_FILE: render(&nodes.zones), HOSTS_FILE: render(&nodes.addresses)}}),
        ),
        (Child::Addresses, json!({"data": {ADDRESSES_FILE: render(&addresses.to_pairs())}})),
    ]
    .map(|(child, body)| (child, complete(cluster, child, body)))
    .into()
}

/// Keeps all but the brokers and the operator off the inter-broker port, and leaves the rest open.
pub fn network_policy(cluster: &KafkaCluster, operator_namespace: &str) -> Value {
    let brokers = json!({"matchLabels": names::labels(cluster)});
    let operator = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": operator_namespace}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": MANAGER}},
    });
    // One by one as well, since some network plugins know no ranges.
    let listened = cluster.spec.listeners.iter().map(|it| it.port).chain([HTTP_PORT]);
    let ranges = [(1, INTERNAL_PORT - 1), (INTERNAL_PORT + 1, u16::MAX)];
    let open = listened
        .map(|port| json!({"port": port}))
        .chain(ranges.map(|(first, last)| json!({"port": first, "endPort": last})));
    let policy = json!({"spec": {
        "podSelector": brokers,
        "policyTypes": ["Ingress"],
        "ingress": [
            {"ports": [{"port": INTERNAL_PORT}], "from": [{"podSelector": brokers}, operator]},
            {"ports": Vec::from_iter(open)},
        ],
    }});
    complete(cluster, Child::NetworkPolicy, policy)
}

pub fn ca(cluster: &KafkaCluster, pem: &str) -> Value {
    complete(cluster, Child::Ca, json!({"data": {secrets::CA: pem}}))
}

fn role(cluster: &KafkaCluster) -> Value {
    json!({"rules": [
        {
            "apiGroups": ["klamm.dev"],
            "resources": ["clustermetadata"],
            "verbs": ["get", "list", "watch", "create", "update", "delete"],
        },
        // RBAC cannot limit `create` to a name.
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["create"]},
        {
            "apiGroups": ["coordination.k8s.io"],
            "resources": ["leases"],
            "resourceNames": [format!("{}-controller", cluster.name_any())],
            "verbs": ["get", "list", "watch", "update"],
        },
    ]})
}

/// What a plan decides about the brokers.
pub struct Workload<'a> {
    pub replicas: i32,
    pub storage: &'a Storage,
    pub default_image: &'a str,
    pub origin: &'a Origin,
}

pub fn settings(cluster: &KafkaCluster, server_properties: &str) -> Value {
    complete(cluster, Child::Settings, json!({"data": {SETTINGS_FILE: server_properties}}))
}

pub fn notes(cluster: &KafkaCluster, notes: &Notes) -> Value {
    let annotations = json!({names::NOTES: json!(notes).to_string()});
    complete(cluster, Child::Notes, json!({"metadata": {"annotations": annotations}}))
}

pub fn stateful_set(cluster: &KafkaCluster, workload: &Workload) -> Value {
    let labels = names::labels(cluster);
    let mut template = json!({
        "metadata": {
            "labels": labels,
            "annotations": {
                names::MADE_FROM: json!(workload.origin).to_string(),
                "prometheus.io/scrape": "true",
                "prometheus.io/port": HTTP_PORT.to_string(),
                "prometheus.io/path": "/metrics",
            },
        },
        "spec": pod_spec(cluster, workload.origin.image()),
    });
    cluster.spec.pod.apply_to(&mut template, cluster);
    let mut claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": workload.storage.size}},
    });
    if let Some(class_name) = &workload.storage.class_name {
        claim["storageClassName"] = json!(class_name);
    }
    let set = json!({
        "metadata": {"annotations": {names::DEFAULT_IMAGE: workload.default_image}},
        "spec": {
            "replicas": workload.replicas,
            "serviceName": Child::BrokersService.name(cluster),
            // After an outage no broker may turn ready until the others are back.
            "podManagementPolicy": "Parallel",
            // Kubernetes does not know when a restart is safe for the partitions.
            "updateStrategy": {"type": "OnDelete"},
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
            "selector": {"matchLabels": labels},
            "volumeClaimTemplates": [{"metadata": {"name": names::DATA_VOLUME}, "spec": claim}],
            "template": template,
        },
    });
    complete(cluster, Child::StatefulSet, set)
}

fn pod_spec(cluster: &KafkaCluster, image: &str) -> Value {
    let siblings = json!({"matchLabels": names::labels(cluster)});
    json!({
        "serviceAccountName": Child::ServiceAccount.name(cluster),
        "terminationGracePeriodSeconds": TERMINATION_GRACE_SECONDS,
        "enableServiceLinks": false,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": USER_ID,
            "runAsGroup": USER_ID,
            "fsGroup": USER_ID,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        // Preferences, so that a cluster of one node runs all the brokers. Nodes are not a second
        // spread constraint, since the scheduler drops all of those for nodes without a zone.
        "topologySpreadConstraints": [{
            "topologyKey": names::ZONE_LABEL,
            "maxSkew": 1,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": siblings,
        }],
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{
            "weight": 100,
            "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": siblings},
        }]}},
        "containers": [container(cluster, image)],
        "volumes": [{"name": "config", "projected": {"defaultMode": 0o440, "sources": [
            {"configMap": {"name": Child::Settings.name(cluster)}},
            {"configMap": {"name": Child::Zones.name(cluster)}},
            {"configMap": {"name": Child::Addresses.name(cluster)}},
            {"secret": {"name": names::brokers_secret(cluster)}},
        ]}}],
    })
}

fn container(cluster: &KafkaCluster, image: &str) -> Value {
    let field =
        |name, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let probe = |path, period_seconds: u32, failures: u32| {
        json!({
            "httpGet": {"path": path, "port": "metrics"},
            "periodSeconds": period_seconds,
            "timeoutSeconds": 5,
            "failureThreshold": failures,
        })
    };
    let own = [
        ("node.id", "$(POD_INDEX)".to_owned()),
        ("advertised.listeners", listeners::advertised(cluster)),
        ("broker.rack", format!("${{file:{CONFIG_MOUNT}/{ZONES_FILE}:$(NODE_NAME)}}")),
    ];
    let overrides = own
        .map(|(key, value)| (key.to_owned(), value))
        .into_iter()
        .chain(listeners::settings(cluster));
    let overrides = overrides.map(|(key, value)| format!("--override={key}={value}"));
    let ports = cluster.spec.listeners.iter().map(|it| (it.name.as_str(), it.port));
    let ports =
        [("internal", INTERNAL_PORT)].into_iter().chain(ports).chain([("metrics", HTTP_PORT)]);
    let resources = cluster.spec.resources.as_ref().map_or_else(
        || json!({"requests": {"cpu": "100m", "memory": "128Mi"}}),
        |resources| json!(resources),
    );
    json!({
        "name": names::CONTAINER,
        "image": image,
        // A restart must not depend on the registry.
        "imagePullPolicy": "IfNotPresent",
        "command": ["/klamm-broker"],
        "args": Vec::from_iter([format!("{CONFIG_MOUNT}/{SETTINGS_FILE}")].into_iter().chain(overrides)),
        "env": [
            field("POD_NAME", "metadata.name"),
            field("POD_INDEX", &format!("metadata.labels['{}']", names::POD_INDEX_LABEL)),
            field("POD_IP", "status.podIP"),
            field("NODE_NAME", "spec.nodeName"),
        ],
        "ports": Vec::from_iter(ports.map(|(name, port)| json!({"name": name, "containerPort": port}))),
        "startupProbe": probe("/healthz", 1, STARTUP_SECONDS),
        "livenessProbe": probe("/healthz", 10, 6),
        "readinessProbe": probe("/readyz", 1, 3),
        "resources": resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "config", "mountPath": CONFIG_MOUNT, "readOnly": true},
            {"name": names::DATA_VOLUME, "mountPath": DATA_MOUNT},
        ],
    })
}

/// Adds the type, name and labels that every child has, and the owner of those that go with it.
pub fn complete(cluster: &KafkaCluster, child: Child, mut body: Value) -> Value {
    let kind = child.kind();
    body["apiVersion"] = json!(kind.api_version);
    body["kind"] = json!(kind.kind);
    let metadata = &mut body["metadata"];
    metadata["name"] = json!(child.name(cluster));
    metadata["labels"] = json!(names::labels(cluster));
    if child != Child::Notes {
        metadata["ownerReferences"] = json!(Vec::from_iter(cluster.controller_owner_ref(&())));
    }
    body
}

/// The same in every release, unlike the standard library's hashers.
pub fn digest(text: &str) -> String {
    format!("{:016x}", crc_fast::checksum(CrcAlgorithm::Crc64Nvme, text.as_bytes()))
}
