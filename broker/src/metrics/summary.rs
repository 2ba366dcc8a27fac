//! The gauges of the broker as a whole.

use std::sync::Arc;

use klamm_coordinator::groups::GroupState;
use klamm_coordinator::transactions::State;
use klamm_log::Volume;
use klamm_metadata::{Image, Partition, Topic};

use super::ProcessorMetrics;
use super::page::{Labels, Page};
use super::topics::is_under_replicated;
use crate::broker::Broker;
use crate::clock;
use crate::groups::Groups;
use crate::replication::{Hosted, HostedTopic};
use crate::transactions::Transactions;

/// What a broker has before it has joined its cluster.
pub(super) fn write_process(
    page: &mut Page,
    broker: &Broker,
    hosted: Option<&Hosted>,
    processors: &[Arc<ProcessorMetrics>],
) {
    page.gauge(
        "kafka_network_requestchannel_requestqueuesize",
        "Clients' requests that wait for a handler or are with one.",
        broker.channel.requests(),
    );
    page.gauge(
        "kafka_server_fetchsessioncache_numincrementalfetchsessions",
        "Fetch sessions of consumers and followers.",
        broker.consumer_sessions.count() + broker.follower_sessions.count(),
    );
    let settings = hosted.map_or(&broker.settings, |it| &it.settings);
    let running = processors.iter().take(settings.num_network_threads);
    page.gauge(
        "kafka_network_socketserver_networkprocessoravgidle_percent",
        "The share of their time that processors have slept of late, from 0 to 1.",
        running.clone().map(|it| it.idleness.ratio(1)).sum::<f64>() / running.len() as f64,
    );
    page.gauge(
        "kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent",
        "The share of their time that handlers have slept of late, from 0 to 1.",
        broker.channel.idleness.ratio(settings.num_io_threads),
    );
    disks(page, &broker.replicas.volume);
    // Or a cluster that no broker can join would have no series to alert on.
    controller(page, hosted.filter(|_| broker.cluster.is_controller()).map(Hosted::image));
}

pub(super) fn write_member(page: &mut Page, broker: &Broker, hosted: &Hosted) {
    let mut info = page.gauges("kafka_broker_info", "1, with this broker's id and address.");
    if let Some(me) = hosted.image().broker(hosted.settings.node_id) {
        info.sample(&Labels::of("id", me.id).and("address", me.peer_address()), 1);
    }
    replicas(page, hosted);
    groups(page, &broker.groups);
    transactions(page, &broker.transactions);
    oldest_transaction(page, hosted);
}

fn disks(page: &mut Page, volume: &Volume) {
    let spaces: Vec<_> =
        volume.spaces().map(|(path, space)| (Labels::of("dir", path.display()), space)).collect();
    let known = || spaces.iter().filter_map(|(dir, space)| Some((dir, (*space.as_ref().ok()?)?)));
    page.gauges("klamm_log_dir_free_bytes", "Room left on a log directory's file system.")
        .samples(known().map(|(dir, space)| (dir, space.free_bytes)));
    page.gauges("klamm_log_dir_capacity_bytes", "The size of that file system.")
        .samples(known().map(|(dir, space)| (dir, space.total_bytes)));
    page.gauge(
        "klamm_disk_full",
        "1 while a full disk refuses records.",
        u8::from(volume.is_full()),
    );
    page.gauge(
        "kafka_log_logmanager_offlinelogdirectorycount",
        "Log directories that have failed.",
        spaces.iter().filter(|(_, space)| space.is_err()).count(),
    );
    if let Ok(io) = procfs::process::Process::myself().and_then(|it| it.io()) {
        for (verb, bytes) in [("read", io.read_bytes), ("write", io.write_bytes)] {
            let name = format!("kafka_server_kafkaserver_linux_disk_{verb}_bytes");
            page.gauge(
                &name,
                &format!("Bytes that this process has made the disks {verb}."),
                bytes,
            );
        }
    }
}

fn replicas(page: &mut Page, hosted: &Hosted) {
    let mut gauge = |name, help, value: usize| {
        page.gauge(&format!("kafka_server_replicamanager_{name}"), help, value);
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
        led(|_, p| is_under_replicated(p)),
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

fn groups(page: &mut Page, groups: &Groups) {
    let mut gauge = |name: &str, help: &str, value: usize| {
        page.gauge(&format!("kafka_coordinator_group_groupmetadatamanager_{name}"), help, value);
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
    gauge("numgroups", "Groups coordinated here.", loaded().flat_map(|(groups, _)| groups).sum());
    gauge("numoffsets", "Offsets of those groups.", loaded().map(|(_, offsets)| offsets).sum());
    page.gauge(
        "klamm_group_coordinator_loading_partitions",
        "Partitions of __consumer_offsets led here whose groups are not served yet.",
        partitions.len() - loaded().count(),
    );
}

fn transactions(page: &mut Page, transactions: &Transactions) {
    let partitions =
        transactions.coordinators.read_all(|it| State::ALL.map(|state| it.count(state)));
    let loaded = || partitions.iter().flatten();
    let mut ids = page.gauges("klamm_transactional_ids", "Transactional ids coordinated here.");
    for (index, state) in State::ALL.into_iter().enumerate() {
        let count: usize = loaded().map(|counts| counts[index]).sum();
        ids.sample(&Labels::of("state", state.name()), count);
    }
    page.gauge(
        "klamm_transaction_coordinator_loading_partitions",
        "Partitions of __transaction_state led here whose ids are not served yet.",
        partitions.len() - loaded().count(),
    );
}

/// Asks the partitions, which also know of a transaction that no coordinator does.
fn oldest_transaction(page: &mut Page, hosted: &Hosted) {
    let now_ms = clock::wall_ms();
    let started_ms = hosted.partitions().filter_map(|it| it.oldest_open_transaction_ms(now_ms));
    let age_ms = started_ms.min().map_or(0, |since| now_ms.saturating_sub(since).max(0));
    page.gauge(
        "klamm_oldest_open_transaction_age_seconds",
        "How long the oldest open transaction has held back read_committed consumers here.",
        age_ms as f64 / 1000.0,
    );
}

/// Other brokers report zeroes, so that a sum over the cluster counts everything once.
fn controller(page: &mut Page, controlled: Option<&Image>) {
    let mut gauge = |name, help, value: fn(&Image) -> usize| {
        let name = format!("kafka_controller_kafkacontroller_{name}");
        page.gauge(&name, help, controlled.map_or(0, value));
    };
    gauge("activecontrollercount", "1 on the active controller.", |_| 1);
    gauge("activebrokercount", "Brokers that are not fenced.", active_brokers);
    gauge("fencedbrokercount", "Brokers that are stopped, starting or silent.", |image| {
        image.brokers().filter(|broker| broker.is_fenced()).count()
    });
    gauge("globaltopiccount", "Topics in the cluster.", |image| image.topics().count());
    gauge("globalpartitioncount", "Partitions in the cluster.", |image| image.partitions().count());
    gauge("offlinepartitionscount", "Partitions without a leader.", |image| {
        image.partitions().filter(|(_, partition)| partition.leader.is_none()).count()
    });
    let mut brokers =
        page.gauges("kafka_brokers", "Brokers that serve, from the controller alone.");
    if let Some(image) = controlled {
        brokers.sample(&Labels::default(), active_brokers(image));
    }
}

fn active_brokers(image: &Image) -> usize {
    image.brokers().filter(|broker| !broker.is_fenced()).count()
}
