//! Random histories, with a model of each replica's log to show that no election loses a record.

use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::{
    BrokerState, Command, ConfigResource, Image, NewTopic, Partition, Reply, TopicRef,
};
use klamm_wire::{BrokerId, EpochEnd, LeaderEpoch, Offset, PartitionId};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use crate::cluster::{Cluster, ids};

const BROKERS: i32 = 3;

/// The one broker that loses data. With a minimum ISR of 2, committed records survive that.
const LOSSY: BrokerId = BrokerId(2);

#[derive(Clone, Debug)]
enum Step {
    Start(BrokerId),
    Register(BrokerId),
    Sigterm(BrokerId),
    Exit {
        id: BrokerId,
        heard: bool,
    },
    Crash {
        id: BrokerId,
        noticed: bool,
    },
    /// The broker lives on, but its session runs out.
    CutOff(BrokerId),
    Wipe,
    Produce,
    /// The follower copies its leaders' logs and joins their ISRs.
    Fetch(BrokerId),
    /// Leaders drop the follower from their ISRs.
    Lag(BrokerId),
    Wait(u64),
    TakeOver,
    MinIsr(usize),
    Recreate,
    /// Reassigns a partition of `orders`, or cancels its move.
    Move(i32, Option<Vec<BrokerId>>),
}

fn step() -> impl Strategy<Value = Step> {
    let id = || (1..=BROKERS).prop_map(BrokerId);
    // One replica alone would promise nothing.
    let target = (any_order(), 2..4_usize).prop_map(|(order, count)| order[..count].to_vec());
    prop_oneof![
        6 => (0..4, option::weighted(0.8, target)).prop_map(|(index, to)| Step::Move(index, to)),
        8 => id().prop_map(Step::Start),
        1 => id().prop_map(Step::Register),
        1 => id().prop_map(Step::Sigterm),
        2 => (id(), any::<bool>()).prop_map(|(id, heard)| Step::Exit { id, heard }),
        5 => (id(), any::<bool>()).prop_map(|(id, noticed)| Step::Crash { id, noticed }),
        1 => id().prop_map(Step::CutOff),
        1 => Just(Step::Wipe),
        6 => Just(Step::Produce),
        8 => id().prop_map(Step::Fetch),
        2 => id().prop_map(Step::Lag),
        3 => (1..6_u64).prop_map(Step::Wait),
        1 => Just(Step::TakeOver),
        1 => (2..4_usize).prop_map(Step::MinIsr),
        1 => Just(Step::Recreate),
    ]
}

/// A log, as the leader epoch of each record. Epoch and offset identify a record.
type Log = Vec<LeaderEpoch>;

struct World {
    cluster: Cluster,
    logs: BTreeMap<(BrokerId, PartitionId), Log>,
    committed: BTreeMap<PartitionId, Log>,
}

impl World {
    fn new(min_isr: usize) -> Self {
        let settings = format!(
            "min.insync.replicas={min_isr} leader.imbalance.check.interval.seconds=7 \
             offsets.topic.replication.factor= offsets.topic.num.partitions=3"
        );
        let mut cluster = Cluster::new(BROKERS, &settings);
        let assignments = vec![ids(&[1, 2, 3]), ids(&[2, 3, 1]), ids(&[3, 1, 2]), ids(&[2, 1])];
        cluster.create(NewTopic { name: "orders".into(), assignments, ..NewTopic::default() });
        Self { cluster, logs: BTreeMap::new(), committed: BTreeMap::new() }
    }

    fn is_running(&mut self, id: BrokerId) -> bool {
        self.cluster.node(id).running
    }

    fn log(&mut self, broker: BrokerId, partition: PartitionId) -> &mut Log {
        self.logs.entry((broker, partition)).or_default()
    }

    /// The partitions whose leaders are running.
    fn served(&mut self) -> Vec<(PartitionId, Partition, BrokerId)> {
        let image = self.cluster.image.clone();
        let led = image.partitions().filter_map(|(id, it)| Some((id, it.clone(), it.leader?)));
        led.filter(|&(_, _, leader)| self.is_running(leader)).collect()
    }

