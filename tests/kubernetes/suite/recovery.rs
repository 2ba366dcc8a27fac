//! Volumes and metadata objects are lost, and the cluster repairs itself from what is left.

use crate::support::client::Client;
use crate::support::traffic::{TOPIC, Traffic};
use crate::support::{Install, observe_until};

/// In the end, every copy of the first records has come through a refill.
#[test]
fn each_volume_is_wiped_in_turn_under_load() {
    let install = Install::new();
    let client = Client::start(&install, "main");
    let mut traffic = Traffic::start(&install, &client);

    for (id, old) in install.ready_brokers("main", 3) {
        let claim = format!("persistentvolumeclaim/data-{}", old.name);
        let volume = install.get(&claim)["spec"]["volumeName"].take();
        install.kubectl(&["delete", &claim, "--wait=false"]);
        install.delete_pods(&[&old.name]);
        assert_ne!(install.ready_brokers("main", 3)[&id].uid, old.uid);
        assert_ne!(install.get(&claim)["spec"]["volumeName"], volume);
        traffic.await_progress();
    }
    traffic.stop().assert_kept(&client);
}

#[test]
fn the_metadata_objects_are_deleted_under_load_and_again_with_no_broker_running() {
    let install = Install::new();
    let client = Client::start(&install, "main");
    let traffic = Traffic::start(&install, &client);
    let delete_metadata =
        || install.kubectl(&["delete", "clustermetadata,lease", "--all", "--wait=false"]);
    let head = || install.try_get("clustermetadata/main-head").map(|mut head| head["spec"].take());
    let (before, brokers) = (head().unwrap(), install.ready_brokers("main", 3));

    delete_metadata();
    observe_until("the head is rebuilt, and has a controller", head, |head| {
        head["role"] == "Held"
            && head["controllerEpoch"].as_u64() > before["controllerEpoch"].as_u64()
    });
    client.healthy_topic(TOPIC);
    let history = traffic.change_producers().stop();
    for (id, pod) in install.ready_brokers("main", 3) {
        assert_eq!((&pod.uid, pod.restarts()), (&brokers[&id].uid, 0));
    }

    // Without its resource, nothing but the volumes can bring the topic back.
    install.kubectl(&["delete", "topic", TOPIC]);
    install.uninstall_release();
    delete_metadata();
    assert!(head().is_err());
    install.install_release();
    assert_eq!(head().unwrap()["clusterId"], before["clusterId"]);
    history.assert_kept(&client);
}
