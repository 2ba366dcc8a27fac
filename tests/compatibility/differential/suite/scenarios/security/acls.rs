//! CreateAcls, DescribeAcls and DeleteAcls, which have the same versions.

use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::delete_acls::{DeleteAclsFilter, DeleteAclsRequest};

use super::rights::*;
use crate::scenarios::prelude::*;

type Change<T> = (&'static str, fn(&mut T));

pub fn creating(probe: &mut Probe) -> Result<()> {
    let user = &probe.name("user");
    let usual = allow(user, "Read", (ON_TOPIC, LITERAL, &probe.name("topic")));
    let changes: &[Change<AclCreation>] = &[
        ("a usual one", |_| {}),
        ("the same again", |_| {}),
        ("any resource", |it| it.resource_type = ANY),
        ("an unknown resource", |it| it.resource_type = 99),
        ("a token", |it| it.resource_type = 6),
        ("a user", |it| it.resource_type = 7),
        ("another cluster", |it| it.resource_type = ON_CLUSTER),
        ("no name", |it| it.resource_name.clear()),
        ("any pattern", |it| it.resource_pattern_type = ANY),
        ("a matching pattern", |it| it.resource_pattern_type = MATCH),
        ("any operation", |it| it.operation = ANY),
        ("an unknown operation", |it| it.operation = 99),
        ("an operation that topics lack", |it| it.operation = 9),
        ("any permission", |it| it.permission_type = ANY),
        ("a principal without a type", |it| it.principal = "ann".into()),
        ("no principal", |it| it.principal.clear()),
        ("no host", |it| it.host.clear()),
        ("a host's name", |it| it.host = "example.invalid".into()),
        ("a range", |it| it.host = "192.0.2.0/24".into()),
        ("a range that starts late", |it| it.host = "192.0.2.7/24".into()),
        ("a range that is too narrow", |it| it.host = "192.0.2.0/33".into()),
    ];
    for &(case, change) in changes {
        probe.check(case, &CreateAclsRequest { creations: vec![with(usual.clone(), change)] });
    }
    let creations = vec![
        with(usual.clone(), |it| it.resource_name.clear()),
        with(usual, |it| it.operation += 1),
    ];
    probe.check("a bad one and a good one", &CreateAclsRequest { creations });
    probe.check("none", &CreateAclsRequest::default());
    probe.settle()?;
    probe.check("what was stored", &describe(all_of(user)));
    Ok(())
}

pub fn selecting(probe: &mut Probe) -> Result<()> {
    let [user, a, ab] = &["user", "a", "ab"].map(|it| probe.name(it));
    let acls = [
        allow(user, "Read", (ON_TOPIC, LITERAL, ab)),
        allow(user, "All", (ON_TOPIC, LITERAL, ab)),
        allow(user, "Read", (ON_TOPIC, PREFIXED, ab)),
        allow(user, "Write", (ON_TOPIC, PREFIXED, a)),
        allow(user, "Read", (ON_TOPIC, LITERAL, "*")),
        with(allow(user, "Read", (ON_GROUP, LITERAL, ab)), |it| it.permission_type = DENY),
        with(allow(user, "Read", (ON_GROUP, LITERAL, a)), |it| it.host = "192.0.2.1".into()),
    ];
    let named = with(all_of(user), |it| it.resource_name_filter = Some(ab.clone()));
    let changes: &[Change<DeleteAclsFilter>] = &[
        ("a name", |_| {}),
        ("any name", |it| it.resource_name_filter = None),
        ("the wildcard", |it| it.resource_name_filter = Some("*".into())),
        ("an empty name", |it| it.resource_name_filter = Some(String::new())),
        ("literals", |it| it.pattern_type_filter = LITERAL),
        ("prefixes", |it| it.pattern_type_filter = PREFIXED),
        ("all that match", |it| it.pattern_type_filter = MATCH),
        ("groups", |it| it.resource_type_filter = ON_GROUP),
        ("reading", |it| it.operation = 3),
        ("denials", |it| it.permission_type = DENY),
        ("a host", |it| {
            (it.host_filter, it.resource_name_filter) = (Some("192.0.2.1".into()), None)
        }),
        ("an unknown operation", |it| it.operation = 99),
        ("an unknown pattern", |it| it.pattern_type_filter = 0),
    ];
    grant(probe, &acls)?;
    for &(case, change) in changes {
        let request = describe(with(named.clone(), change));
        probe.check_at(probe.version(), &format!("describing {case}"), &request);
    }
    for (case, filters) in [
        ("no filter", vec![]),
        ("one", vec![exactly(&acls[0])]),
        ("the same again", vec![exactly(&acls[0])]),
        ("an unknown operation", vec![with(named.clone(), |it| it.operation = 99)]),
        ("two that overlap", vec![named.clone(), with(named, |it| it.pattern_type_filter = MATCH)]),
        ("the rest", vec![all_of(user)]),
    ] {
        probe.check(&format!("deleting {case}"), &DeleteAclsRequest { filters });
    }
    Ok(())
}
