//! Gives the users their rights, and asks the same of each.

use anyhow::ensure;
use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::delete_acls::{DeleteAclsFilter, DeleteAclsRequest};
use klamm_wire::messages::describe_acls::DescribeAclsRequest;

use crate::drive::probe::Compared;
use crate::drive::users::{Caller, HOLDERS, NOBODY};
use crate::scenarios::prelude::*;

pub const ANY: i8 = 1;
pub const ON_TOPIC: i8 = 2;
pub const ON_GROUP: i8 = 3;
pub const ON_CLUSTER: i8 = 4;
pub const ON_ID: i8 = 5;
pub const MATCH: i8 = 2;
pub const LITERAL: i8 = 3;
pub const PREFIXED: i8 = 4;
pub const DENY: i8 = 2;
pub const ALLOW: i8 = 3;
pub const CLUSTER_NAME: &str = "kafka-cluster";

/// From code 2 on.
pub const OPERATIONS: [&str; 11] = [
    "All",
    "Read",
    "Write",
    "Create",
    "Delete",
    "Alter",
    "Describe",
    "ClusterAction",
    "DescribeConfigs",
    "AlterConfigs",
    "IdempotentWrite",
];

pub fn allow(user: &str, operation: &str, (kind, pattern, name): (i8, i8, &str)) -> AclCreation {
    AclCreation {
        resource_type: kind,
        resource_name: name.into(),
        resource_pattern_type: pattern,
        principal: format!("User:{user}"),
        host: "*".into(),
        operation: 2 + OPERATIONS.iter().position(|&it| it == operation).expect("known") as i8,
        permission_type: ALLOW,
    }
}

pub fn exactly(acl: &AclCreation) -> DeleteAclsFilter {
    DeleteAclsFilter {
        resource_type_filter: acl.resource_type,
        resource_name_filter: Some(acl.resource_name.clone()),
        pattern_type_filter: acl.resource_pattern_type,
        principal_filter: Some(acl.principal.clone()),
        host_filter: Some(acl.host.clone()),
        operation: acl.operation,
        permission_type: acl.permission_type,
    }
}

pub fn all_of(user: &str) -> DeleteAclsFilter {
    DeleteAclsFilter {
        resource_type_filter: ANY,
        pattern_type_filter: ANY,
        principal_filter: Some(format!("User:{user}")),
        operation: ANY,
        permission_type: ANY,
        ..default()
    }
}

pub fn describe(filter: DeleteAclsFilter) -> DescribeAclsRequest {
    DescribeAclsRequest {
        resource_type_filter: filter.resource_type_filter,
        resource_name_filter: filter.resource_name_filter,
        pattern_type_filter: filter.pattern_type_filter,
        principal_filter: filter.principal_filter,
        host_filter: filter.host_filter,
        operation: filter.operation,
        permission_type: filter.permission_type,
    }
}

/// Returns once the broker enforces them.
pub fn grant(probe: &mut Probe, acls: &[AclCreation]) -> Result<()> {
    let results = probe.call(&CreateAclsRequest { creations: acls.into() })?.results;
    ensure!(results.iter().all(|it| it.error_code.is_ok()), "cannot create ACLs: {results:?}");
    await_presence(probe, acls, true)
}

pub fn revoke(probe: &mut Probe, acls: &[AclCreation]) -> Result<()> {
    probe.call(&DeleteAclsRequest { filters: acls.iter().map(exactly).collect() })?;
    await_presence(probe, acls, false)
}

fn await_presence(probe: &mut Probe, acls: &[AclCreation], is_present: bool) -> Result<()> {
    acls.iter().try_for_each(|acl| {
        let request = describe(exactly(acl));
        probe.until("an ACL", &request, |it| it.resources.is_empty() != is_present).map(drop)
    })
}

/// Allows each holder its operation, on the cluster or on the names that start with `open`.
pub fn open_up(probe: &mut Probe) -> Result<()> {
    let prefix = probe.name("open");
    let acls = HOLDERS.into_iter().flat_map(|user| match user.strip_prefix("cluster-") {
        Some(operation) => vec![allow(user, operation, (ON_CLUSTER, LITERAL, CLUSTER_NAME))],
        None => {
            [ON_TOPIC, ON_GROUP, ON_ID].map(|it| allow(user, user, (it, PREFIXED, &prefix))).into()
        }
    });
    grant(probe, &acls.collect::<Vec<_>>())
}

/// Topics within the holders' rights and outside them, and names of either kind that no topic has.
pub fn topics(probe: &mut Probe) -> Result<[Topic; 4]> {
    open_up(probe)?;
    let id = probe.unknown_topic().id;
    let [open, closed] = ["open-unknown", "closed-unknown"].map(|it| probe.name(it));
    Ok([
        probe.topic("open", 1)?,
        probe.topic("closed", 1)?,
        Topic { name: open, id },
        Topic { name: closed, id: with(id, |it| it.0 = uuid::Uuid::from_u128(77)) },
    ])
}

/// Every user asks in the newest version. One without rights and one with many ask in all.
pub fn ask_everyone<R: Compared>(probe: &mut Probe, case: &str, request: &R) {
    ask_everyone_since(probe, *R::VERSIONS.start(), case, request);
}

pub fn ask_everyone_since<R: Compared>(probe: &mut Probe, oldest: i16, case: &str, request: &R) {
    ask_everyone_in(probe, oldest..=*R::VERSIONS.end(), case, request);
}

pub fn ask_everyone_in<R: Compared>(
    probe: &mut Probe,
    versions: std::ops::RangeInclusive<i16>,
    case: &str,
    request: &R,
) {
    for user in [NOBODY].into_iter().chain(HOLDERS) {
        probe.act_as(Caller::User(user));
        let is_thorough = matches!(user, NOBODY | "All");
        for version in versions.clone().filter(|it| is_thorough || it == versions.end()) {
            probe.check_at(version, &format!("{} {case}, as {user}", R::KEY), request);
        }
    }
    probe.act_as(Caller::Administrator);
}
