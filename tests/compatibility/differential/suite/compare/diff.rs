//! Where two answers differ.

use super::value::Value;

const ABSENT: &str = "absent";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Difference {
    /// Such as `topics[orders].partitions[0].error_code`, or `answer` for the whole.
    pub field: String,
    pub kafka: String,
    pub klamm: String,
}

pub fn differences(kafka: &Value, klamm: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    compare("", Some(kafka), Some(klamm), &mut found);
    found
}

fn compare(path: &str, kafka: Option<&Value>, klamm: Option<&Value>, found: &mut Vec<Difference>) {
    let has_structs = |entries: &[Value]| matches!(entries.first(), Some(Value::Struct(_)));
    match (kafka, klamm) {
        _ if kafka == klamm => {}
        (Some(Value::Struct(kafka)), Some(Value::Struct(klamm))) => {
            pair_up(&named(kafka), &named(klamm), |name, kafka, klamm| {
                compare(format!("{path}.{name}").trim_start_matches('.'), kafka, klamm, found);
            });
        }
        (Some(Value::List(kafka)), Some(Value::List(klamm)))
            if has_structs(kafka) || has_structs(klamm) =>
        {
            let (kafka, klamm) = (keyed(kafka), keyed(klamm));
            let orders = (shared_keys(&kafka, &klamm), shared_keys(&klamm, &kafka));
            if orders.0 != orders.1 {
                let (kafka, klamm) = (orders.0.join(", "), orders.1.join(", "));
                found.push(Difference { field: format!("{path}.order"), kafka, klamm });
            }
            pair_up(&kafka, &klamm, |key, kafka, klamm| {
                compare(&format!("{path}[{key}]"), kafka, klamm, found);
            });
        }
        _ => {
            let show = |value: Option<&Value>| value.map_or(ABSENT.into(), Value::to_string);
            let field = if path.is_empty() { "answer" } else { path }.to_owned();
            found.push(Difference { field, kafka: show(kafka), klamm: show(klamm) });
        }
    }
}

type Keyed<'a> = (String, &'a Value);

fn named(fields: &[(String, Value)]) -> Vec<Keyed<'_>> {
    fields.iter().map(|(name, value)| (name.clone(), value)).collect()
}

/// The second entry with a key is `key#2`.
fn keyed(entries: &[Value]) -> Vec<Keyed<'_>> {
    let keys: Vec<_> = entries.iter().map(Value::key).collect();
    let numbered = |position: usize| {
        let key = keys[position];
        match keys[..position].iter().filter(|&&earlier| earlier == key).count() {
            0 => key.to_owned(),
            earlier => format!("{key}#{}", earlier + 1),
        }
    };
    (0..keys.len()).map(numbered).zip(entries).collect()
}

fn find<'a>(entries: &[Keyed<'a>], key: &str) -> Option<&'a Value> {
    entries.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
}

fn shared_keys(entries: &[Keyed], others: &[Keyed]) -> Vec<String> {
    entries.iter().map(|entry| entry.0.clone()).filter(|key| find(others, key).is_some()).collect()
}

fn pair_up(
    kafka: &[Keyed],
    klamm: &[Keyed],
    mut visit: impl FnMut(&str, Option<&Value>, Option<&Value>),
) {
    for (key, value) in kafka {
        visit(key, Some(value), find(klamm, key));
    }
    for (key, value) in klamm.iter().filter(|(key, _)| find(kafka, key).is_none()) {
        visit(key, None, Some(value));
    }
}
