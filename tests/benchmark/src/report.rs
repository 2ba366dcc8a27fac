//! Prints the figures as Markdown. Ratios are taken within a round, so the machine's drift cancels out.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::Result;
use klamm_rig::process::{mib_in, value_in};

use crate::Options;

/// The same thing for each contender.
pub struct Pair<T> {
    pub kafka: T,
    pub klamm: T,
}

impl<T> Pair<T> {
    /// Gives each contender a turn. They alternate at going first, from round to round.
    pub fn in_turn<C>(
        round: u32,
        kafka: C,
        klamm: C,
        mut turn: impl FnMut(C) -> Result<T>,
    ) -> Result<Self> {
        // Fields are evaluated as written.
        Ok(match round % 2 {
            0 => Self { klamm: turn(klamm)?, kafka: turn(kafka)? },
            _ => Self { kafka: turn(kafka)?, klamm: turn(klamm)? },
        })
    }

    pub fn map<U>(&self, read: impl Fn(&T) -> U) -> Pair<U> {
        Pair { kafka: read(&self.kafka), klamm: read(&self.klamm) }
    }
}

/// The machine and the contender, in three lines.
pub fn setting(options: &Options, rounds: u32) -> Result<String> {
    let processor = value_in(Path::new("/proc/cpuinfo"), "model name")
        .unwrap_or_else(|_| "unnamed processor".into());
    let memory_gib = mib_in(Path::new("/proc/meminfo"), "MemTotal")? / 1024.0;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let java = String::from_utf8(Command::new("java").arg("--version").output()?.stdout)?;
    let cores = thread::available_parallelism()?;
    Ok(format!(
        "{cores} cores of {processor}, {memory_gib:.0} GiB, Linux {}, shared by clients and brokers.\n\
         Apache Kafka {} on {}.\n\
         Medians of {rounds} rounds; the lowest and highest round are in brackets.",
        kernel.trim(),
        kafka_version(&options.kafka_jars)?,
        java.lines().next().unwrap_or("Java")
    ))
}

pub fn print_heading() {
    println!("| {:<36} | {:>8} | {:>8} | {:<22} |", "", "Kafka", "Klamm", "Klamm / Kafka");
    println!("|{:-<38}|{:-<9}:|{:-<9}:|{:-<24}|", "", "", "", "");
}

pub fn row(name: &str, rounds: &[Pair<f64>]) -> String {
    let kafka = figure(median(rounds.iter().map(|pair| pair.kafka)));
    let klamm = figure(median(rounds.iter().map(|pair| pair.klamm)));
    let ratio = median_and_spread(rounds.iter().map(|pair| pair.klamm / pair.kafka));
    format!("| {name:<36} | {kafka:>8} | {klamm:>8} | {ratio:<22} |")
}

pub fn median_and_spread(values: impl Iterator<Item = f64> + Clone) -> String {
    let middle = figure(median(values.clone()));
    match sorted(values)[..] {
        [lowest, .., highest] => format!("{middle} ({} to {})", figure(lowest), figure(highest)),
        _ => middle,
    }
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let sorted = sorted(values);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// No more digits than a noisy machine can mean.
pub fn figure(value: f64) -> String {
    let decimals = match value {
        ..0.1 => 3,
        0.1..10.0 => 2,
        10.0..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

fn kafka_version(jars: &Path) -> Result<String> {
    for entry in fs::read_dir(jars)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if let Some(version) =
            name.strip_prefix("kafka-clients-").and_then(|rest| rest.strip_suffix(".jar"))
        {
            return Ok(version.to_owned());
        }
    }
    anyhow::bail!(
        "{} has no kafka-clients jar; tests/kafka/jars prints a folder that has",
        jars.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(rounds: &[(f64, f64)]) -> Vec<String> {
        let rounds: Vec<_> = rounds.iter().map(|&(kafka, klamm)| Pair { kafka, klamm }).collect();
        row("", &rounds)
            .split('|')
            .map(str::trim)
            .filter(|cell| !cell.is_empty())
            .map(String::from)
            .collect()
    }

    #[test]
    fn the_ratio_is_the_median_of_each_rounds_ratio_not_the_ratio_of_medians() {
        assert_eq!(
            cells(&[(10.0, 30.0), (20.0, 10.0), (100.0, 200.0)]),
            ["20.0", "30.0", "2.00 (0.50 to 3.00)"]
        );
    }

    #[test]
    fn an_even_number_of_rounds_has_its_median_between_the_middle_two() {
        assert_eq!(cells(&[(100.0, 100.0), (200.0, 400.0)]), ["150", "250", "1.50 (1.00 to 2.00)"]);
    }

    #[test]
    fn a_single_reading_has_no_spread() {
        assert_eq!(cells(&[(400.0, 10.0)]), ["400", "10.0", "0.025"]);
    }
}
