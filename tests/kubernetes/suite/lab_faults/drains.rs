//! `kubectl drain` under load, alone and in the middle of a roll.

use std::thread;

use serde_json::json;

use crate::support::client::Client;
use crate::support::commits::Commits;
use crate::support::lab::Drain;
use crate::support::resources::condition;
use crate::support::restarts::{CLUSTER, orderly_stops};
use crate::support::traffic::Traffic;
use crate::support::{Install, observe_until};

#[test]
fn each_node_is_drained_in_turn_and_then_one_during_a_roll() {
    let install = Install::alone(&["cluster.pod.labels.drained-by=suite"]);
    let client = Client::beside_the_test(&install, "main");
    let mut traffic = Traffic::start(&install, &client);
    let commits = Commits::follow(&install);
    let brokers = install.ready_brokers("main", 3);

    // A broker's volume ties it to its node, so it stays away until that is uncordoned. The next
    // drain begins before then, and only the budget holds it back.
    let mut away = Drain::start(&install, &brokers[&0].node);
    away.finish();
    for id in [1, 2] {
        let mut next = Drain::start(&install, &brokers[&id].node);
        next.await_refusal();
        thread::scope(|scope| {
            scope.spawn(|| install.kill_operator());
            traffic.await_progress();
        });
        away = next;
        away.finish();
    }
    drop(away);
    install.await_ready(CLUSTER);
    install.ready_brokers("main", 3);
    assert_eq!(orderly_stops(&commits.assert_min_isr_held(&[])), [0, 1, 2]);

    // The roll takes the controller last, so the two want different brokers at the same moment.
    let contested = commits.latest().controller.unwrap().0;
    install.request_roll("during-a-drain");
    let mut drain = Drain::start(&install, &brokers[&contested].node);
    let ready =
        || Ok(install.try_get("statefulset/main-broker")?["status"]["readyReplicas"].take());
    observe_until("a broker has gone", ready, |ready| *ready == json!(2));
    install.kill_operator();
    assert_eq!(condition(&install.get(CLUSTER), "Rolling")["status"], "True");
    drain.finish();
    traffic.await_progress();
    drop(drain);
    install.await_roll("during-a-drain");
    let stops = orderly_stops(&commits.assert_min_isr_held(&[]));
    assert!((0..3).all(|id| stops.contains(&id)), "{stops:?}");
    traffic.stop().assert_kept(&client);
}
