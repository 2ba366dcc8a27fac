//! Registrations, sessions and ISR changes: the requests that brokers make, and their refusals.

use std::time::Duration;

use klamm_metadata::{Command, Heartbeat, IsrChange, NewTopic, Record, Registration, Reply};
use klamm_wire::{BrokerEpoch, BrokerId, ErrorCode, LeaderEpoch, PartitionEpoch, TopicId};

use crate::cluster::{CONTROLLER, Cluster, codes, ids};

const ONE: BrokerId = BrokerId(1);
const TWO: BrokerId = BrokerId(2);
const THREE: BrokerId = BrokerId(3);

/// Four brokers, and a topic `t` on the first three.
fn cluster() -> Cluster {
    let mut cluster = Cluster::new(4, "");
    let assignments = vec![ids(&[1, 2, 3])];
    cluster.create(NewTopic { name: "t".into(), assignments, ..NewTopic::default() });
    cluster
}

#[test]
fn a_bad_isr_change_gets_kafkas_error_code() {
    type Spoil = fn(&mut IsrChange);
    let cases: [(Spoil, ErrorCode); 12] = [
        (|_| {}, ErrorCode::NONE),
        (|it| it.isr[1].1 = BrokerEpoch::NONE, ErrorCode::NONE),
        (|it| it.partition.topic = TopicId::NONE, ErrorCode::UNKNOWN_TOPIC_ID),
        (|it| it.partition.index = -1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (|it| it.leader_epoch = LeaderEpoch(1), ErrorCode::NOT_CONTROLLER),
        (|it| it.partition_epoch = PartitionEpoch(1), ErrorCode::NOT_CONTROLLER),
        (|it| it.leader_epoch = LeaderEpoch::NONE, ErrorCode::FENCED_LEADER_EPOCH),
        (|it| it.partition_epoch = PartitionEpoch::NONE, ErrorCode::INVALID_UPDATE_VERSION),
        (|it| it.isr.push(it.isr[1]), ErrorCode::INVALID_REQUEST),
        (|it| it.isr.push((BrokerId(4), BrokerEpoch(4))), ErrorCode::INVALID_REQUEST),
        (|it| it.isr.retain(|member| member.0 != ONE), ErrorCode::INVALID_REQUEST),
        (|it| it.isr[1].1 = BrokerEpoch(7), ErrorCode::INELIGIBLE_REPLICA),
    ];
    for (case, (spoil, code)) in cases.into_iter().enumerate() {
        let mut cluster = cluster();
        let mut change = cluster.proposal(cluster.partition("t", 0).0, &[ONE, TWO]);
        spoil(&mut change);
        assert_eq!(codes(cluster.propose(ONE, change)), [code], "case {case}");
        let members = if code.is_ok() { 2 } else { 3 };
        assert_eq!(cluster.partition("t", 0).1.isr.len(), members, "case {case}");
    }
}

#[test]
fn only_the_current_leader_process_changes_the_isr() {
    let mut cluster = cluster();
    let change = cluster.proposal(cluster.partition("t", 0).0, &[ONE, TWO]);
    assert_eq!(codes(cluster.propose(TWO, change.clone())), [ErrorCode::INVALID_REQUEST]);
    let stale = Command::AlterIsr { leader: ONE, epoch: BrokerEpoch(0), changes: vec![change] };
    assert_eq!(codes(cluster.send(stale)), [ErrorCode::STALE_BROKER_EPOCH]);
}

#[test]
fn a_replica_that_restarted_since_it_caught_up_cannot_join() {
    let mut cluster = cluster();
    cluster.kill(THREE);
    let (id, _) = cluster.partition("t", 0);
    let before_restart = cluster.proposal(id, &[ONE, TWO, THREE]);
    cluster.start(THREE);
    assert_eq!(codes(cluster.propose(ONE, before_restart)), [ErrorCode::INELIGIBLE_REPLICA]);

    let mut without_epoch = cluster.proposal(id, &[ONE, TWO, THREE]);
    without_epoch.isr[2].1 = BrokerEpoch::NONE;
    assert_eq!(codes(cluster.propose(ONE, without_epoch)), [ErrorCode::INELIGIBLE_REPLICA]);
    assert!(!cluster.image.is_in_sync(THREE));
    cluster.catch_up();
    assert!(cluster.image.is_in_sync(THREE));
}

#[test]
fn a_delayed_copy_of_a_refused_change_is_refused_too() {
    let mut cluster = cluster();
    cluster.kill(THREE);
    let change = cluster.proposal(cluster.partition("t", 0).0, &[ONE, TWO, THREE]);
    assert_eq!(codes(cluster.propose(ONE, change.clone())), [ErrorCode::INELIGIBLE_REPLICA]);
    cluster.heartbeat(THREE);
    assert!(cluster.image.is_active(THREE));
    assert_eq!(codes(cluster.propose(ONE, change)), [ErrorCode::INVALID_UPDATE_VERSION]);
}

#[test]
fn a_repeated_registration_and_an_idle_cluster_write_nothing() {
    let mut cluster = cluster();
    let again = Command::Register(cluster.registration(TWO));
    let reply = cluster.controller.handle(again, cluster.now);
    assert_eq!(reply, (vec![], Reply::Registered(BrokerEpoch(2))));

    let before = cluster.image.clone();
    cluster.take_over(None, "");
    cluster.wait(400);
    assert_eq!(cluster.image, before);
}

#[test]
fn a_registration_needs_an_id_an_address_and_an_epoch_below_two_to_the_31() {
    let mut cluster = cluster();
    let good = cluster.registration(BrokerId(5));
    for bad in [
        Registration { id: BrokerId::NONE, ..good.clone() },
        Registration { endpoints: vec![], ..good },
    ] {
        assert_eq!(codes(cluster.send(Command::Register(bad))), [ErrorCode::INVALID_REGISTRATION]);
    }
    cluster.image.apply(&Record::LastBrokerEpoch(BrokerEpoch((1 << 31) - 2)));
    cluster.take_over(None, "");
    assert_eq!(cluster.register(ONE), Reply::Registered(BrokerEpoch((1 << 31) - 1)));
    assert_eq!(codes(cluster.register(ONE)), [ErrorCode::INVALID_REGISTRATION]);
}

#[test]
fn only_a_caught_up_heartbeat_of_a_staying_broker_unfences() {
    let mut cluster = cluster();
    let fenced = Reply::Heartbeat { fenced: true, may_stop: false };
    cluster.register(ONE);
    let behind = Heartbeat { id: ONE, epoch: cluster.node(ONE).epoch, ..Heartbeat::default() };
    assert_eq!(cluster.send(Command::Heartbeat(behind)), fenced);
    assert_eq!(cluster.sigterm(ONE), Reply::Heartbeat { fenced: true, may_stop: true });

    cluster.exit(TWO);
    assert_eq!(cluster.heartbeat(TWO), fenced, "a heartbeat was overtaken by the Leave");
}

#[test]
fn news_of_an_earlier_process_does_not_touch_its_successor() {
    let mut cluster = cluster();
    let epoch = cluster.node(ONE).epoch;
    cluster.start(ONE);
    assert_eq!(cluster.controller.broker_died(ONE, epoch), []);
    let heartbeat = Command::Heartbeat(Heartbeat { id: ONE, epoch, ..Heartbeat::default() });
    for stale in [heartbeat, Command::Leave { id: ONE, epoch }] {
        assert_eq!(codes(cluster.send(stale)), [ErrorCode::STALE_BROKER_EPOCH]);
    }
    assert!(cluster.image.is_active(ONE));
}

#[test]
fn a_takeover_gives_fresh_sessions_to_all_but_the_predecessor() {
    let mut cluster = cluster();
    cluster.node(ONE).running = false;
    cluster.node(TWO).running = false;
    cluster.wait(3);
    cluster.take_over(Some((ONE, Duration::from_secs(1))), "");
    cluster.wait(3);
    assert_eq!([ONE, TWO].map(|id| cluster.image.is_active(id)), [false, true]);
    cluster.wait(1);
    assert!(!cluster.image.is_active(TWO));
}

#[test]
fn sessions_can_be_renewed_and_the_controllers_own_never_expires() {
    let mut cluster = cluster();
    cluster.start(CONTROLLER);
    cluster.now += Duration::from_secs(60);
    cluster.controller.renew_sessions(cluster.now);
    assert_eq!(cluster.controller.tick(cluster.now), []);

    cluster.now += Duration::from_secs(60);
    cluster.tick();
    let active = cluster.image.brokers().filter(|broker| broker.is_active());
    assert_eq!(active.map(|broker| broker.id).collect::<Vec<_>>(), [CONTROLLER]);
}
