//! ACLs against a naive reading of Kafka's rules, the ranking of quotas, and their stored form.

use klamm_metadata::access::{
    Acl, Asker, Direction, Entity, EntityName, Operation, PatternType, Permission, ResourceType,
    Rule, Ruling,
};
use klamm_metadata::{Image, Record};
use proptest::prelude::*;
use proptest::sample::select;

use crate::seeded;

const ASKER: (&str, [u8; 4]) = ("User:ann", [10, 0, 0, 1]);
/// The first three fit the asker.
const HOSTS: [&str; 5] = ["*", "10.0.0.1", "10.0.0.0/24", "10.0.0.2", "10.1.0.0/16"];

fn operations() -> impl Strategy<Value = Operation> {
    use Operation::*;
    select(vec![All, Read, Write, Describe, DescribeConfigs, AlterConfigs])
}

fn acls() -> impl Strategy<Value = Acl> {
    let parts = (
        select(vec![ResourceType::Topic, ResourceType::Topic, ResourceType::Group]),
        select(vec![PatternType::Literal, PatternType::Prefixed]),
        "[aéè]{1,3}|\\*",
        select(vec!["User:ann", "User:*", "User:bob", "Group:*"]),
        select(HOSTS.to_vec()),
        operations(),
        select(vec![Permission::Allow, Permission::Allow, Permission::Deny]),
    );
    parts.prop_map(|(resource, pattern, name, principal, host, operation, permission)| {
        let rule = Rule { principal: principal.into(), host: host.into(), operation, permission };
        Acl { resource, pattern, name, rule }
    })
}

fn naive(acls: &[Acl], asked: Operation, topic: &str) -> Ruling {
    use Operation::*;
    let covering = acls.iter().filter(|it| it.resource == ResourceType::Topic && it.covers(topic));
    let says = |permission, operations: &[Operation]| {
        covering.clone().any(|Acl { rule, .. }| {
            [ASKER.0, "User:*"].contains(&rule.principal.as_str())
                && HOSTS[..3].contains(&rule.host.as_str())
                && rule.permission == permission
                && operations.contains(&rule.operation)
        })
    };
    let implying: &[_] = match asked {
        Describe => &[Read, Write],
        DescribeConfigs => &[AlterConfigs],
        _ => &[],
    };
    if covering.clone().next().is_none() {
        Ruling::Unguarded
    } else if !says(Permission::Deny, &[All, asked])
        && says(Permission::Allow, &[&[All, asked], implying].concat())
    {
        Ruling::Allowed
    } else {
        Ruling::Denied
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_index_rules_as_a_scan_of_all_acls_does(
        added in prop::collection::vec(acls(), 0..30),
        removed in 0..10usize,
        asked in prop::collection::vec((operations(), "[aéè]{0,4}"), 20),
    ) {
        let gone = &added[..removed.min(added.len())];
        let records = added.iter().cloned().map(Record::AclAdded);
        let image = Image::from(Vec::from_iter(records.chain(gone.iter().cloned().map(Record::AclRemoved))));
        prop_assert_eq!(&Image::from(image.snapshot()), &image);

        let left: Vec<Acl> = added.iter().filter(|it| !gone.contains(it)).cloned().collect();
        let asker = Asker { principal: ASKER.0, address: ASKER.1.into() };
        for (operation, topic) in asked {
            let ruling = image.acls().rule_on(asker, operation, ResourceType::Topic, &topic);
            prop_assert_eq!(ruling, naive(&left, operation, &topic), "{:?} {}", operation, topic);
            if (operation, ruling) == (Operation::Write, Ruling::Allowed) {
                prop_assert!(image.acls().allow_any(asker, operation, ResourceType::Topic));
            }
        }
    }
}

#[test]
fn the_most_specific_quota_applies_and_the_user_counts_before_the_client_id() {
    let ranked =
        |name: &str| [Some(EntityName::Named(name.into())), Some(EntityName::Default), None];
    let entities = ranked("ann")
        .into_iter()
        .flat_map(|user| ranked("app").map(|client_id| Entity { user: user.clone(), client_id }));
    let quota = |(entity, rate)| Record::Quota { entity, rates: [(Direction::Fetch, rate)].into() };
    let records: Vec<_> = entities.zip(1..=8).map(quota).collect();
    for first in 0..8 {
        let image = Image::from(records[first..].to_vec());
        let rate = |direction| image.quotas().find("ann", "app", direction).map(|(_, rate)| rate);
        assert_eq!(
            (rate(Direction::Fetch), rate(Direction::Produce)),
            (Some(first as u64 + 1), None)
        );
    }
}
