//! Broker 0 leads a partition that brokers 1 and 2 follow.

use super::*;

const MAX_LAG: Duration = Duration::from_secs(10);

struct Scene {
    leader: Leader,
    partition: Partition,
    min_isr: usize,
    /// By broker id; `None` while fenced.
    epochs: [Option<BrokerEpoch>; 3],
    log_end: Offset,
    high_watermark: Offset,
    now: Duration,
}

fn ids(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

impl Scene {
    /// The epoch starts at offset `epoch_start`, with the high watermark at 0.
    fn new(isr: &[i32], min_isr: usize, epoch_start: i64) -> Self {
        let partition = Partition {
            replicas: ids(&[0, 1, 2]),
            isr: ids(isr),
            leader: Some(BrokerId(0)),
            leader_epoch: LeaderEpoch(5),
            partition_epoch: PartitionEpoch(9),
            ..Partition::default()
        };
        let epochs = [1, 2, 3].map(|epoch| Some(BrokerEpoch(epoch)));
        let active_epoch = &|id: BrokerId| epochs[id.0 as usize];
        let assignment =
            Assignment { partition: &partition, min_isr, active_epoch, is_full: &|_| false };
        let (log_end, now) = (Offset(epoch_start), Duration::ZERO);
        let leader = Leader::new((BrokerId(0), BrokerEpoch(1)), assignment, log_end, MAX_LAG, now);
        Self { leader, partition, min_isr, epochs, log_end, high_watermark: Offset(0), now }
    }

    fn high_watermark(&mut self) -> i64 {
        let next = self.leader.next_high_watermark(self.high_watermark, self.log_end, self.now);
        self.high_watermark = next.unwrap_or(self.high_watermark);
        self.high_watermark.0
    }

    fn append(&mut self, records: i64) {
        self.log_end = self.log_end + records;
    }

    fn fetch_as(&mut self, follower: i32, epoch: i64, offset: i64) {
        let follower = (BrokerId(follower), BrokerEpoch(epoch));
        self.leader.admit(follower.0, follower.1).unwrap();
        self.leader.record_fetch(follower, Offset(offset), self.log_end, self.now);
        self.leader.propose_growth(self.high_watermark);
    }

    fn fetch(&mut self, follower: i32, offset: i64) {
        self.fetch_as(follower, i64::from(follower) + 1, offset);
    }

    fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.leader.propose_shrink(self.log_end, self.now);
    }

    fn proposed(&self) -> Option<Vec<i32>> {
        self.leader.proposal().map(|(_, isr)| isr.iter().map(|(id, _)| id.0).collect())
    }

    fn answer(&mut self, answer: IsrAnswer) {
        self.leader.handle_answer(self.partition.partition_epoch, answer);
    }

    fn commit_isr(&mut self, isr: &[i32]) {
        self.partition.isr = ids(isr);
        self.partition.partition_epoch.0 += 1;
        self.update();
    }

    fn set_broker_epoch(&mut self, broker: usize, epoch: Option<i64>) {
        self.epochs[broker] = epoch.map(BrokerEpoch);
        self.update();
    }

    fn update(&mut self) {
        let active_epoch = &|id: BrokerId| self.epochs[id.0 as usize];
        let (partition, min_isr) = (&self.partition, self.min_isr);
        self.leader
            .update(Assignment { partition, min_isr, active_epoch, is_full: &|_| false }, self.now);
    }
}

#[test]
fn epochs_in_requests_are_compared_with_the_partitions() {
    let check = |requested| check_epoch(LeaderEpoch(requested), LeaderEpoch(5));
    let expected = [Ok(()), Err(Refusal::OlderEpoch), Ok(()), Err(Refusal::NewerEpoch)];
    assert_eq!([-1, 4, 5, 6].map(check), expected);
}

