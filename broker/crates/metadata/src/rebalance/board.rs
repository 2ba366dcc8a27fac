//! The layout that the planner works on, with its running totals.
//!
//! A row is a partition, by its index. A seat is a host, by its index.

use std::collections::HashMap;

use klamm_wire::BrokerId;

use super::{Change, Host, Placed};

/// A topic's spread is tracked if it has a partition for every so many hosts. That bounds the
/// tables by the partitions, and a smaller topic hardly meets itself.
const HOSTS_PER_TRACKED_PARTITION: usize = 8;

/// What one host has, of everything or of one topic.
#[derive(Clone, Copy, Default)]
pub struct Share {
    pub replicas: i32,
    pub leaders: i32,
}

struct Row {
    /// Its part of `Board::cells`, which has room for its replicas before and after.
    start: usize,
    len: usize,
    /// Where its topic's shares start in `Board::topic_shares`.
    topic: Option<usize>,
    /// False for a pinned partition whose preferred leader is on no host.
    is_led: bool,
    /// When it last gained a replica, by `Board::clock`.
    moved_at: usize,
}

pub struct Board<'a> {
    hosts: &'a [Host],
    pub partitions: &'a [Placed<'a>],
    /// Each seat's rack, as the first seat on it.
    pub racks: Vec<usize>,
    pub rack_count: usize,
    pub shares: Vec<Share>,
    pub bytes: Vec<i128>,
    rows: Vec<Row>,
    cells: Vec<usize>,
    topic_shares: Vec<Share>,
    clock: usize,
}

impl<'a> Board<'a> {
    /// Leaves out the replicas that are on no host.
    pub fn new(hosts: &'a [Host], partitions: &'a [Placed<'a>]) -> Self {
        let first_on_rack = |(seat, host): (usize, &Host)| {
            hosts.iter().position(|it| it.rack.is_some() && it.rack == host.rack).unwrap_or(seat)
        };
        let racks: Vec<usize> = hosts.iter().enumerate().map(first_on_rack).collect();
        let mut board = Self {
            hosts,
            partitions,
            rack_count: racks.iter().enumerate().filter(|(seat, rack)| seat == *rack).count(),
            racks,
            shares: vec![Share::default(); hosts.len()],
            bytes: vec![0; hosts.len()],
            rows: Vec::with_capacity(partitions.len()),
            cells: Vec::new(),
            topic_shares: Vec::new(),
            clock: 0,
        };
        let seats: HashMap<BrokerId, usize> = hosts.iter().map(|host| host.id).zip(0..).collect();
        for of_topic in partitions.chunk_by(|left, right| left.topic == right.topic) {
            let is_tracked = of_topic.len() * HOSTS_PER_TRACKED_PARTITION >= hosts.len();
            let topic = is_tracked.then_some(board.topic_shares.len());
            if let Some(start) = topic {
                board.topic_shares.resize(start + hosts.len(), Share::default());
            }
            for placed in of_topic {
                let start = board.cells.len();
                board.cells.extend(placed.replicas.iter().filter_map(|id| seats.get(id)));
                let len = board.cells.len() - start;
                let is_led = !placed.pinned
                    || placed.replicas.first().is_some_and(|id| seats.contains_key(id));
                if !placed.pinned {
                    board.cells.resize(start + len.max(placed.replication_factor), 0);
                }
                board.rows.push(Row { start, len, topic, is_led, moved_at: 0 });
                board.count(board.rows.len() - 1, 1);
            }
        }
        board
    }

    pub fn seat_count(&self) -> usize {
        self.hosts.len()
    }

    /// The rows that may change.
    pub fn free_rows(&self) -> impl Iterator<Item = usize> + use<'a> {
        let partitions = self.partitions;
        (0..partitions.len()).filter(|&row| !partitions[row].pinned)
    }

    /// The row's replicas, with the preferred leader first.
    pub fn seats(&self, row: usize) -> &[usize] {
        let Row { start, len, .. } = self.rows[row];
        &self.cells[start..start + len]
    }

