//! Evens out the hosts' bytes by swapping a large replica for a small one, which keeps the counts.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::board::Board;

/// Two hosts are level if they differ by at most this part of the heavier one's bytes,
const TOLERATED_PART: i128 = 6;
/// or by at most this. Logs grow and shrink all the time, and a plan must not chase that.
const TOLERATED_BYTES: i128 = 64 << 20;
/// A swap is worth making if it copies at most this many bytes for each that it evens out.
const COPIED_PER_BYTE_GAINED: i128 = 4;
/// How many replicas a search passes over that racks, or the other host, keep from moving.
const SEARCHED: usize = 64;

/// A host's replicas that may move, as size and row.
type BySize = BTreeSet<(i128, usize)>;

/// Ends, since every swap lowers the sum of the squares of the hosts' bytes.
pub fn level(board: &mut Board) {
    if uneven_extremes(board).is_none() {
        return;
    }
    let mut held = vec![Vec::new(); board.seat_count()];
    for row in board.free_rows() {
        board.seats(row).iter().for_each(|&seat| held[seat].push((board.size(row), row)));
    }
    let mut held: Vec<BySize> = held.into_iter().map(BySize::from_iter).collect();

    loop {
        if round(board, &mut held, are_level) {
            continue;
        }
        // Racks may keep the two extremes from swapping. Each can still swap with those between.
        let Some((least, most)) = uneven_extremes(board) else { return };
        let is_settled = |heavy, light| {
            let twice_as_far = light - (heavy - light);
            (heavy != most && light != least) || are_level(heavy, twice_as_far)
        };
        if !round(board, &mut held, is_settled) {
            return;
        }
    }
}

/// Gives each host one swap with a lighter one at most, and returns whether there was any.
fn round(board: &mut Board, held: &mut [BySize], is_settled: impl Fn(i128, i128) -> bool) -> bool {
    let mut seats: Vec<usize> = (0..board.seat_count()).collect();
    seats.sort_by_key(|&seat| Reverse(board.bytes[seat]));
    let (mut partners, mut swapped) = (seats.clone(), false);
    for heavy in seats {
        partners.sort_by_key(|&seat| board.bytes[seat]);
        let lighter = partners.iter().copied();
        let mut lighter =
            lighter.take_while(|&light| !is_settled(board.bytes[heavy], board.bytes[light]));
        let found = lighter.find_map(|light| Some((light, swap(board, held, heavy, light)?)));
        let Some((light, [large, small])) = found else { continue };
        for (replica @ (_, row), from, to) in [(large, heavy, light), (small, light, heavy)] {
            board.replace(row, from, to);
            held[from].remove(&replica);
            held[to].insert(replica);
        }
        swapped = true;
    }
    swapped
}

/// The least and the most bytes that a host has, unless they are level.
fn uneven_extremes(board: &Board) -> Option<(i128, i128)> {
    let (&least, &most) = board.bytes.iter().min().zip(board.bytes.iter().max())?;
    (!are_level(most, least)).then_some((least, most))
}

fn are_level(heavy: i128, light: i128) -> bool {
    heavy - light <= (heavy / TOLERATED_PART).max(TOLERATED_BYTES)
}

/// The smallest replica of `light`, after the one of `heavy` that best closes the gap in its place.
fn swap(board: &Board, held: &[BySize], heavy: usize, light: usize) -> Option<[(i128, usize); 2]> {
    let gap = board.bytes[heavy] - board.bytes[light];
    let can_come = |&&(_, row): &&(i128, usize)| board.can_move(row, light, heavy);
    let can_go = |&&(_, row): &&(i128, usize)| board.can_move(row, heavy, light);
    let &small = held[light].iter().take(SEARCHED).find(can_come)?;
    let ideal = (small.0 + gap / 2, 0);
    let below = held[heavy].range(..ideal).rev().take(SEARCHED).find(can_go);
    let above = held[heavy].range(ideal..).take(SEARCHED).find(can_go);
    let gain = |size: i128| (size - small.0).min(gap - (size - small.0));
    let is_worthwhile =
        |size: i128| gain(size) > 0 && size + small.0 <= gain(size) * COPIED_PER_BYTE_GAINED;
    let worthwhile = below.into_iter().chain(above).filter(|large| is_worthwhile(large.0));
    Some([*worthwhile.max_by_key(|large| gain(large.0))?, small])
}