#[test]
fn the_high_watermark_follows_the_slowest_member_of_the_isr() {
    let mut scene = Scene::new(&[0, 1, 2], 2, 0);
    scene.append(10);
    scene.fetch(1, 10);
    assert_eq!(scene.high_watermark(), 0, "broker 2 has not fetched yet");
    scene.fetch(2, 4);
    assert_eq!(scene.high_watermark(), 4);
    scene.fetch(2, 2);
    assert_eq!(scene.high_watermark(), 4, "it never falls");
}

#[test]
fn below_the_minimum_isr_the_high_watermark_stands_still() {
    let mut scene = Scene::new(&[0], 2, 0);
    scene.append(10);
    assert_eq!(scene.high_watermark(), 0);
    scene.fetch(1, 10);
    assert_eq!(scene.high_watermark(), 0, "a proposal is not an ISR");
    scene.commit_isr(&[0, 1]);
    assert_eq!(scene.high_watermark(), 10);
}

#[test]
fn a_lagging_follower_holds_the_high_watermark_until_the_controller_drops_it() {
    let mut scene = Scene::new(&[0, 1, 2], 2, 0);
    scene.fetch(2, 0);
    scene.append(10);
    scene.fetch(1, 10);
    scene.wait(10);
    assert_eq!(scene.proposed(), None);
    scene.wait(1);
    assert_eq!(scene.proposed(), Some(vec![0, 1]));
    assert_eq!(scene.high_watermark(), 0);
    scene.commit_isr(&[0, 1]);
    assert_eq!((scene.proposed(), scene.high_watermark()), (None, 10));
    assert!(!scene.leader.awaits_followers(scene.log_end, scene.now));
}

#[test]
fn a_follower_that_is_always_one_fetch_behind_stays_in_sync() {
    let mut scene = Scene::new(&[0, 1], 2, 0);
    for round in 0..20 {
        scene.append(1);
        scene.fetch(1, round);
        scene.wait(4);
    }
    assert_eq!(scene.proposed(), None);
}

#[test]
fn joining_takes_the_high_watermark_and_the_epochs_start() {
    let mut scene = Scene::new(&[0, 1], 2, 8);
    assert!(!scene.leader.has_reached_epoch_start(scene.high_watermark));
    scene.fetch(2, 7);
    assert_eq!(scene.proposed(), None, "an earlier leader may have committed up to 8");

    scene.append(4);
    scene.fetch(1, 12);
    assert_eq!(scene.high_watermark(), 12);
    scene.fetch(2, 11);
    assert_eq!(scene.proposed(), None);
    scene.fetch(2, 12);
    assert_eq!(scene.proposed(), Some(vec![0, 1, 2]));
}

#[test]
fn a_follower_can_join_under_steady_writes() {
    let mut scene = Scene::new(&[0], 1, 0);
    for round in 0..3 {
        scene.append(1);
        scene.high_watermark();
        scene.fetch(1, round);
    }
    assert_eq!(scene.proposed(), Some(vec![0, 1]));
}

#[test]
fn only_a_brokers_current_and_active_incarnation_joins() {
    let mut scene = Scene::new(&[0, 1], 2, 0);
    scene.set_broker_epoch(2, None);
    scene.fetch(2, 0);
    assert_eq!(scene.proposed(), None, "it is fenced");

    scene.set_broker_epoch(2, Some(7));
    assert!(!scene.leader.propose_growth(Offset(0)), "that fetch was its earlier incarnation's");
    assert_eq!(scene.leader.admit(BrokerId(2), BrokerEpoch(3)), Err(Refusal::NotAFollower));
    scene.fetch_as(2, 8, 0);
    assert_eq!(scene.proposed(), None, "the leader has not seen this registration");

    scene.set_broker_epoch(2, Some(8));
    scene.fetch_as(2, 8, 0);
    assert_eq!(scene.leader.proposal().unwrap().1[2], (BrokerId(2), BrokerEpoch(8)));
    assert_eq!(scene.leader.admit(BrokerId(3), BrokerEpoch(9)), Err(Refusal::NotAFollower));
}

