//! Evens out how many replicas, or leaderships, the hosts have.
//!
//! The fullest host passes one to the emptiest that can take it, or else along a chain of hosts
//! that each pass one on. When no chain ends two lower than it starts, no layout is more even.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::board::{Board, Share};

/// How many of the rows that could go are compared. Comparing all would take quadratic time.
const REPLICAS_COMPARED: usize = 24;
/// Fewer, since each takes a search through the many rows that do not have the receiver.
const LEADERSHIPS_COMPARED: usize = 4;

/// What the hosts pass to each other.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// A replica that the plan copies anyway.
    NewReplica,
    Replica,
    Leadership,
}

impl Unit {
    fn among(self, share: Share) -> i32 {
        if self == Self::Leadership { share.leaders } else { share.replicas }
    }
}

pub fn level(board: &mut Board, unit: Unit) {
    let seats = board.seat_count();
    let mut held = vec![Vec::new(); seats];
    for row in board.free_rows() {
        let holders = if unit == Unit::Leadership { 1 } else { usize::MAX };
        for &seat in board.seats(row).iter().take(holders) {
            if unit != Unit::NewReplica || board.is_new(row, seat) {
                held[seat].push(row);
            }
        }
    }
    // So that the few rows compared are of many topics.
    let mut rng = fastrand::Rng::with_seed(0);
    held.iter_mut().for_each(|rows| rng.shuffle(rows));
    let (cursors, shut) = (vec![0; seats], vec![false; seats * seats]);
    let mut levelling = Levelling { board, unit, held, cursors, shut };
    while levelling.round() {}
}

struct Levelling<'a, 'b> {
    board: &'a mut Board<'b>,
    unit: Unit,
    /// The rows of which each seat has a unit to give.
    held: Vec<Vec<usize>>,
    /// Where in `held` each seat's next search starts.
    cursors: Vec<usize>,
    /// The pairs of giver and receiver for which a search in this round found nothing.
    shut: Vec<bool>,
}

impl Levelling<'_, '_> {
    fn count(&self, seat: usize) -> i32 {
        self.unit.among(self.board.shares[seat])
    }

    /// Returns whether it gained anything. Its moves may have opened pairs that it had found shut.
    fn round(&mut self) -> bool {
        self.shut.fill(false);
        let mut givers: Vec<usize> = (0..self.held.len()).collect();
        let mut gained = false;
        while let Some(&giver) =
            givers.iter().max_by_key(|&&seat| (self.count(seat), self.board.bytes[seat]))
        {
            if self.give(giver) {
                gained = true;
            } else if let Some(chain) = self.chain_from(giver) {
                // From the far end, so that a link which fails leaves nothing worse.
                gained |= chain.windows(2).all(|link| self.pass(link[1], link[0]));
            } else {
                givers.retain(|&seat| seat != giver);
            }
        }
        gained
    }

    fn give(&mut self, giver: usize) -> bool {
        loop {
            let lower = (0..self.held.len()).filter(|&seat| {
                self.count(seat) + 2 <= self.count(giver) && !self.is_shut(giver, seat)
            });
            match lower.min_by_key(|&seat| (self.count(seat), self.board.bytes[seat])) {
                Some(receiver) if self.pass(giver, receiver) => return true,
                Some(_) => {}
                None => return false,
            }
        }
    }

    /// The shortest chain from `giver` to a seat that has two fewer, with that seat first.
    fn chain_from(&mut self, giver: usize) -> Option<Vec<usize>> {
        let (seats, low) = (self.held.len(), self.count(giver) - 2);
        (0..seats).find(|&seat| self.count(seat) <= low)?;
        let mut before = vec![None; seats];
        let mut queue = VecDeque::from([giver]);
        while let Some(from) = queue.pop_front() {
            for to in (0..seats).filter(|&to| to != giver) {
                if before[to].is_some() || self.choose(from, to, 1).is_none() {
                    continue;
                }
                before[to] = Some(from);
                if self.count(to) <= low {
                    return Some(std::iter::successors(Some(to), |&seat| before[seat]).collect());
                }
                queue.push_back(to);
            }
        }
        None
    }

    fn is_shut(&self, from: usize, to: usize) -> bool {
        self.shut[from * self.held.len() + to]
    }

    fn pass(&mut self, from: usize, to: usize) -> bool {
        let leads = self.unit == Unit::Leadership;
        let compared = if leads { LEADERSHIPS_COMPARED } else { REPLICAS_COMPARED };
        let Some(position) = self.choose(from, to, compared) else { return false };
        let row = self.held[from].swap_remove(position);
        self.held[to].push(row);
        if leads {
            self.board.promote(row, to);
        } else {
            self.board.replace(row, from, to);
        }
        true
    }

    /// The best of the next few rows that can go, as its position in `held`.
    fn choose(&mut self, from: usize, to: usize, compared: usize) -> Option<usize> {
        if self.is_shut(from, to) {
            return None;
        }
        let (board, rows, leads) = (&*self.board, &self.held[from], self.unit == Unit::Leadership);
        let start = self.cursors[from].min(rows.len());
        let mut last = start;
        let able = (start..rows.len()).chain(0..start).filter(|&position| {
            let row = rows[position];
            if leads { board.seats(row).contains(&to) } else { board.can_move(row, from, to) }
        });
        let able = able.take(compared).inspect(|&position| last = position);
        let best = able.min_by_key(|&position| self.cost(rows[position], from, to));
        self.cursors[from] = last + 1;
        if best.is_none() {
            // Saves the same search for every other host on a rack that is shut as a whole.
            let whole_rack = !leads && !rows.iter().any(|&row| board.keeps_racks(row, from, to));
            let seats = self.held.len();
            for (seat, shut) in self.shut[from * seats..][..seats].iter_mut().enumerate() {
                *shut |= seat == to || (whole_rack && board.racks[seat] == board.racks[to]);
            }
        }
        best
    }

    fn cost(&self, row: usize, from: usize, to: usize) -> impl Ord + use<> {
        let board = &*self.board;
        let of_topic = |seat| self.unit.among(board.topic_share(row, seat));
        let topic_gap = Reverse(of_topic(from) - of_topic(to));
        if self.unit == Unit::Leadership {
            return (0, topic_gap, 0);
        }
        let copies = i8::from(board.is_new(row, to)) - i8::from(board.is_new(row, from));
        // The size at which the two would come level in bytes as they do in replicas.
        let steps = i128::from(self.count(from) - self.count(to)).max(2);
        let off_size = (board.size(row) * steps - (board.bytes[from] - board.bytes[to])).abs();
        (copies, topic_gap, off_size)
    }
}
