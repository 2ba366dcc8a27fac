//! Any response as a tree, read from its `Debug` text so that no field can be left out.

use std::fmt::{self, Debug, Display};

/// The fields by which an entry of a list is known, best first.
const KEYS: &[&str] = &[
    "name",
    "topic",
    "topic_name",
    "topic_id",
    "resource_name",
    "group_id",
    "transactional_id",
    "member_id",
    "key",
    "feature",
    "api_key",
    "node_id",
    "broker_id",
    "partition_index",
    "partition",
    "partition_id",
    "index",
    "batch_index",
    "base_offset",
    "offset",
    "producer_id",
];
pub const NULL: &str = "null";
pub const NO_TOPIC_ID: &str = "AAAAAAAAAAAAAAAAAAAAAA";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// Text keeps its quotes.
    Leaf(String),
    List(Vec<Value>),
    Struct(Vec<(String, Value)>),
}

impl Value {
    pub fn leaf(value: impl Display) -> Self {
        Self::Leaf(value.to_string())
    }

    pub fn of(value: &impl Debug) -> Self {
        parse(&mut format!("{value:?}").as_str())
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        let Self::Struct(fields) = self else { return None };
        match fields.iter().find(|(field, _)| field == name)? {
            (_, Self::Leaf(text)) => Some(text),
            _ => None,
        }
    }

    /// What this entry of a list is about, such as its topic, or else nothing.
    pub fn key(&self) -> &str {
        let mut fields = KEYS.iter().filter_map(|key| self.field(key));
        let key = fields.find(|text| !matches!(*text, NULL | NO_TOPIC_ID | "\"\""));
        key.unwrap_or_default().trim_matches(['"', '<', '>'])
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaf(text) => f.write_str(text),
            Self::List(entries) => {
                write!(
                    f,
                    "[{}]",
                    entries.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
                )
            }
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{name}: {value}"));
                write!(f, "{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

fn parse(rest: &mut &str) -> Value {
    if skip(rest, "[") {
        let mut entries = Vec::new();
        while !skip(rest, "]") {
            entries.push(parse(rest));
            skip(rest, ", ");
        }
        return Value::List(entries);
    }
    let word = if rest.starts_with('"') || rest.starts_with("b\"") {
        return Value::leaf(take_quoted(rest));
    } else {
        take_word(rest)
    };
    if skip(rest, "(") {
        // `Some` and newtypes add nothing to compare.
        let inner = parse(rest);
        assert!(skip(rest, ")"), "no bracket before {rest}");
        inner
    } else if skip(rest, " { ") {
        let mut fields = Vec::new();
        while !skip(rest, " }") {
            let name = take_word(rest).to_owned();
            assert!(skip(rest, ": "), "no colon before {rest}");
            fields.push((name, parse(rest)));
            skip(rest, ", ");
        }
        Value::Struct(fields)
    } else {
        Value::leaf(if word == "None" { NULL } else { word })
    }
}

fn skip(rest: &mut &str, start: &str) -> bool {
    rest.strip_prefix(start).map(|after| *rest = after).is_some()
}

fn take<'a>(rest: &mut &'a str, bytes: usize) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(bytes);
    taken
}

fn take_word<'a>(rest: &mut &'a str) -> &'a str {
    let end = rest.find([' ', ',', ':', '(', ')', ']']).unwrap_or(rest.len());
    assert!(end > 0, "no word before {rest}");
    take(rest, end)
}

fn take_quoted<'a>(rest: &mut &'a str) -> &'a str {
    let mut end = rest.find('"').expect("it starts with one") + 1;
    loop {
        match rest.as_bytes()[end] {
            b'"' => return take(rest, end + 1),
            b'\\' => end += 2,
            _ => end += 1,
        }
    }
}
