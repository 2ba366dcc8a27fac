//! Listeners, certificates and Users, with clients that have nothing but a User's Secret.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, SystemTime};

use klamm_security::{Authority, Purpose, Subject};
use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::resources::{condition, manifest, text};
use crate::support::traffic::{TOPIC, Traffic};
use crate::support::{Install, observe_until};

const CLUSTER: &str = "kafkacluster/main";
const EXPIRY: &str = "klamm_certificate_expiry_timestamp_seconds";
const NO_RIGHTS: &str = "Topic authorization failed";
const WRONG_PASSWORD: &str = "the password is wrong";

fn start(spec: Value) -> Install {
    let install = Install::with_values(&["cluster.create=false"]);
    let metadata = json!({"name": "main"});
    install.apply(&json!({"apiVersion": "klamm.dev/v1", "kind": "KafkaCluster", "metadata": metadata, "spec": spec}));
    install
}

fn rights(operations: &[&str]) -> Value {
    json!([
        {"resource": "Topic", "name": TOPIC, "operations": operations},
        {"resource": "Group", "name": "*", "operations": ["Read"]},
    ])
}

#[test]
fn clients_reach_every_broker_through_node_ports_while_the_certificates_rotate() {
    let install = start(json!({
        "certificates": {"duration": "4m", "caDuration": "4m"},
        "listeners": [
            {"name": "outside", "port": 9094, "type": "NodePort"},
            {"name": "mutual", "port": 9095, "type": "NodePort", "authentication": "Certificate"},
        ],
    }));
    assert_eq!(condition(&install.await_ready(CLUSTER), "Secured")["status"], "True");
    let (pods, first) = (install.ready_brokers("main", 3), expiries(&install));
    assert_eq!(first.len(), 3 * 5, "{first:?}");
    let app =
        install.add_user("app", json!({"acls": rights(&["Read", "Write", "DescribeConfigs"])}));
    let client = Client::of_user(&app);
    let mut traffic = Traffic::start(&install, &client);
    let topic = client.healthy_topic(TOPIC);
    let led_by_each = [0, 1, 2].map(|broker| topic.led_by(broker)[0]);

    let robot = install
        .add_user("robot", json!({"authentication": "Certificate", "acls": rights(&["Read"])}));
    for partition in led_by_each {
        assert!([&app, &robot].iter().all(|user| !user.kcat(TOPIC, partition).unwrap().is_empty()));
    }
    let (first_certificate, first_expired) =
        (robot.read("tls.crt"), *first.values().max().unwrap());
    rotation_and_deletion_revoke(&install, "Scram", WRONG_PASSWORD);
    rotation_and_deletion_revoke(&install, "Certificate", NO_RIGHTS);
    bad_specs_are_refused(&install);

    // Until all that the brokers began with has expired.
    while SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() <= first_expired {
        traffic.await_progress();
        thread::sleep(Duration::from_secs(5));
    }
    let later = expiries(&install);
    assert!(first.iter().all(|(series, old)| later[series] > *old), "{first:?} {later:?}");
    let (app, robot) = (install.mount("app"), install.mount("robot"));
    assert_ne!(robot.read("tls.crt"), first_certificate);
    for partition in led_by_each {
        assert!([&app, &robot].iter().all(|user| !user.kcat(TOPIC, partition).unwrap().is_empty()));
    }
    assert_eq!(Client::of_user(&robot).brokers().unwrap().len(), 3);
    let traffic = traffic.change_producers();
    traffic.stop().assert_kept(&client);
    for (id, pod) in install.ready_brokers("main", 3) {
        assert_eq!((&pod.uid, pod.restarts()), (&pods[&id].uid, 0));
    }
    let password = app.read("password");
    let shown =
        install.kubectl(&["get", "klamm,events,configmaps,pods,clustermetadata", "--output=json"]);
    let logs = install.kubectl(&["logs", "--selector=app.kubernetes.io/name", "--tail=-1"]);
    assert!([shown, logs].iter().all(|it| !it.contains(&password) && !it.contains("PRIVATE KEY")));
}

/// By broker and labels.
fn expiries(install: &Install) -> BTreeMap<String, u64> {
    let of_broker = |id| {
        let page = install.http_get(&format!("main-broker-{id}"), "9404", "/metrics").unwrap();
        let samples = page.lines().filter_map(|line| line.strip_prefix(EXPIRY)?.rsplit_once(' '));
        Vec::from_iter(samples.map(|(labels, at)| (format!("{id}{labels}"), at.parse().unwrap())))
    };
    (0..3).flat_map(of_broker).collect()
}

fn rotation_and_deletion_revoke(install: &Install, authentication: &str, refusal: &str) {
    let old = install
        .add_user("temp", json!({"authentication": authentication, "acls": rights(&["Read"])}));
    old.kcat(TOPIC, 0).unwrap();
    install.kubectl(&["annotate", "user/temp", "klamm.dev/rotate=1"]);
    install.await_status("user/temp", "has rotated", |it| it["status"]["rotatedFor"] == "1");
    old.await_refusal(TOPIC, refusal);
    let new = install.mount("temp");
    new.kcat(TOPIC, 0).unwrap();
    install.kubectl(&["delete", "user/temp", "--cascade=foreground"]);
    new.await_refusal(TOPIC, refusal);
}