    fn take(&mut self, step: &Step) {
        match *step {
            Step::Start(id) if !self.is_running(id) => drop(self.cluster.start(id)),
            Step::Register(id) if !self.is_running(id) => drop(self.cluster.register(id)),
            Step::Sigterm(id) if self.is_running(id) => drop(self.cluster.sigterm(id)),
            Step::Exit { id, heard: true } if self.is_running(id) => drop(self.cluster.exit(id)),
            Step::Exit { id, .. } if self.is_running(id) => self.cluster.exit_unheard(id),
            Step::Crash { id, noticed } if self.is_running(id) => {
                self.cluster.node(id).running = false;
                if noticed {
                    self.cluster.kill(id);
                }
                if id == LOSSY {
                    self.shorten_lossy_logs(|len| len / 2);
                }
            }
            Step::CutOff(id) if self.is_running(id) => {
                self.cluster.node(id).running = false;
                self.cluster.wait(4);
                self.cluster.node(id).running = true;
            }
            Step::Wipe => {
                self.cluster.wipe(LOSSY);
                self.shorten_lossy_logs(|_| 0);
            }
            Step::Produce => {
                for (id, partition, leader) in self.served() {
                    self.log(leader, id).push(partition.leader_epoch);
                }
            }
            Step::Fetch(follower) if self.is_running(follower) => self.fetch(follower),
            Step::Lag(follower) => {
                for (id, mut partition, leader) in self.served() {
                    partition.isr.retain(|&member| member != follower || member == leader);
                    self.cluster.alter_isr(id, &partition.isr);
                }
            }
            Step::Wait(seconds) => self.cluster.wait(seconds),
            Step::TakeOver => self.cluster.take_over(None, ""),
            Step::MinIsr(min) => {
                self.cluster.set(ConfigResource::Cluster, &format!("min.insync.replicas={min}"));
            }
            Step::Recreate => {
                let topics = vec![TopicRef::Name("scratch".into())];
                self.cluster.send(Command::DeleteTopics { topics });
                let (name, replication_factor) = ("scratch".into(), Some(3));
                self.cluster.create(NewTopic { name, replication_factor, ..NewTopic::default() });
            }
            Step::Move(index, ref to) => drop(self.cluster.reassign("orders", index, to.clone())),
            _ => {}
        }
        self.delete_removed_logs();
        for (&(broker, partition), log) in &self.logs {
            let epoch = log.last().copied().unwrap_or_default();
            let end = EpochEnd { epoch, offset: Offset(log.len() as i64) };
            self.cluster.node(broker).log_ends.insert(partition, end);
        }
    }

    /// A broker that is down keeps its log, and may get the partition back with it.
    fn delete_removed_logs(&mut self) {
        for (&(broker, id), log) in &mut self.logs {
            let is_assigned =
                self.cluster.image.partition(id).is_some_and(|it| it.replicas.contains(&broker));
            if !is_assigned && self.cluster.node(broker).running {
                log.clear();
            }
        }
    }

    fn shorten_lossy_logs(&mut self, keep: fn(usize) -> usize) {
        for (_, log) in self.logs.iter_mut().filter(|((broker, _), _)| *broker == LOSSY) {
            log.truncate(keep(log.len()));
        }
    }

    fn fetch(&mut self, follower: BrokerId) {
        for (id, mut partition, leader) in self.served() {
            if partition.replicas.contains(&follower) {
                *self.log(follower, id) = self.log(leader, id).clone();
                if !partition.isr.contains(&follower) {
                    partition.isr.push(follower);
                    self.cluster.alter_isr(id, &partition.isr);
                }
            }
        }
    }

    /// Checks that each leader has all that was committed, then commits what its ISR has.
    fn check_and_commit(&mut self) {
        for (id, partition, leader) in self.served() {
            let mut log = self.log(leader, id).clone();
            let committed = self.committed.entry(id).or_default().clone();
            assert!(log.starts_with(&committed), "{partition:?} lost {committed:?}: {log:?}");
            for &member in &partition.isr {
                let shared = log.iter().zip(&*self.log(member, id)).take_while(|(a, b)| a == b);
                log.truncate(shared.count());
            }
            // An offsets partition that is still on one broker has no such promise.
            let min_isr = self.cluster.image.topic(id.topic).unwrap().min_isr(&partition);
            if partition.isr.len() >= min_isr.max(2) && log.len() > committed.len() {
                self.committed.insert(id, log);
            }
        }
    }
}

