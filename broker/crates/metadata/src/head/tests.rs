//! Heads and chunks against an image that is simply kept in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::{BrokerEpoch, BrokerId, ClusterId, TopicId, VolumeId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use uuid::Uuid;

use super::*;
use crate::{Broker, BrokerState, Configs, Image, Record};

pub(super) fn holder(id: i32) -> Holder {
    let volume = VolumeId(Uuid::from_u128(id as u128));
    Holder { id: BrokerId(id), address: format!("broker-{id}:9091"), volume, incarnation: 7 }
}

pub(super) fn registration(id: i32) -> Record {
    let Holder { id, volume, incarnation, .. } = holder(id);
    Record::Broker(Broker {
        id,
        epoch: BrokerEpoch(id.0.into()),
        incarnation,
        volume,
        rack: None,
        endpoints: Vec::new(),
        inter_broker_listener: String::new(),
        state: BrokerState::Active,
    })
}

pub(super) fn first_head() -> Head {
    Head::first(ClusterId(Uuid::from_u128(1)), holder(1))
}

fn topic_id(topic: u8) -> TopicId {
    TopicId(Uuid::from_u128(u128::from(topic) + 1))
}

/// A record of about `bytes` that hardly compresses.
fn topic_record(topic: u8, bytes: usize, seed: u64) -> Record {
    let mut rng = fastrand::Rng::with_seed(seed);
    let value = (0..bytes).map(|_| rng.alphanumeric()).collect();
    let configs = Configs::from([("filler".to_owned(), value)]);
    Record::Topic {
        id: topic_id(topic),
        name: format!("t{topic}"),
        configs,
        min_insync_replicas: 1,
    }
}

/// A store, and the image that its head ought to describe.
struct Model {
    head: Head,
    chunks: BTreeMap<ChunkName, Chunk>,
    image: Image,
}

impl Model {
    fn new() -> Model {
        Model { head: first_head(), chunks: BTreeMap::new(), image: Image::default() }
    }

    fn write_chunks(&mut self, records: &[Record]) -> Head {
        let Proposal { chunks, head } =
            self.head.propose(&self.image, records, Role::Held).unwrap();
        for (name, chunk) in chunks {
            assert!(serde_json::to_vec(&chunk).unwrap().len() < 600 * 1024);
            assert_eq!(name.to_string().parse(), Ok(name));
            assert!(self.chunks.insert(name, chunk).is_none(), "{name} was reused");
        }
        head
    }

    fn commit(&mut self, records: &[Record]) {
        let stored = serde_json::to_value(self.write_chunks(records)).unwrap();
        assert!(stored.to_string().len() < 100 * 1024);
        self.head = Head::from_json(stored).unwrap();
        records.iter().for_each(|record| self.image.apply(record));
    }

    fn collect_garbage_under(&mut self, head: &Head) {
        for name in head.garbage(self.chunks.keys().copied().collect()) {
            self.chunks.remove(&name);
        }
    }

    /// With no chunks but those asked for.
    fn read(&self, previous: Option<&View>) -> Result<View, HeadError> {
        let names = self.head.chunks_to_read(previous).into_iter();
        let chunks = names.filter_map(|name| Some((name, self.chunks.get(&name)?.clone())));
        self.head.view(previous, &chunks.collect())
    }
}

#[derive(Clone, Debug)]
enum Step {
    Commit {
        topic: u8,
        bytes: usize,
    },
    /// A controller writes the chunks of a commit, and is replaced before the swap.
    Interrupted {
        bytes: usize,
    },
    /// A controller collects under a head that may be long out of date.
    Collect(prop::sample::Index),
    Read,
}