/// Broker 2 is proposed at offset 0, and fenced. Then broker 1 copies ten more records.
fn with_a_joiner_that_stalls() -> Scene {
    let mut scene = Scene::new(&[0, 1], 2, 0);
    scene.fetch(2, 0);
    scene.set_broker_epoch(2, None);
    scene.append(10);
    scene.fetch(1, 10);
    assert_eq!((scene.proposed(), scene.high_watermark()), (Some(vec![0, 1, 2]), 0));
    scene
}

#[test]
fn a_definite_refusal_rolls_a_proposal_back() {
    let mut scene = with_a_joiner_that_stalls();
    scene.answer(IsrAnswer::Refused);
    assert_eq!((scene.proposed(), scene.high_watermark()), (None, 10));
}

#[test]
fn an_unanswered_proposal_counts_until_the_partition_epoch_moves() {
    let mut scene = with_a_joiner_that_stalls();
    scene.answer(IsrAnswer::Unknown);
    assert_eq!((scene.proposed(), scene.high_watermark()), (Some(vec![0, 1, 2]), 0));

    scene.answer(IsrAnswer::Refused);
    assert_eq!(scene.proposed(), Some(vec![0, 1]));
    assert_eq!(scene.high_watermark(), 0, "the first attempt may still arrive, and win");

    scene.commit_isr(&[0, 1]);
    assert_eq!((scene.proposed(), scene.high_watermark()), (None, 10));
}

#[test]
fn an_answer_to_an_earlier_proposal_is_ignored() {
    let mut scene = with_a_joiner_that_stalls();
    scene.leader.handle_answer(PartitionEpoch(8), IsrAnswer::Refused);
    assert_eq!(scene.proposed(), Some(vec![0, 1, 2]));
}

#[test]
fn the_low_watermark_waits_for_every_live_follower() {
    let mut scene = Scene::new(&[0, 1], 1, 9);
    assert!(scene.leader.record_start(BrokerId(1), Offset(7)));
    assert!(!scene.leader.record_start(BrokerId(1), Offset(7)));
    assert_eq!(scene.leader.low_watermark(Offset(8)), Offset::NONE);

    scene.leader.record_start(BrokerId(2), Offset(3));
    assert_eq!(scene.leader.low_watermark(Offset(8)), Offset(3));

    scene.leader.followers[1].set_active_epoch(None);
    assert_eq!(scene.leader.low_watermark(Offset(8)), Offset(7));
    assert_eq!(scene.leader.low_watermark(Offset(5)), Offset(5));
}

#[test]
fn a_consumer_is_sent_only_to_an_in_sync_follower_that_holds_its_offset() {
    let mut scene = Scene::new(&[0, 1], 1, 9);
    scene.fetch(1, 8);
    scene.fetch(2, 9);
    scene.leader.record_start(BrokerId(1), Offset(3));
    let chosen = [2, 3, 8, 9].map(|offset| scene.leader.follower_to_read(Offset(offset), |_| true));
    assert_eq!(chosen, [None, Some(BrokerId(1)), Some(BrokerId(1)), None]);
    assert_eq!(scene.leader.follower_to_read(Offset(5), |id| id != BrokerId(1)), None);
}

#[test]
fn a_resting_follower_lags_from_the_last_fetch_of_its_session() {
    let mut scene = Scene::new(&[0, 1, 2], 2, 0);
    scene.fetch(1, 0);
    scene.fetch(2, 0);
    scene.wait(1000);
    scene.append(1);
    scene.leader.record_rest((BrokerId(1), BrokerEpoch(2)), scene.now);
    scene.leader.record_rest((BrokerId(2), BrokerEpoch(3)), Duration::from_secs(500));
    scene.leader.record_rest((BrokerId(2), BrokerEpoch(1)), scene.now);
    scene.wait(9);
    assert_eq!(scene.proposed(), Some(vec![0, 1]));
}
