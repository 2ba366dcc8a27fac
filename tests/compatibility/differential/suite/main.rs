//! Plays each scenario against Apache Kafka and against Klamm, and compares what they answer.
//!
//! ```sh
//! KLAMM_BROKER=$PWD/target/debug/klamm-broker KAFKA_JARS=$(tests/kafka/jars) \
//!     cargo test -p klamm-differential --test differential
//! ```
//!
//! `DIFFERENTIAL_ONLY=fetch,produce` keeps the scenarios whose names hold one of those words.
//! Each side's logs and `transcript.txt` stay in `target/tmp/differential` until the next run.

mod compare;
mod drive;
mod scenarios;

use std::{env, thread};

use anyhow::Result;

use crate::compare::deliberate::Deliberate;
use crate::compare::report::Report;
use crate::drive::cluster::Make;
use crate::drive::play;

#[test]
fn klamm_answers_as_kafka_does() -> Result<()> {
    let deliberate = Deliberate::parse(include_str!("../deliberate.yaml"))?;
    let only = env::var("DIFFERENTIAL_ONLY").ok();
    let mut scenarios = scenarios::all();
    if let Some(words) = &only {
        scenarios.retain(|scenario| words.split(',').any(|word| scenario.name.contains(word)));
        assert!(!scenarios.is_empty(), "no scenario's name holds any of {words}");
    }

    let (kafka, klamm) = thread::scope(|scope| {
        let kafka = scope.spawn(|| play::all(Make::Kafka, &scenarios));
        let klamm = play::all(Make::Klamm, &scenarios);
        (kafka.join().expect("a scenario panicked"), klamm)
    });
    let (kafka, klamm) = (kafka?, klamm?);

    let mut report = Report::of(&kafka, &klamm, &deliberate);
    if only.is_none() {
        report.require_every_version(&klamm);
        report.require_every_entry_to_match();
    }
    println!("{report}");
    assert!(report.is_clean(), "Klamm and Kafka differ: see the report above");
    Ok(())
}
