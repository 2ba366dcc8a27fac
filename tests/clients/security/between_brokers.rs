//! Three brokers that authenticate to each other, with the authorizer on.

use klamm_metadata::access::Operation;
use klamm_security::Dialer;
use klamm_security::scram::Hash;
use klamm_wire::BrokerId;
use klamm_wire::messages::add_partitions_to_txn::AddPartitionsToTxnRequest;
use klamm_wire::messages::control::ControlRequest;
use klamm_wire::messages::describe_backlogs::DescribeBacklogsRequest;
use klamm_wire::messages::fetch::FetchRequest;
use rdkafka::producer::{BaseRecord, Producer};

use super::admin::{allow, apply, errors, set_password};
use super::certificates::{Ca, Stores};
use super::guarded::{AUTHORIZER, SCRAM, Session, guard, login};
use super::rows::marker;
use crate::harness::requests::fetch;
use crate::harness::{Cluster, PATIENCE, Port, wait_until};

fn start(protocol: &str, settings: &[String]) -> (Cluster, Vec<Port>) {
    let mut cluster =
        Cluster::of_three_unstarted(&[AUTHORIZER, "inter.broker.listener.name=GUARDED"]);
    cluster.brokers.iter_mut().for_each(|it| it.overrides.extend_from_slice(settings));
    let ports = cluster.brokers.iter_mut().map(|it| guard(it, protocol)).collect();
    cluster.start_all();
    cluster.create_topic_on("t", &cluster.controller_and_others(), &[]);
    (cluster, ports)
}

fn commit(cluster: &Cluster, value: &str) {
    let producer = cluster.transactional_producer("id", 60_000);
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<str, str>::to("t").partition(0).payload(value)).unwrap();
    producer.commit_transaction(PATIENCE).unwrap();
}

fn survive_a_failover(cluster: &mut Cluster) {
    commit(cluster, "before");
    let leader = cluster.leader("t", 0);
    cluster[leader].kill();
    cluster.leader("t", 0);
    commit(cluster, "after");
    cluster[leader].start();
    wait_until("both commits to show", || cluster.read("t", 0) == ["before", "after"]);
    cluster.wait_isr("t", 0, &[0, 1, 2]);
    cluster.wait_identical_logs("t", 0, &[0, 1, 2]);
}

/// The client may do everything to the topic, and is still no broker.
fn assert_no_broker(port: &Port, dialer: &Dialer) {
    const REFUSED: [&str; 1] = ["CLUSTER_AUTHORIZATION_FAILED"];
    let mut session = Session::open(port, dialer).unwrap();
    wait_until("the right to read", || errors(&session.call(&fetch("t", 0))).is_empty());
    let as_follower = FetchRequest { replica_id: BrokerId(1), ..fetch("t", 0) };
    assert_eq!(errors(&session.call(&as_follower)), REFUSED);
    assert_eq!(errors(&session.call(&AddPartitionsToTxnRequest::default())), REFUSED);
    assert_eq!(errors(&session.call(&marker("t", true))), REFUSED);
    assert_eq!(errors(&session.call(&DescribeBacklogsRequest::default())), REFUSED);
    assert!(session.try_call(0, &ControlRequest::default()).is_err());
}

#[test]
fn brokers_work_together_over_mutual_tls() {
    let ca = Ca::new();
    let stores = Stores::new(&ca, &ca.issue("broker", None, 1));
    let (mut cluster, ports) = start("SSL", &stores.settings(&["ssl.client.auth=required"]));
    apply(cluster.connect(), &allow("CN=ann", Operation::All, "t"));
    survive_a_failover(&mut cluster);

    let leader = cluster.leader("t", 0);
    assert_no_broker(&ports[leader as usize], &ca.dialer(Some(&ca.issue("ann", None, 1))));
    // Nor is a super user on another listener.
    assert_no_broker(&cluster[leader].port, &Dialer::default());
    cluster[leader]
        .wait_output(r#"denied a request that only brokers send principal="User:ANONYMOUS""#);
}

#[test]
fn brokers_work_together_under_scram_and_keep_acls_and_passwords_over_a_restart() {
    let own = "sasl.jaas.config=Scram required username=broker password=own;";
    let (mut cluster, ports) = start("SASL_PLAINTEXT", &[own.into()]);
    apply(cluster.connect(), &set_password("ann", Hash::Sha512, "hers"));
    apply(cluster.connect(), &set_password("broker", Hash::Sha512, "stored"));
    apply(cluster.connect(), &allow("ann", Operation::All, "t"));
    survive_a_failover(&mut cluster);
    cluster.kill_all();
    cluster.start_all();

    let port = &ports[cluster.leader("t", 0) as usize];
    assert_no_broker(port, &login(SCRAM, "ann", "hers"));
    assert!(Session::open(port, &login(SCRAM, "broker", "stored")).is_err());
}
