//! The gauges that are read off the broker's state at each scrape, and so can never go stale.

use klamm_coordinator::groups::GroupState;
use klamm_coordinator::transactions::State;
use klamm_metadata::{Image, Partition, Topic};
use prometheus::{Gauge, IntGauge, IntGaugeVec, Opts, Registry};

use super::register;
use crate::broker::Broker;
use crate::clock;
use crate::groups::Groups;
use crate::replication::{Hosted, HostedTopic};
use crate::transactions::Transactions;

struct Snapshot(Registry);

pub(super) fn take(broker: &Broker) -> Registry {
    let snapshot = Snapshot(Registry::new());
    snapshot.gauge(
        "kafka_network_requestchannel_requestqueuesize",
        "Clients' requests that wait for a handler or are with one.",
        broker.channel.requests(),
    );
    snapshot.gauge(
        "kafka_server_fetchsessioncache_numincrementalfetchsessions",
        "Fetch sessions of consumers and followers.",
        broker.consumer_sessions.count() + broker.follower_sessions.count(),
    );
    if let Some(hosted) = broker.replicas.hosted() {
        snapshot.replicas(&hosted);
        snapshot.log_sizes(&hosted);
        snapshot.groups(&broker.groups);
        snapshot.transactions(&broker.transactions);
        snapshot.oldest_transaction(&hosted);
        snapshot.controller(broker.cluster.is_controller().then(|| hosted.image()));
    }
    snapshot.0
}

impl Snapshot {
    fn gauge(&self, name: &str, help: &str, value: usize) {
        register(&self.0, IntGauge::new(name, help)).set(value as i64);
    }

    fn replicas(&self, hosted: &Hosted) {
        let gauge = |name, help, value| {
            self.gauge(&format!("kafka_server_replicamanager_{name}"), help, value);
        };
        let led = |matches: fn(&Topic, &Partition) -> bool| {
            let topics = hosted.topics().map(|topic| &topic.metadata);
            let partitions = topics.flat_map(|t| t.partitions.iter().map(move |p| (t, p)));
            let me = Some(hosted.settings.node_id);
            partitions.filter(|(t, p)| p.leader == me && matches(t, p)).count()
        };
        gauge("partitioncount", "Replicas on this broker.", hosted.partitions().count());
        gauge(
            "offlinereplicacount",
            "Replicas whose log cannot be opened.",
            hosted.topics().map(HostedTopic::offline_replicas).sum(),
        );
        gauge("leadercount", "Partitions led here.", led(|_, _| true));
        gauge(
            "underreplicatedpartitions",
            "Partitions led here that have a replica out of sync.",
            led(|_, p| p.isr.len() + p.adding.len() < p.replicas.len()),
        );
        gauge(
            "atminisrpartitioncount",
            "Partitions led here that have no in-sync replica to spare.",
            led(|topic, p| p.isr.len() == topic.min_isr(p)),
        );
        gauge(
            "underminisrpartitioncount",
            "Partitions led here that refuse writes with acks=all.",
            led(|topic, p| p.isr.len() < topic.min_isr(p)),
        );
    }

    fn log_sizes(&self, hosted: &Hosted) {
        let options = Opts::new("kafka_log_log_size", "Bytes in a replica's log.");
        let sizes = register(&self.0, IntGaugeVec::new(options, &["topic", "partition"]));
        for partition in hosted.partitions() {
            let labels = [&partition.name.topic, &partition.name.id.index.to_string()];
            sizes.with_label_values(&labels).set(partition.size_bytes() as i64);
        }
    }

    fn groups(&self, groups: &Groups) {
        let gauge = |name: &str, help: &str, value| {
            self.gauge(
                &format!("kafka_coordinator_group_groupmetadatamanager_{name}"),
                help,
                value,
            );
        };
        let partitions = groups.read_all(|groups| {
            (GroupState::ALL.map(|state| groups.group_count(state)), groups.offset_count())
        });
        let loaded = || partitions.iter().flatten();
        for (index, state) in GroupState::ALL.map(GroupState::name).into_iter().enumerate() {
            gauge(
                &format!("numgroups{}", state.to_lowercase()),
                &format!("Groups coordinated here that are in the state {state}."),
                loaded().map(|(groups, _)| groups[index]).sum(),
            );
        }
        gauge(
            "numgroups",
            "Groups coordinated here.",
            loaded().flat_map(|(groups, _)| groups).sum(),
        );
        gauge("numoffsets", "Offsets of those groups.", loaded().map(|(_, offsets)| offsets).sum());
        self.gauge(
            "klamm_group_coordinator_loading_partitions",
            "Partitions of __consumer_offsets led here whose groups are not served yet.",
            partitions.len() - loaded().count(),
        );
    }

    fn transactions(&self, transactions: &Transactions) {
        let partitions =
            transactions.coordinators.read_all(|it| State::ALL.map(|state| it.count(state)));
        let loaded = || partitions.iter().flatten();
        let options = Opts::new("klamm_transactional_ids", "Transactional ids coordinated here.");
        let ids = register(&self.0, IntGaugeVec::new(options, &["state"]));
        for (index, state) in State::ALL.into_iter().enumerate() {
            let count: usize = loaded().map(|counts| counts[index]).sum();
            ids.with_label_values(&[state.name()]).set(count as i64);
        }
        self.gauge(
            "klamm_transaction_coordinator_loading_partitions",
            "Partitions of __transaction_state led here whose ids are not served yet.",
            partitions.len() - loaded().count(),
        );
    }

    /// Asks the partitions, which also know of a transaction that no coordinator does.
    fn oldest_transaction(&self, hosted: &Hosted) {
        let now_ms = clock::wall_ms();
        let started_ms = hosted.partitions().filter_map(|it| it.oldest_open_transaction_ms(now_ms));
        let age_ms = started_ms.min().map_or(0, |since| now_ms.saturating_sub(since).max(0));
        let age = Gauge::new(
            "klamm_oldest_open_transaction_age_seconds",
            "How long the oldest open transaction has held back read_committed consumers here.",
        );
        register(&self.0, age).set(age_ms as f64 / 1000.0);
    }

    /// Other brokers report zeroes, so that a sum over the cluster counts everything once.
    fn controller(&self, controlled: Option<&Image>) {
        let gauge = |name, help, value: fn(&Image) -> usize| {
            let name = format!("kafka_controller_kafkacontroller_{name}");
            self.gauge(&name, help, controlled.map_or(0, value));
        };
        gauge("activecontrollercount", "1 on the active controller.", |_| 1);
        gauge("activebrokercount", "Brokers that are not fenced.", |image| {
            image.brokers().filter(|broker| !broker.is_fenced()).count()
        });
        gauge("fencedbrokercount", "Brokers that are stopped, starting or silent.", |image| {
            image.brokers().filter(|broker| broker.is_fenced()).count()
        });
        gauge("globaltopiccount", "Topics in the cluster.", |image| image.topics().count());
        gauge("globalpartitioncount", "Partitions in the cluster.", |image| {
            image.partitions().count()
        });
        gauge("offlinepartitionscount", "Partitions without a leader.", |image| {
            image.partitions().filter(|(_, partition)| partition.leader.is_none()).count()
        });
    }
}