fn bad_specs_are_refused(install: &Install) {
    let open = json!({"name": "open", "port": 9096, "type": "NodePort", "authentication": "None"});
    for (spec, cause) in [
        (json!({"listeners": [open]}), "allowUnauthenticated"),
        (json!({"listeners": [{"name": "a", "port": 9091}]}), "the brokers' own ports"),
        (
            json!({"listeners": [{"name": "a", "port": 9096}, {"name": "b", "port": 9096}]}),
            "a port of its own",
        ),
        (
            json!({"listeners": [{"name": "a", "port": 9096}, {"name": "a", "port": 9097}]}),
            "a name of its own",
        ),
        (json!({"listeners": [{"name": "a", "port": 9096, "host": "${env:HOME}"}]}), "host"),
        (json!({"interBrokerEncryption": false}), "cannot change"),
    ] {
        let error = install.try_edit(CLUSTER, spec).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(
        install.try_apply(&manifest("User", "web.app", json!({}))).unwrap_err().contains("a dot")
    );
    let rule = json!({"resource": "Cluster", "operations": ["Alter"], "host": "1.2.3.4/99"});
    assert!(
        install
            .try_apply(&manifest("User", "a", json!({"acls": [rule]})))
            .unwrap_err()
            .contains("a range")
    );
    install.apply(&manifest("User", "main-broker-ca", json!({})));
    install.await_not_ready("user/main-broker-ca", "NameTaken");
}

#[test]
fn a_load_balancer_with_certificates_of_ones_own_comes_moves_and_goes() {
    let open = json!({"name": "client", "port": 9092, "tls": false, "authentication": "None"});
    let install = start(json!({"replicas": 2, "interBrokerEncryption": false}));
    install.apply(&manifest("Topic", TOPIC, json!({"partitions": 2})));
    install.await_ready(&format!("topic/{TOPIC}"));
    assert!(install.await_event(CLUSTER, "Warning", "OpenListener").contains("listener client"));

    let balanced = json!({"name": "lb", "port": 9094, "type": "LoadBalancer", "authentication": "Certificate", "certificateSecret": "served"});
    install.edit(
        CLUSTER,
        json!({"listeners": [open, balanced], "certificates": {"caSecret": "theirs"}}),
    );
    assert!(install.await_not_ready(CLUSTER, "InvalidCertificate").contains("no Secret theirs"));
    // No load balancer runs here. A Service's own address, which kube-proxy serves, stands in.
    let services = ["0", "1", "bootstrap"].map(|suffix| format!("service/main-lb-{suffix}"));
    let addresses =
        services.clone().map(|it| text(&install.get(&it)["spec"]["clusterIP"]).to_owned());
    give_certificates(&install, &addresses);
    install.await_not_ready(CLUSTER, "WaitingForAddresses");
    services
        .iter()
        .zip(&addresses)
        .for_each(|(service, address)| give_address(&install, service, address));
    let status = install.await_ready(CLUSTER)["status"].take();
    assert_eq!(status["listeners"][1]["bootstrap"], format!("{}:9094", addresses[2]));

    let user = install
        .add_user("app", json!({"authentication": "Certificate", "acls": rights(&["Read"])}));
    assert!((0..2).all(|partition| user.kcat(TOPIC, partition).unwrap().is_empty()));

    let before = install.ready_brokers("main", 2);
    give_address(&install, &services[1], "192.0.2.1");
    let uid = |id: i32| {
        install.try_get(&format!("pod/main-broker-{id}")).map(|it| it["metadata"]["uid"].clone())
    };
    observe_until("the broker that has moved restarts", || uid(1), |it| *it != before[&1].uid);
    install.ready_brokers("main", 2);
    install.await_ready(CLUSTER);
    assert_eq!(uid(0).unwrap(), before[&0].uid);

    install.edit(CLUSTER, json!({"listeners": [open]}));
    install.await_ready(CLUSTER);
    let left = || Ok(install.list("services", &["--selector=klamm.dev/listener"]).len());
    observe_until("the listener's Services are gone", left, |&it| it == 0);
    install.await_not_ready("user/app", "ListenerNotFound");
}

fn give_address(install: &Install, service: &str, ip: &str) {
    let patch =
        format!("--patch={}", json!({"status": {"loadBalancer": {"ingress": [{"ip": ip}]}}}));
    install.kubectl(&["patch", service, "--subresource=status", "--type=merge", &patch]);
}

/// Two Secrets as cert-manager writes them, under two CAs.
fn give_certificates(install: &Install, hosts: &[String]) {
    let (now, day) = (SystemTime::now(), Duration::from_hours(24));
    let [theirs, public] =
        ["theirs", "public"].map(|it| Authority::new(it, now - day..now + day).unwrap());
    let subject =
        Subject { name: "kafka".into(), unit: None, hosts: hosts.into(), purpose: Purpose::Server };
    let served = public.issue(&subject, now - day..now + day).unwrap();
    for (name, keys, ca) in [("theirs", &theirs.keys, &theirs), ("served", &served, &public)] {
        install.apply(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/tls",
            "metadata": {"name": name},
            "stringData": {"tls.key": keys.key.reveal(), "tls.crt": keys.chain, "ca.crt": ca.keys.chain},
        }));
    }
}
