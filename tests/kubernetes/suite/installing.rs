//! Installing, upgrading and installing again, with Helm and without.

use std::collections::BTreeSet;
use std::process::Command;
use std::{fs, thread};

use serde_json::json;

use crate::support::client::Client;
use crate::support::commits::Commits;
use crate::support::resources::{condition, manifest};
use crate::support::traffic::{assert_each_once_and_in_order, offsets_after};
use crate::support::{
    Install, PLAIN_MANIFEST, SUITE_LABEL, in_repository, observe_until, remove_plain_operator, run,
};

const RECORDS: u64 = 2000;

#[test]
fn records_and_offsets_outlast_an_upgrade_and_a_reinstall() {
    let install = Install::new();
    install.apply(&manifest("Topic", "orders", json!({"partitions": 6})));
    install.await_ready("topic/orders");
    let client = Client::start(&install, "main");
    client.producer("orders", 0..RECORDS).finish();
    let records = client.read("orders", "billing", RECORDS);
    let assert_kept = |reader: &str| {
        client.healthy_topic("orders");
        assert_eq!(client.committed_offsets("billing").unwrap(), offsets_after(&records));
        let again = client.read("orders", reader, RECORDS);
        assert!(BTreeSet::from_iter(&again) == BTreeSet::from_iter(&records));
    };

    let before = install.broker_processes();
    install.upgrade_release(&["cluster.pod.labels.generation=2"]);
    let after = install.broker_processes();
    assert!(before.iter().all(|it| !after.contains(it)), "Helm has waited for the whole roll");
    assert_kept("upgraded");

    install.uninstall_release();
    let printed = install.install_release();
    assert_kept("reinstalled");
    the_commands_in_the_notes_work(&install, &printed);
    listeners_replace_the_open_default(&install);
}

fn listeners_replace_the_open_default(install: &Install) {
    install.upgrade_release(&["cluster.listeners[0].name=secure,cluster.listeners[0].port=9093"]);
    assert_eq!(condition(&install.get("kafkacluster/main"), "Secured")["status"], "True");
    let ports = install.get("service/main-bootstrap")["spec"]["ports"].take();
    assert_eq!(Vec::from_iter(ports.as_array().unwrap().iter().map(|it| &it["port"])), [9093]);
    install.test_release().unwrap();
}

fn the_commands_in_the_notes_work(install: &Install, printed: &str) {
    let commits = Commits::follow(install);
    let (_, notes) = printed.split_once("NOTES:").unwrap();
    let script = Vec::from_iter(notes.lines().filter(|it| it.starts_with("  "))).join("\n");
    let said = run(Command::new("sh").args(["-ec", &script]), "").unwrap();
    for broker in 0..3 {
        assert!(said.contains(&format!("broker {broker} took a record")), "{said}");
    }
    install.await_ready("topic/hello");
    let topics = || Ok(Vec::from_iter(commits.latest().image.topics().map(|it| it.name.clone())));
    observe_until("the probe has left no topic behind", topics, |names| {
        names.iter().filter(|it| !it.starts_with("__")).eq(["hello", "orders"])
    });
}

struct PlainOperator;

impl Drop for PlainOperator {
    fn drop(&mut self) {
        let removed = remove_plain_operator();
        assert!(removed.is_ok() || thread::panicking(), "{removed:?}");
    }
}

#[test]
fn plain_manifests_install_an_operator_that_runs_a_cluster() {
    let install = Install::alone_without_release(&[]);
    // It fails if the namespace is somebody else's.
    install.kubectl(&["create", "namespace", "klamm"]);
    install.kubectl(&["label", "namespace", "klamm", &format!("{SUITE_LABEL}=true")]);
    let _operator = PlainOperator;
    let manifests = fs::read_to_string(in_repository(PLAIN_MANIFEST)).unwrap();
    let manifests =
        manifests.replace(concat!("klamm:", env!("CARGO_PKG_VERSION")), "localhost/klamm:dev");
    let mut apply = Command::new("kubectl");
    apply.args(["apply", "--filename"]).arg(in_repository("crds")).arg("--filename=-");
    run(&mut apply, &manifests).unwrap();
    install.kubectl(&[
        "wait",
        "--for=condition=Established",
        "crd/kafkaclusters.klamm.dev",
        "crd/topics.klamm.dev",
    ]);

    for example in ["manifests/kafka-cluster.yaml", "manifests/topic.yaml"] {
        install.kubectl(&["apply", "--filename", in_repository(example).to_str().unwrap()]);
    }
    let client = Client::start(&install, "main");
    install.await_ready("topic/orders");
    client.producer("orders", 0..RECORDS).finish();
    assert_each_once_and_in_order(&client.read("orders", "billing", RECORDS), 0..RECORDS);
}
