//! Judges a consume-transform-produce loop: each input has its output, once and in order.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::records::Record;

/// An input's partition and offset.
pub type Source = (i32, i64);

#[derive(Clone, Debug, Default)]
pub struct History {
    pub inputs: BTreeMap<Source, Record>,
    /// What `read_committed` gives of each output partition, in order.
    pub outputs: Vec<Vec<(Source, Record)>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    Missing(Source),
    Repeated(Source),
    Reordered(Source),
    /// No such input holds this record.
    Invented(Source, Record),
}

pub fn check(History { inputs, outputs }: &History) -> Vec<Violation> {
    let (mut violations, mut seen) = (Vec::new(), HashSet::new());
    for partition in outputs {
        let mut newest = HashMap::new();
        for &(source @ (index, offset), record) in partition {
            if inputs.get(&source) != Some(&record) {
                violations.push(Violation::Invented(source, record));
            } else if !seen.insert(source) {
                violations.push(Violation::Repeated(source));
            } else if newest.insert(index, offset) > Some(offset) {
                violations.push(Violation::Reordered(source));
            }
        }
    }
    let missing = inputs.keys().filter(|source| !seen.contains(source));
    violations.extend(missing.copied().map(Violation::Missing));
    violations
}
