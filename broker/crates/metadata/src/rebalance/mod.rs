//! Plans the moves that spread existing partitions over a set of brokers.

mod board;
mod bytes;
mod counts;
mod repair;
mod stages;

use klamm_wire::BrokerId;

use self::board::Board;
pub use self::stages::stages;
use crate::PlacementError;

/// A broker that may hold replicas. Any other has to give up those that it has.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub id: BrokerId,
    /// A broker without one counts as a rack of its own.
    pub rack: Option<String>,
}

/// A partition as it is now.
#[derive(Clone, Copy, Debug)]
pub struct Placed<'a> {
    /// Tells topics apart. The partitions of one topic are given together.
    pub topic: usize,
    /// Distinct, with the preferred leader first.
    pub replicas: &'a [BrokerId],
    /// How many replicas it is to have.
    pub replication_factor: usize,
    /// The size of one replica.
    pub bytes: u64,
    /// It counts towards its brokers' load, and stays as it is whatever else is asked.
    pub pinned: bool,
}

/// How much a plan may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Replaces the replicas that are on no host, and meets the replication factors.
    Necessary,
    /// Also moves replicas, and changes preferred leaders, to even the hosts out.
    Even,
}

/// A partition's index among those given, and its new replicas.
pub type Change = (usize, Vec<BrokerId>);

/// Returns the changes, in the order in which it settled on their brokers.
///
/// `hosts` are distinct. The aims, from the strongest:
///
/// 1. A partition's replicas are on as many racks as possible.
/// 2. The hosts' numbers of replicas are as even as that allows.
/// 3. No host has a fifth more bytes than another, where swapping two replicas is worth its cost.
/// 4. The hosts' numbers of preferred leaders are as even as the replicas allow.
///
/// Where several replicas would do, it takes one that need not be copied, and then one that evens
/// out its own topic. A plan that has been carried out leaves nothing to plan.
pub fn rebalance(
    hosts: &[Host],
    partitions: &[Placed],
    scope: Scope,
) -> Result<Vec<Change>, PlacementError> {
    for &Placed { replication_factor, .. } in partitions.iter().filter(|it| !it.pinned) {
        if replication_factor == 0 {
            return Err(PlacementError::NoReplicas);
        }
        if replication_factor > hosts.len() {
            return Err(PlacementError::TooFewBrokers { replication_factor, brokers: hosts.len() });
        }
    }
    let mut board = Board::new(hosts, partitions);
    if repair::repair(&mut board, scope) {
        // What is copied anyway can go anywhere, so it does all the evening out that it can.
        counts::level(&mut board, counts::Unit::NewReplica);
    }
    if scope == Scope::Even {
        counts::level(&mut board, counts::Unit::Replica);
        bytes::level(&mut board);
        counts::level(&mut board, counts::Unit::Leadership);
    }
    Ok(board.changes())
}