    pub fn size(&self, row: usize) -> i128 {
        self.partitions[row].bytes.into()
    }

    /// What `seat` has of the row's topic.
    pub fn topic_share(&self, row: usize, seat: usize) -> Share {
        self.rows[row].topic.map_or_else(Share::default, |start| self.topic_shares[start + seat])
    }

    /// Whether a replica on `seat` would have to be copied there.
    pub fn is_new(&self, row: usize, seat: usize) -> bool {
        !self.partitions[row].replicas.contains(&self.hosts[seat].id)
    }

    /// How many of the row's replicas are on the same rack as `seat`.
    pub fn on_rack(&self, row: usize, seat: usize) -> usize {
        self.seats(row).iter().filter(|&&it| self.racks[it] == self.racks[seat]).count()
    }

    /// Whether the row is on as many racks after a move from `from` to the rack of `to`.
    pub fn keeps_racks(&self, row: usize, from: usize, to: usize) -> bool {
        self.racks[from] == self.racks[to]
            || self.on_rack(row, to) == 0
            || self.on_rack(row, from) > 1
    }

    pub fn can_move(&self, row: usize, from: usize, to: usize) -> bool {
        !self.seats(row).contains(&to) && self.keeps_racks(row, from, to)
    }

    pub fn add(&mut self, row: usize, seat: usize) {
        self.count(row, -1);
        let Row { start, len, .. } = &mut self.rows[row];
        self.cells[*start + *len] = seat;
        *len += 1;
        self.count(row, 1);
        self.stamp(row);
    }

    pub fn remove(&mut self, row: usize, seat: usize) {
        self.edit(row, seat, |seats, position| seats[position..].rotate_left(1));
        self.count(row, -1);
        self.rows[row].len -= 1;
        self.count(row, 1);
    }

    /// The newcomer takes the other's place in the order, and so perhaps its leadership.
    pub fn replace(&mut self, row: usize, from: usize, to: usize) {
        self.edit(row, from, |seats, position| seats[position] = to);
        self.stamp(row);
    }

    fn stamp(&mut self, row: usize) {
        self.clock += 1;
        self.rows[row].moved_at = self.clock;
    }

    pub fn promote(&mut self, row: usize, seat: usize) {
        self.edit(row, seat, |seats, position| seats[..=position].rotate_right(1));
    }

    /// `change` is given the row's seats, and where `seat` is among them.
    fn edit(&mut self, row: usize, seat: usize, change: impl FnOnce(&mut [usize], usize)) {
        let position = self.seats(row).iter().position(|&it| it == seat);
        let position = position.expect("the planner edits only the replicas that a row has");
        self.count(row, -1);
        let Row { start, len, .. } = self.rows[row];
        change(&mut self.cells[start..start + len], position);
        self.count(row, 1);
    }

    fn count(&mut self, row: usize, by: i32) {
        let Row { start, len, topic, is_led, .. } = self.rows[row];
        let bytes = self.size(row) * i128::from(by);
        for (position, &seat) in self.cells[start..start + len].iter().enumerate() {
            self.bytes[seat] += bytes;
            let of_topic = topic.map(|start| &mut self.topic_shares[start + seat]);
            for share in of_topic.into_iter().chain([&mut self.shares[seat]]) {
                share.replicas += by;
                share.leaders += if position == 0 && is_led { by } else { 0 };
            }
        }
    }

    pub fn changes(&self) -> Vec<Change> {
        let ids = |row| self.seats(row).iter().map(|&seat| self.hosts[seat].id);
        let is_changed = |&row: &usize| !ids(row).eq(self.partitions[row].replicas.iter().copied());
        let mut changed: Vec<usize> = self.free_rows().filter(is_changed).collect();
        changed.sort_by_key(|&row| self.rows[row].moved_at);
        changed.into_iter().map(|row| (row, ids(row).collect())).collect()
    }
}
