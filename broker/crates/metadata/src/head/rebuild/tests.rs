//! Brokers 1 to 3 rebuild a store from copies of different ages.

use klamm_security::scram::{Credential, Hash};
use klamm_wire::{BrokerEpoch, LeaderEpoch, PartitionEpoch, TopicId};
use uuid::Uuid;

use super::*;
use crate::head::tests::{first_head, holder, registration};
use crate::{Configs, Move, Partition, Record};

type Kept = (Head, Image);

fn ids(numbers: &[i32]) -> Vec<BrokerId> {
    numbers.iter().copied().map(BrokerId).collect()
}

fn commit((head, image): &Kept, records: &[Record]) -> Kept {
    let next = [image.snapshot(), records.to_vec()].concat();
    (head.propose(image, records, Role::Held).unwrap().head, next.into())
}

fn registered() -> Kept {
    commit(&(first_head(), Image::default()), &[1, 2, 3].map(registration))
}

fn with_topic(kept: &Kept, number: u128, isr: &[i32]) -> Kept {
    let (id, name) = (TopicId(Uuid::from_u128(number)), format!("t{number}"));
    let partition = Partition {
        replicas: ids(&[1, 2, 3]),
        isr: ids(isr),
        leader: Some(BrokerId(isr[0])),
        leader_epoch: LeaderEpoch(4),
        partition_epoch: PartitionEpoch(9),
        ..Partition::default()
    };
    let topic = Record::Topic { id, name, configs: Configs::new(), min_insync_replicas: 2 };
    commit(kept, &[topic, Record::Partitions { topic: id, partitions: vec![(0, partition)] }])
}

#[derive(Default)]
struct Store {
    head: Option<Head>,
    chunks: BTreeMap<ChunkName, Chunk>,
    steps: u64,
}

impl Store {
    /// Has one broker do all that it can. Returns whom it then waits for.
    fn visit(&mut self, id: i32, kept: Option<&Kept>, without: &[i32]) -> Option<Vec<BrokerId>> {
        loop {
            self.steps += 1;
            let rebuild = Rebuild {
                cluster_id: first_head().cluster_id,
                me: &holder(id),
                kept: kept.map(|(head, image)| (head, image)),
                without: &ids(without),
                nonce: self.steps,
            };
            let proposal = match rebuild.step(self.head.as_ref()).unwrap() {
                Step::Offer(proposal) => *proposal,
                Step::Wait(awaited) => return Some(awaited),
                Step::Finish(_) => {
                    rebuild.finish(self.head.as_ref().unwrap(), &self.chunks).unwrap()
                }
            };
            self.chunks.extend(proposal.chunks);
            let json = serde_json::to_value(proposal.head).unwrap();
            if self.head.insert(Head::from_json(json).unwrap()).role == Role::Vacated {
                return None;
            }
        }
    }

    fn last_known(&self, topic: &str) -> Vec<BrokerId> {
        let image = self.head.as_ref().unwrap().view(None, &self.chunks).unwrap().image;
        assert!(image.brokers().all(|it| it.is_fenced() && it.epoch > BrokerEpoch(JUMP.into())));
        let partition = &image.topic_named(topic).unwrap().partitions[0];
        assert_eq!((partition.leader, partition.leader_epoch), (None, LeaderEpoch(100_004)));
        partition.last_known.clone()
    }
}

#[test]
fn a_rebuild_waits_for_every_broker_and_takes_the_newest_copy() {
    let old = with_topic(&registered(), 1, &[1, 2, 3]);
    let new = with_topic(&old, 1, &[2, 3]);
    let mut store = Store::default();
    assert_eq!(store.visit(3, None, &[]), Some(ids(&[])));
    assert_eq!(store.visit(1, Some(&old), &[]), Some(ids(&[2])));
    assert!(!store.head.as_ref().unwrap().continues(&old.0, false));
    assert_eq!(store.visit(2, Some(&new), &[]), None);
    assert_eq!(store.last_known("t1"), ids(&[2, 3]));

    let head = store.head.unwrap();
    assert!(head.continues(&old.0, true) && head.continues(&new.0, true));
    let stored: Vec<_> = store.chunks.into_keys().collect();
    assert_eq!(new.0.garbage(stored.clone()), []);
    assert_eq!(head.garbage(stored).len(), 2, "the two offers");
}

