//! Gives every partition its number of replicas, on as many racks as possible.

use std::cmp::Reverse;

use super::Scope;
use super::board::Board;

/// Returns whether any replica was added.
pub fn repair(board: &mut Board, scope: Scope) -> bool {
    let mut short = Vec::new();
    for row in board.free_rows() {
        let wanted = board.partitions[row].replication_factor;
        while board.seats(row).len() > wanted
            || (scope == Scope::Even && is_crowded(board, row, wanted))
        {
            let Some(seat) = least_needed(board, row) else { break };
            board.remove(row, seat);
        }
        if board.seats(row).len() < wanted {
            short.push(row);
        }
    }
    // The small ones then fill the gaps that the large ones leave.
    short.sort_by_key(|&row| Reverse(board.size(row)));
    let mut on_rack = vec![0; board.seat_count()];
    for &row in &short {
        while board.seats(row).len() < board.partitions[row].replication_factor
            && let Some(seat) = best_newcomer(board, row, &mut on_rack)
        {
            board.add(row, seat);
        }
    }
    !short.is_empty()
}

/// Whether so many replicas share racks that the row cannot reach all those that it could.
fn is_crowded(board: &Board, row: usize, wanted: usize) -> bool {
    let seats = board.seats(row);
    let shares_rack = |&position: &usize| {
        seats[..position].iter().any(|&it| board.racks[it] == board.racks[seats[position]])
    };
    (0..seats.len()).filter(shares_rack).count() > wanted.saturating_sub(board.rack_count)
}

fn least_needed(board: &Board, row: usize) -> Option<usize> {
    let seats = board.seats(row).iter().enumerate();
    let (_, &seat) = seats.max_by_key(|&(position, &seat)| {
        let of_topic = board.topic_share(row, seat).replicas;
        (board.on_rack(row, seat), position > 0, board.shares[seat].replicas, of_topic)
    })?;
    Some(seat)
}

/// `on_rack` is scratch space, with a place for each seat.
fn best_newcomer(board: &Board, row: usize, on_rack: &mut [usize]) -> Option<usize> {
    let seats = board.seats(row);
    on_rack.fill(0);
    for &seat in seats {
        on_rack[board.racks[seat]] += 1;
    }
    (0..board.seat_count()).filter(|seat| !seats.contains(seat)).min_by_key(|&seat| {
        let of_topic = board.topic_share(row, seat).replicas;
        (on_rack[board.racks[seat]], board.shares[seat].replicas, of_topic, board.bytes[seat])
    })
}