fn step() -> impl Strategy<Value = Step> {
    let bytes = || prop_oneof![0..200usize, 5_000..20_000usize];
    prop_oneof![
        6 => (0..4u8, bytes()).prop_map(|(topic, bytes)| Step::Commit { topic, bytes }),
        1 => bytes().prop_map(|bytes| Step::Interrupted { bytes }),
        2 => any::<prop::sample::Index>().prop_map(Step::Collect),
        1 => Just(Step::Read),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_reader_gets_the_committed_image(steps in prop::collection::vec(step(), 1..60)) {
        let mut model = Model::new();
        let mut history = vec![model.head.clone()];
        let mut occasional = model.read(None).unwrap();
        for (seed, step) in (0..).zip(steps) {
            match step {
                Step::Commit { topic, bytes } => model.commit(&[topic_record(topic, bytes, seed)]),
                Step::Interrupted { bytes } => {
                    model.write_chunks(&[topic_record(0, bytes, seed)]);
                    model.head = model.head.taken_over_by(holder(2));
                }
                Step::Collect(index) => model.collect_garbage_under(index.get(&history)),
                Step::Read => {
                    occasional = model.read(Some(&occasional)).unwrap();
                    prop_assert_eq!(&occasional.image, &model.image);
                }
            }
            prop_assert!(history.iter().all(|earlier| model.head.continues(earlier, false)));
            history.push(model.head.clone());
        }
        model.collect_garbage_under(&model.head.clone());
        prop_assert_eq!(&model.read(None).unwrap().image, &model.image);
        prop_assert!(model.chunks.keys().eq(&model.head.chunks_to_read(None)));
    }
}

#[test]
fn a_reader_that_keeps_up_shares_unchanged_topics_across_snapshots() {
    let mut model = Model::new();
    model.commit(&[topic_record(0, 10, 0)]);
    let mut view = model.read(None).unwrap();
    let untouched = view.image.topic(topic_id(0)).unwrap().clone();
    for seed in 0..300 {
        model.commit(&[topic_record(1, 10, seed)]);
        assert!(model.head.chunks_to_read(Some(&view)).is_empty());
        view = model.read(Some(&view)).unwrap();
    }
    assert!(model.head.snapshot.sequence > Sequence(200));
    assert_eq!(view.image, model.image);
    assert!(Arc::ptr_eq(&untouched, view.image.topic(topic_id(0)).unwrap()));
}

#[test]
fn a_record_larger_than_a_chunk_is_cut_up() {
    let mut model = Model::new();
    model.commit(&[topic_record(0, 1_200_000, 0)]);
    assert!(model.chunks.len() >= 3);
    assert_eq!(model.read(None).unwrap().image, model.image);
}

#[test]
fn a_missing_or_altered_chunk_is_reported() {
    let mut model = Model::new();
    model.commit(&[topic_record(0, 20_000, 0)]);
    let (name, chunk) = model.chunks.pop_first().unwrap();
    assert_eq!(model.read(None).unwrap_err(), HeadError::MissingChunk(name));

    let mut stored = serde_json::to_value(chunk).unwrap();
    let mut data = stored["data"].as_str().unwrap().to_owned();
    data.replace_range(4000..4008, "AAAAAAAA");
    stored["data"] = data.into();
    model.chunks.insert(name, Chunk::from_json(stored).unwrap());
    assert!(matches!(model.read(None), Err(HeadError::Damaged(_))));
}

#[test]
fn chunks_of_another_cluster_are_never_garbage() {
    let mut model = Model::new();
    model.commit(&[topic_record(0, 20_000, 0)]);
    let other = Head::first(ClusterId(Uuid::from_u128(2)), holder(1)).taken_over_by(holder(2));
    assert_eq!(other.garbage(model.chunks.into_keys().collect()), []);
}

#[test]
fn a_newer_format_is_refused_by_its_version() {
    let newer = json!({"format": 2, "shape": "unheard of"});
    assert_eq!(Head::from_json(newer.clone()), Err(HeadError::NewerFormat(2)));
    assert_eq!(Chunk::from_json(newer), Err(HeadError::NewerFormat(2)));
    assert!(matches!(Head::from_json(json!({"format": 1})), Err(HeadError::Damaged(_))));
}

#[test]
fn the_head_that_is_read_back_settles_a_swap() {
    let old = first_head();
    let proposed =
        old.propose(&Image::default(), &[topic_record(0, 1, 0)], Role::Held).unwrap().head;
    assert_eq!(old.swap_outcome(&proposed, &proposed), SwapOutcome::Committed);
    assert_eq!(old.swap_outcome(&proposed, &old), SwapOutcome::Repeat);
    for found in [old.taken_over_by(holder(2)), proposed.taken_over_by(holder(2))] {
        assert_eq!(old.swap_outcome(&proposed, &found), SwapOutcome::Superseded);
    }
}

#[test]
fn a_head_that_went_back_or_forked_is_refused() {
    let first = first_head();
    let second = first.taken_over_by(holder(2));
    let fork = first.next(Role::Held);
    let stranger = fork.taken_over_by(Holder { incarnation: 8, ..holder(3) });
    for wrong in
        [&first, &fork, &fork.next(Role::Held), &stranger, &stranger.taken_over_by(holder(1))]
    {
        assert!(!wrong.continues(&second, false), "{wrong:?}");
    }
    assert!(!Head::first(ClusterId(Uuid::from_u128(2)), holder(1)).continues(&first, false));
    assert!(second.continues(&first, false) && !second.continues(&first, true));
    let distant = (0..100).fold(second, |head, _| head.taken_over_by(holder(1)));
    assert!(distant.continues(&first, false) && distant.lineage.len() < 100);
}
