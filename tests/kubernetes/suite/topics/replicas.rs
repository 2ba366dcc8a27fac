//! A topic's replicas change while it is written and read.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{TOPIC, topic_in};
use crate::support::client::Client;
use crate::support::commits::Commits;
use crate::support::traffic::{self, Traffic};
use crate::support::{Install, observe_until};

const CLUSTER: &str = "kafkacluster/main";

#[test]
fn the_replication_factor_and_assignments_change_under_load_while_the_operator_is_killed() {
    let install = Install::new();
    let client = Client::start(&install, "main");
    let mut traffic = Traffic::start(&install, &client);
    let commits = Commits::follow(&install);
    let live = || topic_in(&commits.latest(), traffic::TOPIC).partitions;
    let sizes =
        || live().iter().map(|it| (it.replicas.len(), it.isr.len())).collect::<BTreeSet<_>>();
    let replicas = || json!(live().iter().map(|it| &it.replicas).collect::<Vec<_>>());

    install.edit(TOPIC, json!({"replicas": 2}));
    install.await_ready(TOPIC);
    assert_eq!(sizes(), [(2, 2)].into());

    // Slower than the producer, so that two moves cannot end and four cannot begin.
    install.edit(CLUSTER, json!({"rebalance": {"bytesPerSecond": "1k", "concurrentMoves": 2}}));
    install.await_ready(CLUSTER);
    observe_until("there is much to copy", || Ok(traffic.counts().0), |&written| written >= 5000);
    install.edit(TOPIC, json!({"replicas": 3}));
    install.await_not_ready(TOPIC, "MovingReplicas");
    install.assert_columns(TOPIC, &[("REPLICAS", "2")]);
    install.kill_operator();
    assert_eq!(sizes(), [(2, 2), (3, 2)].into(), "the operator did not die in the middle");
    traffic.await_progress();

    install.edit(CLUSTER, json!({"rebalance": null}));
    assert_eq!(install.await_ready(TOPIC)["status"]["replicas"], 3);
    assert_eq!(sizes(), [(3, 3)].into());

    // As uneven as can be: broker 0 has nothing, and broker 2 leads everything.
    let assignments = json!(vec![[2, 1]; 6]);
    install.edit(TOPIC, json!({"partitions": null, "replicas": null, "assignments": assignments}));
    install.await_ready(TOPIC);
    assert_eq!(replicas(), assignments);
    let leaders = || Ok(live().iter().map(|it| it.leader.map(|id| id.0)).collect::<Vec<_>>());
    observe_until("the first replicas lead", leaders, |leaders| *leaders == [Some(2); 6]);
    commits.assert_min_isr_held(&[]);

    rebalance(&install, "while assigned");
    for view in &commits.assert_min_isr_held(&[]) {
        let partitions = topic_in(view, traffic::TOPIC).partitions;
        assert_eq!(
            json!(partitions.iter().map(|it| &it.replicas).collect::<Vec<_>>()),
            assignments
        );
    }

    install.edit(TOPIC, json!({"replicas": 2, "assignments": null}));
    let version = install.await_ready(TOPIC)["metadata"]["resourceVersion"].take();
    rebalance(&install, "once released");
    assert_ne!(replicas(), assignments);
    assert_eq!(install.get(TOPIC)["metadata"]["resourceVersion"], version);

    commits.assert_min_isr_held(&[]);
    traffic.stop().assert_kept(&client);
}

fn rebalance(install: &Install, request: &str) {
    install.kubectl(&[
        "annotate",
        CLUSTER,
        "--overwrite",
        &format!("klamm.dev/rebalance={request}"),
    ]);
    let is_done = |cluster: &Value| cluster["status"]["rebalance"]["request"] == request;
    install.await_status(CLUSTER, "has rebalanced", is_done);
}
