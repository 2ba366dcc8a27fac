//! Resources in one namespace, and their cluster in another.

use klamm_metadata::access::{AclFilter, ResourceType};
use serde_json::{Value, json};

use super::topic_in;
use crate::support::commits::Commits;
use crate::support::resources::{condition, manifest};
use crate::support::{Install, eventually, observe_until, run};

const RESOURCES: [&str; 2] = ["topic/orders", "consumergroup/billing"];

#[test]
fn a_cluster_serves_the_namespaces_that_it_allows() {
    let listener = "cluster.listeners[0].name=secure,cluster.listeners[0].port=9093";
    let install = Install::alone(&["cluster.replicas=1", listener]);
    install.test_release().unwrap();
    let (commits, tenant) = (Commits::follow(&install), Tenant::new(&install));
    let allow = |namespaces: Value| {
        install.edit("kafkacluster/main", json!({"allowedNamespaces": namespaces}));
    };

    // The topics that the tenant's User has rights to.
    let await_rights = |expected: &[&str]| {
        let principal = Some(format!("User:{}.app", tenant.namespace));
        let own =
            AclFilter { principal, resource: Some(ResourceType::Topic), ..Default::default() };
        let topics =
            || Ok(Vec::from_iter(commits.latest().image.acls().matching(&own).map(|it| it.name)));
        observe_until(&format!("the tenant may read {expected:?}"), topics, |it| it == expected);
    };

    tenant.apply("Topic", "orders", json!({"deletionPolicy": "Delete"}));
    tenant.apply("ConsumerGroup", "billing", json!({"deletionPolicy": "Delete"}));
    let read = |name| json!({"resource": "Topic", "name": name, "operations": ["Read"]});
    tenant.apply("User", "app", json!({"acls": [read("orders"), read("prices"), read("*")]}));
    tenant.await_reason("NamespaceNotAllowed");
    assert!(commits.latest().image.topic_named("orders").is_none());

    allow(json!([tenant.namespace]));
    tenant.await_reason("Ready");
    let id = topic_in(&commits.latest(), "orders").id;
    install.apply(&manifest("Topic", "orders", json!({})));
    let message = install.await_not_ready("topic/orders", "Conflict");
    assert!(message.contains(&format!("{}/orders", tenant.namespace)), "{message}");

    await_rights(&["orders"]);
    tenant.get("secret/app").unwrap();
    install.apply(&manifest("Topic", "prices", json!({"readableBy": [tenant.namespace]})));
    await_rights(&["orders", "prices"]);
    install.edit("topic/prices", json!({"readableBy": null}));
    await_rights(&["orders"]);

    allow(json!(["another"]));
    await_rights(&[]);
    observe_until(
        "its password is gone",
        || Ok(commits.latest().image.credentials().len()),
        |&it| it == 0,
    );
    tenant.await_reason("NamespaceNotAllowed");
    install.await_ready("topic/orders");
    allow(json!(["*"]));
    tenant.await_reason("Ready");
    install.await_not_ready("topic/orders", "Conflict");

    for resource in RESOURCES {
        assert!(tenant.get(resource).unwrap()["metadata"]["finalizers"].is_array());
    }
    install.uninstall_release();
    tenant.kubectl(&["delete", "klamm", "--all", "--timeout=120s"]).unwrap();
    assert_eq!(topic_in(&commits.latest(), "orders").id, id);
}

/// A second namespace, until this is dropped.
struct Tenant<'a> {
    install: &'a Install,
    namespace: String,
}

impl<'a> Tenant<'a> {
    fn new(install: &'a Install) -> Self {
        let namespace = format!("{}-tenant", install.namespace);
        let labels =
            install.get(&format!("namespace/{}", install.namespace))["metadata"]["labels"].take();
        let metadata = json!({"name": namespace, "labels": labels});
        install.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        Self { install, namespace }
    }

    fn apply(&self, kind: &str, name: &str, spec: Value) {
        let mut resource = manifest(kind, name, spec);
        resource["spec"]["clusterRef"]["namespace"] = json!(self.install.namespace);
        let args = ["--namespace", &self.namespace, "apply", "--filename=-"];
        run(&mut self.install.kubectl_command(&args), &resource.to_string()).unwrap();
    }

    fn await_reason(&self, reason: &str) {
        for resource in RESOURCES {
            eventually(&format!("the tenant's {resource} says {reason}"), || {
                let found = self.get(resource)?;
                let holds = condition(&found, "Ready")["reason"] == reason;
                if holds { Ok(()) } else { Err(found["status"].to_string()) }
            });
        }
    }

    fn get(&self, resource: &str) -> Result<Value, String> {
        Ok(serde_json::from_str(&self.kubectl(&["get", resource, "--output=json"])?).unwrap())
    }

    /// Of two `--namespace` flags, `kubectl` takes the last.
    fn kubectl(&self, args: &[&str]) -> Result<String, String> {
        self.install.try_kubectl(&[&["--namespace", &self.namespace], args].concat())
    }
}

impl Drop for Tenant<'_> {
    fn drop(&mut self) {
        let deleted = self.kubectl(&["delete", "namespace", &self.namespace, "--wait=false"]);
        assert!(deleted.is_ok() || std::thread::panicking(), "{deleted:?}");
    }
}
