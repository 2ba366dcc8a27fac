//! Asking for a roll, and judging the restarts that a run of commits shows.

use klamm_metadata::{BrokerState, View};

use super::Install;
use super::resources::condition;

pub const CLUSTER: &str = "kafkacluster/main";

impl Install {
    pub fn request_roll(&self, id: &str) {
        self.kubectl(&["annotate", "--overwrite", CLUSTER, &format!("klamm.dev/restart={id}")]);
    }

    #[track_caller]
    pub fn await_roll(&self, id: &str) {
        self.await_status(CLUSTER, &format!("has rolled for {id}"), |cluster| {
            cluster["status"]["restartedFor"] == id
                && condition(cluster, "Ready")["status"] == "True"
        });
    }

    /// Each broker's pod and its process, once all three are ready. A restart changes them.
    pub fn broker_processes(&self) -> Vec<(String, u64)> {
        self.ready_brokers("main", 3)
            .values()
            .map(|pod| (pod.uid.clone(), pod.restarts()))
            .collect()
    }
}

/// The brokers that stopped, in order. Fails unless each went while all were in every ISR, and
/// handed off what others could lead before it left.
#[track_caller]
pub fn orderly_stops(views: &[View]) -> Vec<i32> {
    let mut stops = Vec::new();
    for (before, after) in views.iter().zip(&views[1..]) {
        let (image, commit) = (&after.image, after.sequence);
        let went = |id| before.image.is_active(id) && !image.is_active(id);
        for broker in image.brokers().filter(|broker| went(broker.id)) {
            let id = broker.id;
            assert_eq!(broker.state, BrokerState::ShuttingDown, "broker {id} in commit {commit}");
            let lagging = image.brokers().find(|other| !before.image.is_in_sync(other.id));
            assert_eq!(lagging, None, "broker {id} went in commit {commit}");
            let mut shared = image.partitions().filter(|(_, it)| it.replicas.len() > 1);
            assert_eq!(
                shared.find(|(_, it)| it.leader == Some(id)),
                None,
                "broker {id} still leads"
            );
            stops.push(id.0);
        }
    }
    stops
}

#[track_caller]
pub fn assert_preferred_leaders(view: &View) {
    let displaced = view.image.partitions().find(|(_, it)| it.leader != Some(it.replicas[0]));
    assert_eq!(displaced, None);
}