#[test]
fn copies_that_forked_after_a_rollback_are_merged() {
    let base = with_topic(&registered(), 1, &[1, 2]);
    let lost = with_topic(&with_topic(&base, 2, &[2]), 1, &[2, 3]);
    let fork = with_topic(&(base.0.taken_over_by(holder(1)), base.1), 3, &[1]);
    let mut store = Store { head: Some(fork.0.clone()), ..Store::default() };
    for (id, kept) in [(2, &lost), (1, &fork), (3, &lost)] {
        store.visit(id, Some(kept), &[]);
    }
    let last_known = ["t1", "t2", "t3"].map(|topic| store.last_known(topic));
    assert_eq!(last_known, [ids(&[1, 2, 3]), ids(&[2]), ids(&[1])]);
}

#[test]
fn a_rebuild_resumes_moves_and_deletes_no_log_that_a_fork_trusts() {
    let base = with_topic(&registered(), 1, &[1, 2]).1;
    let (id, start) = base.partitions().next().unwrap();
    let with = |partition| {
        let mut image = base.clone();
        image.apply(&Record::Partitions { topic: id.topic, partitions: vec![(0, partition)] });
        image
    };
    let rebuilt =
        |copies: &[Image]| merge::rebuilt(copies, |_| true).partition(id).cloned().unwrap();
    let moving = |from, to| Some(Box::new(Move { from: ids(from), to: ids(to) }));

    let midway = with(Partition { moving: moving(&[2, 3], &[1, 2]), ..start.clone() });
    assert_eq!(rebuilt(&[midway]).moving, moving(&[2, 3], &[1, 2]));

    let removed = vec![(BrokerId(1), LeaderEpoch(4)), (BrokerId(3), LeaderEpoch(4))];
    let (replicas, isr, leader) = (ids(&[2]), ids(&[2]), Some(BrokerId(2)));
    let moved =
        with(Partition { replicas, isr, leader, removed: removed.clone(), ..start.clone() });
    assert_eq!(rebuilt(std::slice::from_ref(&moved)).removed, removed);
    let merged = rebuilt(&[moved, base.clone()]);
    assert_eq!((merged.last_known, merged.moving), (ids(&[2, 1]), moving(&[2, 1], &[2])));
    assert_eq!(merged.removed, removed[1..]);
}

#[test]
fn no_election_waits_for_a_broker_that_was_declared_gone() {
    let kept = with_topic(&with_topic(&registered(), 1, &[1, 3]), 2, &[3]);
    let mut store = Store::default();
    assert_eq!(store.visit(1, Some(&kept), &[3]), Some(ids(&[2])));
    assert_eq!(store.visit(2, Some(&kept), &[3]), None);
    assert_eq!([store.last_known("t1"), store.last_known("t2")], [ids(&[1]), ids(&[1, 2])]);
}

#[test]
fn an_offer_whose_chunks_were_deleted_is_asked_for_again() {
    let old = registered();
    let new = with_topic(&old, 1, &[1]);
    let mut store = Store::default();
    store.visit(1, Some(&new), &[]);
    store.chunks.clear();
    store.visit(2, Some(&old), &[]);
    assert_eq!(store.visit(3, Some(&old), &[]), Some(ids(&[1])));
    assert_eq!(store.visit(1, Some(&new), &[]), None);
    assert_eq!(store.last_known("t1"), ids(&[1]));
}

#[test]
fn an_older_copy_brings_back_nothing_that_was_revoked() {
    let credentials = [(Hash::Sha256, Credential::new(Hash::Sha256, &"pencil".into()))].into();
    let (_, old) =
        commit(&registered(), &[Record::Credentials { user: "ann".into(), credentials }]);
    let (_, latest) = registered();
    assert!(merge::rebuilt(&[latest.clone(), old.clone()], |_| true).credentials().is_empty());
    assert!(merge::rebuilt(&[old, latest], |_| true).credentials().contains_key("ann"));
}

#[test]
fn an_older_copy_brings_back_no_setting_that_was_removed() {
    let set = |name: &str| Configs::from([(name.to_owned(), "1000".to_owned())]);
    let records = [
        Record::ClusterConfigs(set("log.retention.ms")),
        Record::BrokerConfigs { id: BrokerId(1), configs: set("max.connections") },
        Record::GroupConfigs { group: "g".into(), configs: set("consumer.heartbeat.interval.ms") },
    ];
    let ((_, with), (_, without)) = (commit(&registered(), &records), registered());
    let counts = |copies: &[Image]| {
        let image = merge::rebuilt(copies, |_| true);
        [image.cluster_configs(), image.broker_configs(BrokerId(1)), image.group_configs("g")]
            .map(Configs::len)
    };
    assert_eq!(counts(&[without.clone(), with.clone()]), [0, 0, 0]);
    assert_eq!(counts(&[with, without]), [1, 1, 1]);
}
