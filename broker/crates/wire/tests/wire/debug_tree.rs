//! Compares our structs with the oracle's field by field, by name, through their `Debug` output.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::iter::Peekable;

use klamm_wire::{ErrorCode, TopicId};

/// Fields that only one side declares: they belong to versions that the other does not have.
const UNSHARED: &[&str] = &[
    "ApiVersionsRequest.cluster_id",
    "ApiVersionsRequest.node_id",
    "DeletableGroupResult.error_message",
    "DescribeLogDirsResult.is_cordoned",
    "InitProducerIdRequest.enable_2_pc",
    "InitProducerIdRequest.keep_prepared_txn",
    "InitProducerIdResponse.ongoing_txn_producer_epoch",
    "InitProducerIdResponse.ongoing_txn_producer_id",
    "TxnOffsetCommitRequestTopic.topic_id",
    "TxnOffsetCommitResponseTopic.topic_id",
    "WritableTxnMarker.transaction_version",
    "WritableTxnMarkerTopic.leader_epochs",
];

/// Fields that Kafka has renamed since the oracle's release: the struct, the old name and ours.
const RENAMED: &[(&str, &str, &str)] =
    &[("TxnOffsetCommitRequest", "generation_id", "generation_id_or_member_epoch")];

/// Strings in the values must hold only letters.
pub fn assert_same_fields(ours: &impl Debug, theirs: &impl Debug, context: &str) {
    if let Err(difference) = compare(&Tree::of(ours), &Tree::of(theirs), "") {
        panic!("{context}: {difference}\n  ours: {ours:?}\ntheirs: {theirs:?}");
    }
}

#[derive(Debug)]
enum Tree {
    Struct(String, BTreeMap<String, Tree>),
    List(Vec<Tree>),
    Leaf(String),
}

impl Tree {
    fn of(value: &impl Debug) -> Self {
        let mut spaced = String::new();
        for character in format!("{value:?}").chars() {
            match character {
                ',' | ':' => spaced.push(' '),
                '(' | ')' | '[' | ']' | '{' | '}' => spaced.extend([' ', character, ' ']),
                _ => spaced.push(character),
            }
        }
        Self::parse(&mut spaced.split_whitespace().peekable())
    }

    fn parse<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Self {
        let first = tokens.next().unwrap();
        if let Some(end) = [("[", "]"), ("{", "}")].iter().find(|pair| pair.0 == first) {
            let mut elements = Vec::new();
            while tokens.next_if_eq(&end.1).is_none() {
                elements.push(Self::parse(tokens));
            }
            Self::List(elements)
        } else if tokens.next_if_eq(&"(").is_some() {
            // `Some` and newtypes add nothing to compare.
            let inner = Self::parse(tokens);
            assert_eq!(tokens.next(), Some(")"));
            inner
        } else if tokens.next_if_eq(&"{").is_some() {
            let mut fields = BTreeMap::new();
            while let Some(name) = tokens.next().filter(|&token| token != "}") {
                let renamed = RENAMED.iter().find(|&&(of, old, _)| (of, old) == (first, name));
                fields.insert(renamed.map_or(name, |it| it.2).to_owned(), Self::parse(tokens));
            }
            fields.remove("unknown_tagged_fields");
            Self::Struct(first.to_owned(), fields)
        } else {
            Self::Leaf(first.to_owned())
        }
    }
}

fn compare(ours: &Tree, theirs: &Tree, field: &str) -> Result<(), String> {
    match (ours, theirs) {
        (Tree::Struct(name, ours), Tree::Struct(their_name, theirs)) if name == their_name => {
            for field in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
                let field_path = format!("{name}.{field}");
                match (ours.get(field), theirs.get(field)) {
                    (Some(ours), Some(theirs)) => compare(ours, theirs, &field_path)?,
                    _ if UNSHARED.contains(&field_path.as_str()) => {}
                    _ => return Err(format!("only one side has {field_path}")),
                }
            }
            Ok(())
        }
        (Tree::List(ours), Tree::List(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).try_for_each(|(ours, theirs)| compare(ours, theirs, field))
        }
        (Tree::Leaf(ours), Tree::List(theirs)) if ours == "None" && theirs.is_empty() => Ok(()),
        (Tree::Leaf(ours), Tree::Leaf(theirs)) if same_leaf(ours, theirs, field) => Ok(()),
        _ => Err(format!("{field} is {ours:?}, not {theirs:?}")),
    }
}

fn same_leaf(ours: &str, theirs: &str, field: &str) -> bool {
    match (ours, theirs) {
        _ if ours == theirs => true,
        // Our defaults for what a version lacks. Values that were sent are also compared as bytes.
        ("-1", "0") | ("None", "\"\"") => true,
        ("b\"\"", "None") => field.ends_with(".records"),
        _ if field.ends_with("error_code") => {
            ErrorCode(theirs.parse().unwrap()).to_string() == ours
        }
        _ if field.ends_with(".topic_id") => TopicId(theirs.parse().unwrap()).to_string() == ours,
        _ => false,
    }
}
