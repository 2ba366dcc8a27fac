//! Decides when a contender is warm. Three JVMs that share two cores compile for minutes, and a
//! fixed number of turns would measure that instead of Kafka.

use anyhow::{Result, bail};

/// A contender is warm when this many turns in a row have not clearly beaten its best before them.
pub const STEADY_TURNS: usize = 3;
const CLEAR_GAIN: f64 = 0.1;
const MAX_TURNS: usize = 50;

/// Takes turns, numbered from 1, until the cost that they return stops falling. Returns how many.
pub fn until_steady(
    steady_turns: usize,
    mut take_turn: impl FnMut(usize) -> Result<f64>,
) -> Result<usize> {
    let lowest = |costs: &[f64]| costs.iter().copied().fold(f64::INFINITY, f64::min);
    let mut costs = Vec::new();
    for turn in 1..=MAX_TURNS {
        costs.push(take_turn(turn)?);
        let (earlier, latest) = costs.split_at(turn.saturating_sub(steady_turns));
        if lowest(latest) > lowest(earlier) * (1.0 - CLEAR_GAIN) {
            return Ok(turn);
        }
    }
    bail!("still speeding up after {MAX_TURNS} warm-up turns: make the turns longer")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warming_up_lasts_until_the_cost_levels_off() {
        let turns = |costs: &[f64]| until_steady(3, |turn| Ok(costs[turn - 1])).unwrap();
        assert_eq!(turns(&[5.0, 5.1, 4.9, 5.0]), 4);
        assert_eq!(turns(&[100.0, 95.0, 98.0, 50.0, 30.0, 31.0, 29.0, 30.0]), 8);
        assert!(until_steady(3, |turn| Ok(0.5f64.powi(turn as i32))).is_err());
    }
}
