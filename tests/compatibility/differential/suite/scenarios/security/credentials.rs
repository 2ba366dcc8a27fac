//! AlterUserScramCredentials and DescribeUserScramCredentials.

use klamm_wire::messages::alter_user_scram_credentials::*;
use klamm_wire::messages::describe_user_scram_credentials::*;

use crate::scenarios::prelude::*;

/// Each is a user and a mechanism, and to be set also its iterations.
pub fn alter(deleted: &[(&str, i8)], set: &[(&str, i8, i32)]) -> AlterUserScramCredentialsRequest {
    let deletions = deleted
        .iter()
        .map(|&(name, mechanism)| ScramCredentialDeletion { name: name.into(), mechanism });
    let upsertions = set.iter().map(|&(name, mechanism, iterations)| ScramCredentialUpsertion {
        name: name.into(),
        mechanism,
        iterations,
        salt: "salt".into(),
        salted_password: vec![7; 32].into(),
    });
    AlterUserScramCredentialsRequest {
        deletions: deletions.collect(),
        upsertions: upsertions.collect(),
    }
}

pub fn describe(users: Option<&[&str]>) -> DescribeUserScramCredentialsRequest {
    let named = |&name: &&str| UserName { name: name.into() };
    DescribeUserScramCredentialsRequest { users: users.map(|it| it.iter().map(named).collect()) }
}

pub fn managing(probe: &mut Probe) -> Result<()> {
    for (case, request) in [
        ("two users", alter(&[], &[("ann", 1, 4096), ("bob", 2, 16384)])),
        ("a second mechanism", alter(&[], &[("ann", 2, 8192)])),
        ("a new password", alter(&[], &[("ann", 1, 5000)])),
        ("nothing", alter(&[], &[])),
        ("both mechanisms at once", alter(&[], &[("cy", 1, 4096), ("cy", 2, 4096)])),
        ("deleting and setting", alter(&[("ann", 1)], &[("ann", 2, 4096)])),
        (
            "iterations out of range",
            alter(&[], &[("cy", 1, 4095), ("di", 1, 16385), ("ed", 1, -1)]),
        ),
        ("unknown mechanisms", alter(&[("ann", 0)], &[("cy", 3, 4096)])),
        ("setting for no name", alter(&[], &[("", 1, 4096)])),
        ("deleting for no name", alter(&[("", 1)], &[])),
        ("deleting what is not there", alter(&[("bob", 1), ("cy", 1)], &[])),
    ] {
        probe.check(case, &request);
    }
    probe.settle()?;
    for users in
        [None, Some(&[][..]), Some(&["ann", "cy"]), Some(&["ann", "bob", "ann"]), Some(&[""])]
    {
        probe.check(&format!("describing {users:?}"), &describe(users));
    }
    probe.check("deleting", &alter(&[("ann", 1), ("bob", 2)], &[]));
    probe.settle()?;
    probe.check("what is left", &describe(None));
    Ok(())
}