fn check_invariants(before: &Image, after: &Image) {
    for (id, partition) in after.partitions() {
        let Partition { replicas, isr, leader, eligible, last_known, adding, .. } = partition;
        let trusted: BTreeSet<_> = isr.iter().chain(eligible).chain(last_known).collect();
        let set_sizes = isr.len() + eligible.len() + last_known.len();
        assert!(trusted.len() == set_sizes && set_sizes > 0, "{partition:?}");
        assert!(trusted.into_iter().chain(adding).all(|id| replicas.contains(id)), "{partition:?}");
        assert!(leader.map_or(isr.is_empty(), |leader| isr.contains(&leader)), "{partition:?}");
        for &member in isr {
            match after.broker(member).unwrap().state {
                BrokerState::Active => assert!(!adding.contains(&member), "{partition:?}"),
                BrokerState::ShuttingDown => assert_eq!(*isr, [member]),
                state => panic!("{member} is {state:?}: {partition:?}"),
            }
        }
        assert!(replicas.starts_with(partition.target()), "{partition:?}");
        let mut origin = partition.moving.iter().flat_map(|it| &it.from);
        assert!(origin.all(|id| replicas.contains(id)), "{partition:?}");
        assert!(partition.removed.iter().all(|(id, _)| !replicas.contains(id)), "{partition:?}");
        let is_whole = isr.len() >= after.topic(id.topic).unwrap().min_isr(partition);
        if is_whole {
            assert_eq!(set_sizes, isr.len(), "{partition:?}");
        }
        let missed = leader.is_none() && eligible.iter().any(|&id| after.is_active(id));
        assert!(!missed, "{partition:?} could have a leader");

        let Some(old) = before.partition(id).filter(|old| *old != partition) else { continue };
        assert!(partition.partition_epoch > old.partition_epoch, "{old:?} -> {partition:?}");
        let process = |image: &Image, id: Option<_>| Some(image.broker(id?)?.epoch);
        let new_leader = process(before, old.leader) != process(after, *leader);
        for former in old.replicas.iter().filter(|id| !replicas.contains(id)) {
            let was_trusted =
                [&old.isr, &old.eligible, &old.last_known].map(|it| it.contains(former));
            assert!(is_whole || was_trusted == [false; 3], "{old:?} -> {partition:?}");
            let removal = (*former, partition.leader_epoch);
            assert!(partition.removed.contains(&removal), "{old:?} -> {partition:?}");
            assert!(partition.leader_epoch > old.leader_epoch, "{old:?} -> {partition:?}");
        }
        let least = old.leader_epoch.0 + i32::from(new_leader);
        assert!(partition.leader_epoch.0 >= least, "{old:?} -> {partition:?}");
    }
    assert_eq!(Image::from(after.snapshot()), *after);
}

/// Starts the brokers that are down, in this order, and gives them time to compare logs.
fn restart(cluster: &mut Cluster, order: &[BrokerId]) {
    for &id in order {
        if !cluster.node(id).running || cluster.node(id).stopping {
            while let Reply::Refused(_) = cluster.start(id) {
                assert!(cluster.now.as_secs() < 10_000, "broker {id} is refused for good");
                cluster.wait(1);
            }
        }
    }
    cluster.wait(2);
}

fn check_whole(cluster: &Cluster) {
    for (_, partition) in cluster.image.partitions() {
        assert_eq!(partition.isr.len(), partition.replicas.len(), "{partition:?}");
        assert!(partition.moving.is_none() && partition.removed.is_empty(), "{partition:?}");
    }
    assert_eq!(cluster.image.deletions().count(), 0);
}

fn any_order() -> impl Strategy<Value = Vec<BrokerId>> {
    Just(ids(&[1, 2, 3])).prop_shuffle()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_history_keeps_the_invariants_and_every_committed_record(
        steps in vec(step(), 1..80),
        order in any_order(),
    ) {
        let mut world = World::new(2);
        for step in &steps {
            let before = world.cluster.image.clone();
            world.take(step);
            check_invariants(&before, &world.cluster.image);
            world.check_and_commit();
        }
        restart(&mut world.cluster, &order);
        for id in order {
            world.check_and_commit();
            world.fetch(id);
        }
        world.cluster.wait(1);
        world.check_and_commit();
        check_whole(&world.cluster);
    }

    #[test]
    fn a_cluster_stopped_all_at_once_comes_back_whole(
        min_isr in 1..4_usize,
        stop_order in any_order(),
        heard_sigterms in 0..4_usize,
        endings in vec(0..4, 3),
        start_order in any_order(),
    ) {
        let mut cluster = World::new(min_isr).cluster;
        cluster.catch_up();
        for &id in &stop_order[..heard_sigterms] {
            prop_assert_eq!(cluster.sigterm(id), Reply::Heartbeat { fenced: false, may_stop: true });
        }
        for (&id, ending) in stop_order.iter().zip(endings) {
            match ending {
                0 => drop(cluster.exit(id)),
                1 => cluster.exit_unheard(id),
                2 => cluster.kill(id),
                _ => cluster.node(id).running = false,
            }
        }
        cluster.take_over(None, "");
        restart(&mut cluster, &start_order);
        cluster.catch_up();
        check_whole(&cluster);
    }
}
