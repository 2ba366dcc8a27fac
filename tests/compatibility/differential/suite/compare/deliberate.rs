//! The differences that are meant, as `deliberate.yaml` lists them.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::diff::Difference;

pub struct Deliberate(Vec<Entry>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    difference: String,
    reason: String,
    #[serde(default)]
    matches: Vec<Pattern>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    api: String,
    case: Option<String>,
    field: Option<String>,
    kafka: Option<String>,
    klamm: Option<String>,
}

impl Deliberate {
    pub fn parse(yaml: &str) -> Result<Self> {
        let entries: Vec<Entry> = serde_saphyr::from_str(yaml).context("in deliberate.yaml")?;
        for Entry { difference, reason, .. } in &entries {
            ensure!(!reason.is_empty(), "{difference:?} has no reason");
        }
        Ok(Self(entries))
    }

    /// Each with the difference that it stands for.
    pub fn patterns(&self) -> impl Iterator<Item = (&str, &Pattern)> {
        self.0.iter().flat_map(|entry| entry.matches.iter().map(|one| (&*entry.difference, one)))
    }
}

impl Pattern {
    pub fn covers(&self, api: &str, case: &str, difference: &Difference) -> bool {
        let fits =
            |glob: &Option<String>, text| glob.as_ref().is_none_or(|glob| matches(glob, text));
        matches(&self.api, api)
            && fits(&self.case, case)
            && fits(&self.field, &difference.field)
            && fits(&self.kafka, &difference.kafka)
            && fits(&self.klamm, &difference.klamm)
    }
}

/// `*` stands for any text, and `(one|other)` for either.
pub(super) fn matches(glob: &str, text: &str) -> bool {
    let Some(special) = glob.find(['*', '(']) else { return glob == text };
    let Some(text) = text.strip_prefix(&glob[..special]) else { return false };
    let rest = &glob[special + 1..];
    if glob[special..].starts_with('*') {
        return (0..=text.len()).filter_map(|skip| text.get(skip..)).any(|end| matches(rest, end));
    }
    let (choices, rest) = rest.split_once(')').expect("a pattern closes its brackets");
    choices.split('|').any(|choice| matches(&format!("{}{rest}", choice.trim()), text))
}
