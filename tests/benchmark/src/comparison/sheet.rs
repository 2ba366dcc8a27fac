//! The rows that a run has measured, each with its target.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::report::{Pair, figure, median, median_and_spread};

const FORMAT_VERSION: u32 = 1;

pub const KAFKA: &str = "Kafka";
/// Ten times the work may cost ten times as much.
pub const LINEAR: Target = Target::AtMost(10.0);
/// The same work, among more that lies idle, may cost a fifth more.
pub const UNMOVED: Target = Target::AtMost(1.2);
pub const NOT_BELOW: Target = Target::AtLeast(1.0);

#[derive(Serialize)]
pub struct Sheet {
    version: u32,
    setting: String,
    pub rows: Vec<Row>,
}

/// Of the ratio, or of Klamm's figure where there is nothing beside it.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    /// What Klamm's figure is divided by.
    pub beside: Option<&'static str>,
    pub target: Target,
    /// The median of what the target speaks of.
    pub result: f64,
    pub met: bool,
    rounds: Vec<Reading>,
}

#[derive(Clone, Copy, Serialize)]
struct Reading {
    klamm: f64,
    other: Option<f64>,
}

impl Sheet {
    /// Rows are printed as they come.
    pub fn begin(setting: String) -> Self {
        println!("{setting}\n\n| work | Klamm | beside | ratio | target |\n|---|--:|--:|---|---|");
        Self { version: FORMAT_VERSION, setting, rows: Vec::new() }
    }

    pub fn beside_kafka<T>(
        &mut self,
        name: impl fmt::Display,
        target: Target,
        rounds: &[Pair<T>],
        read: impl Fn(&T) -> f64,
    ) {
        let figures = rounds.iter().map(|round| (read(&round.klamm), read(&round.kafka)));
        self.beside(name, KAFKA, target, figures);
    }

    /// Each round has Klamm's figure, and then the other.
    pub fn beside(
        &mut self,
        name: impl fmt::Display,
        other: &'static str,
        target: Target,
        rounds: impl IntoIterator<Item = (f64, f64)>,
    ) {
        let rounds = rounds.into_iter().map(|(klamm, other)| Reading { klamm, other: Some(other) });
        self.add(Row::new(name.to_string(), Some(other), target, rounds.collect()));
    }

    pub fn alone(
        &mut self,
        name: impl fmt::Display,
        target: Target,
        rounds: impl IntoIterator<Item = f64>,
    ) {
        let rounds = rounds.into_iter().map(|klamm| Reading { klamm, other: None });
        self.add(Row::new(name.to_string(), None, target, rounds.collect()));
    }

    fn add(&mut self, row: Row) {
        println!("{row}");
        self.rows.push(row);
    }

    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}

impl Row {
    fn new(
        name: String,
        beside: Option<&'static str>,
        target: Target,
        rounds: Vec<Reading>,
    ) -> Self {
        let result = median(rounds.iter().map(Reading::result));
        let met = match target {
            Target::AtLeast(least) => result >= least,
            Target::AtMost(most) => (0.0..=most).contains(&result),
        };
        Self { name, beside, target, result, met, rounds }
    }

    pub fn results(&self) -> impl Iterator<Item = f64> + Clone {
        self.rounds.iter().map(Reading::result)
    }
}

impl Reading {
    fn result(&self) -> f64 {
        self.klamm / self.other.unwrap_or(1.0)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spread = median_and_spread(self.results());
        match self.beside {
            None => write!(f, "| {} | {spread} | | |", self.name)?,
            Some(beside) => {
                let klamm = figure(median(self.rounds.iter().map(|it| it.klamm)));
                let other = figure(median(self.rounds.iter().filter_map(|it| it.other)));
                write!(f, "| {} | {klamm} | {beside}: {other} | {spread} |", self.name)?;
            }
        }
        let verdict = if self.met { "met" } else { "**missed**" };
        match self.target {
            Target::AtLeast(least) => write!(f, " ≥ {least}: {verdict} |"),
            Target::AtMost(most) => write!(f, " ≤ {most}: {verdict} |"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_judged_by_the_median_of_the_rounds() {
        let mut sheet = Sheet::begin(String::new());
        let rounds = [(30.0, 10.0), (10.0, 20.0), (190.0, 100.0)];
        sheet.beside("MiB/s", KAFKA, Target::AtLeast(2.0), rounds);
        sheet.alone("ms", Target::AtMost(100.0), [80.0, 500.0, 100.0]);
        assert_eq!(
            sheet.rows.iter().map(Row::to_string).collect::<Vec<_>>(),
            [
                "| MiB/s | 30.0 | Kafka: 20.0 | 1.90 (0.50 to 3.00) | ≥ 2: **missed** |",
                "| ms | 100 (80.0 to 500) | | | ≤ 100: met |"
            ]
        );
        let json: serde_json::Value = serde_json::from_str(&sheet.to_json().unwrap()).unwrap();
        assert_eq!(json["rows"][0]["rounds"][2]["other"], 100.0);
        assert_eq!(json["rows"][1]["target"]["atMost"], 100.0);
    }
}
