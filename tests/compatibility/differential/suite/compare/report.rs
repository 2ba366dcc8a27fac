//! Everything that is wrong with a run, with a difference told once for all its versions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use klamm_wire::ApiKey;

use super::deliberate::{Deliberate, Pattern};
use super::diff::{Difference, differences};
use crate::drive::play::{Side, Transcript};
use crate::drive::probe::Step;

const SHOWN_CHARACTERS: usize = 240;

type Versions = BTreeSet<i16>;

pub struct Report<'a> {
    deliberate: &'a Deliberate,
    matched: Vec<&'a Pattern>,
    /// By scenario, case and API.
    unexpected: BTreeMap<(&'a str, &'a str, ApiKey), BTreeMap<Difference, Versions>>,
    problems: BTreeMap<String, Versions>,
    exercised: BTreeSet<(ApiKey, i16)>,
    compared: usize,
}

impl<'a> Report<'a> {
    pub fn of(kafka: &'a Side, klamm: &'a Side, deliberate: &'a Deliberate) -> Self {
        let mut report = Self {
            deliberate,
            matched: Vec::new(),
            unexpected: BTreeMap::new(),
            problems: BTreeMap::new(),
            exercised: BTreeSet::new(),
            compared: 0,
        };
        for (kafka, klamm) in kafka.transcripts.iter().zip(&klamm.transcripts) {
            report.add_scenario(kafka, klamm);
        }
        report
    }

    pub fn require_every_version(&mut self, klamm: &Side) {
        for api in &klamm.advertised {
            for version in api.min_version..=api.max_version {
                if !self.exercised.contains(&(api.api_key, version)) {
                    let problem = format!("{} is advertised, but was never compared", api.api_key);
                    self.problems.entry(problem).or_default().insert(version);
                }
            }
        }
    }

    pub fn require_every_entry_to_match(&mut self) {
        for (difference, pattern) in self.deliberate.patterns() {
            if !self.matched.contains(&pattern) {
                let problem =
                    format!("deliberate.yaml: nothing matches {pattern:?} of {difference:?}");
                self.problems.entry(problem).or_default();
            }
        }
    }

    pub fn is_clean(&self) -> bool {
        self.unexpected.is_empty() && self.problems.is_empty()
    }

    fn add_scenario(&mut self, kafka: &'a Transcript, klamm: &'a Transcript) {
        let Transcript { scenario, version, .. } = *kafka;
        let mut problem = |text: String| {
            self.problems.entry(format!("{scenario}: {text}")).or_default().insert(version);
        };
        for (side, failure) in [("Kafka", &kafka.failure), ("Klamm", &klamm.failure)] {
            failure.iter().for_each(|error| problem(format!("on {side}: {error:#}")));
        }
        let same =
            |one: &Step, other: &Step| (&one.case, one.version) == (&other.case, other.version);
        let partner = |step| Some((step, klamm.steps.iter().find(|other| same(step, other))?));
        let pairs: Vec<_> = kafka.steps.iter().filter_map(partner).collect();
        let is_whole = pairs.len() == kafka.steps.len().max(klamm.steps.len());
        if !is_whole && kafka.failure.is_none() && klamm.failure.is_none() {
            problem("the two sides took different steps".into());
        }
        for (kafka, klamm) in pairs {
            self.add_step(scenario, kafka, klamm);
        }
    }

    fn add_step(&mut self, scenario: &'a str, kafka: &'a Step, klamm: &Step) {
        let Step { case, api, version, answer } = kafka;
        self.compared += 1;
        self.exercised.insert((*api, *version));
        for difference in differences(answer, &klamm.answer) {
            let mut patterns = self.deliberate.patterns().map(|(_, pattern)| pattern);
            match patterns.find(|pattern| pattern.covers(&api.to_string(), case, &difference)) {
                Some(pattern) if self.matched.contains(&pattern) => {}
                Some(pattern) => self.matched.push(pattern),
                None => {
                    let of_case = self.unexpected.entry((scenario, case, *api)).or_default();
                    of_case.entry(difference).or_default().insert(*version);
                }
            }
        }
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((scenario, case, api), differences) in &self.unexpected {
            writeln!(f, "{scenario}: {case} ({api})")?;
            for (Difference { field, kafka, klamm }, versions) in differences {
                let (kafka, klamm) = (shortened(kafka), shortened(klamm));
                writeln!(f, "    {} {field}: Kafka {kafka}, Klamm {klamm}", ranges(versions))?;
            }
        }
        for (problem, versions) in &self.problems {
            writeln!(f, "{problem} {}", ranges(versions))?;
        }
        let (compared, versions, cases) =
            (self.compared, self.exercised.len(), self.unexpected.len());
        write!(f, "{compared} answers compared in {versions} API versions; {cases} cases differ")
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Such as `v0-3,v7`.
fn ranges(versions: &Versions) -> String {
    let versions: Vec<_> = versions.iter().copied().collect();
    let range = |run: &[i16]| match run {
        [first, .., last] => format!("v{first}-{last}"),
        _ => format!("v{}", run[0]),
    };
    versions.chunk_by(|one, next| one + 1 == *next).map(range).collect::<Vec<_>>().join(",")
}
