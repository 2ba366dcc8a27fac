//! Chooses the brokers for new partitions.

use klamm_wire::BrokerId;

use crate::{Broker, Load};

/// A broker that may be given replicas.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub id: BrokerId,
    /// A broker without one counts as a rack of its own.
    pub rack: Option<String>,
    /// Down, on its way down, or full. It never comes first, and follows only where the racks or the
    /// replication factor need it.
    pub fenced: bool,
}

impl From<&Broker> for Candidate {
    fn from(broker: &Broker) -> Self {
        Self { id: broker.id, rack: broker.rack.clone(), fenced: !broker.is_active() }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PlacementError {
    #[error("the replication factor must be at least 1")]
    NoReplicas,
    #[error(
        "replication factor {replication_factor} needs as many brokers, and the cluster has \
         {brokers}: lower it or add brokers"
    )]
    TooFewBrokers { replication_factor: usize, brokers: usize },
    #[error("every broker is fenced, shutting down or out of disk space: try again when one is up")]
    AllFenced,
}

/// Returns the replicas of `partitions` new partitions, each with its preferred leader first.
///
/// `brokers` are distinct. `cluster` counts every existing partition, and `topic` those of the topic
/// that grows. The aims, from the strongest:
///
/// 1. A partition's replicas are on as many racks as possible.
/// 2. They are on brokers that are up.
/// 3. The topic's leaders, and its replicas, are even across brokers.
/// 4. What does not divide evenly goes to the brokers that have least in the whole cluster.
/// 5. A leader's partitions have different second replicas, which share its load when it fails.
///
/// The time taken is proportional to the new replicas times the brokers.
pub fn place(
    brokers: &[Candidate],
    cluster: &Load,
    topic: &Load,
    partitions: usize,
    replication_factor: usize,
) -> Result<Vec<Vec<BrokerId>>, PlacementError> {
    if replication_factor == 0 {
        return Err(PlacementError::NoReplicas);
    }
    if replication_factor > brokers.len() {
        return Err(PlacementError::TooFewBrokers { replication_factor, brokers: brokers.len() });
    }
    let mut tally = Tally::new(brokers, cluster, topic);

    // All leaders come first, so that followers can even out what the leaders leave uneven.
    let mut rows = (0..partitions)
        .map(|_| tally.seat_leader().map(|leader| vec![leader]))
        .collect::<Option<Vec<_>>>()
        .ok_or(PlacementError::AllFenced)?;
    // Out of order, or the same leaders would choose last in each round and get the same leftovers.
    let mut turns: Vec<_> = rows.iter_mut().collect();
    fastrand::Rng::with_seed(0).shuffle(&mut turns);
    for row in turns {
        tally.seat_followers(row, replication_factor, TieBreak::Succession);
    }

    // The last choices were the most constrained, and they decide who gets the remainder.
    let tail = partitions.saturating_sub(REVISED_ROWS_PER_BROKER * brokers.len());
    for _ in 0..REVISIONS {
        for row in rows.iter_mut().skip(tail) {
            tally.unseat_followers(row);
            tally.seat_followers(row, replication_factor, TieBreak::ClusterLoad);
        }
    }
    Ok(rows.iter().map(|row| row.iter().map(|&seat| tally.seats[seat].id).collect()).collect())
}

/// How many of the last partitions choose their followers again, and how often they do.
const REVISED_ROWS_PER_BROKER: usize = 4;
const REVISIONS: usize = 2;

/// What decides between followers that have equally many of the topic's replicas.
#[derive(Clone, Copy)]
enum TieBreak {
    Succession,
    ClusterLoad,
}

/// One broker's running counts. A row is a partition's replicas as indexes of seats.
struct Seat {
    id: BrokerId,
    /// The index, among the candidates, of the first on the same rack.
    rack: usize,
    fenced: bool,
    topic_leaders: usize,
    topic_replicas: usize,
    cluster_leaders: usize,
    cluster_replicas: usize,
    /// For each seat, how many of this one's partitions have it as their second replica.
    successors: Vec<usize>,
}

struct Tally<'a> {
    seats: Vec<Seat>,
    cluster: &'a Load,
}

impl<'a> Tally<'a> {
    fn new(brokers: &[Candidate], cluster: &'a Load, topic: &Load) -> Self {
        let seat = |(index, broker): (usize, &Candidate)| Seat {
            id: broker.id,
            rack: (brokers.iter())
                .position(|other| other.rack.is_some() && other.rack == broker.rack)
                .unwrap_or(index),
            fenced: broker.fenced,
            topic_leaders: topic.leaders(broker.id),
            topic_replicas: topic.replicas(broker.id),
            cluster_leaders: cluster.leaders(broker.id),
            cluster_replicas: cluster.replicas(broker.id),
            successors: Vec::new(),
        };
        let mut seats: Vec<_> = brokers.iter().enumerate().map(seat).collect();
        // Ties go to the earlier seat, so let the racks take turns.
        let mut seated = vec![0_usize; seats.len()];
        seats.sort_by_cached_key(|seat| {
            seated[seat.rack] += 1;
            seated[seat.rack]
        });
        Self { seats, cluster }
    }

    fn seat_leader(&mut self) -> Option<usize> {
        let up = self.seats.iter().enumerate().filter(|(_, seat)| !seat.fenced);
        let (leader, &Seat { id, .. }) = up.min_by_key(|(_, seat)| {
            (seat.topic_leaders, seat.topic_replicas, seat.cluster_leaders, seat.cluster_replicas)
        })?;
        // Filled on first use, or a topic of one partition would cost the brokers squared.
        if self.seats[leader].successors.is_empty() {
            self.seats[leader].successors =
                self.seats.iter().map(|seat| self.cluster.successions(id, seat.id)).collect();
        }
        let seat = &mut self.seats[leader];
        seat.topic_leaders += 1;
        seat.topic_replicas += 1;
        seat.cluster_leaders += 1;
        seat.cluster_replicas += 1;
        Some(leader)
    }

    /// Fills a row that holds only its leader.
    fn seat_followers(&mut self, row: &mut Vec<usize>, replicas: usize, tie_break: TieBreak) {
        let leader = row[0];
        let mut taken = vec![false; self.seats.len()];
        let mut on_rack = vec![0_usize; self.seats.len()];
        let mut last = leader;
        while row.len() < replicas {
            taken[last] = true;
            on_rack[self.seats[last].rack] += 1;
            let successors = &self.seats[leader].successors;
            let free = self.seats.iter().enumerate().filter(|&(index, _)| !taken[index]);
            let best = free.min_by_key(|&(index, seat)| {
                let ties = match tie_break {
                    TieBreak::Succession => (successors[index], seat.cluster_replicas),
                    TieBreak::ClusterLoad => (seat.cluster_replicas, successors[index]),
                };
                (on_rack[seat.rack], seat.fenced, seat.topic_replicas, ties)
            });
            let Some((follower, _)) = best else { break };
            self.seats[follower].topic_replicas += 1;
            self.seats[follower].cluster_replicas += 1;
            row.push(follower);
            last = follower;
        }
        row[1..].sort_by_key(|&follower| self.seats[leader].successors[follower]);
        if let Some(&successor) = row.get(1) {
            self.seats[leader].successors[successor] += 1;
        }
    }

    fn unseat_followers(&mut self, row: &mut Vec<usize>) {
        if let [leader, successor, ..] = row[..] {
            self.seats[leader].successors[successor] -= 1;
        }
        for follower in row.drain(1..) {
            self.seats[follower].topic_replicas -= 1;
            self.seats[follower].cluster_replicas -= 1;
        }
    }
}
