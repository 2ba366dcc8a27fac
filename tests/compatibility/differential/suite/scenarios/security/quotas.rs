//! AlterClientQuotas and DescribeClientQuotas, which have the same versions.

use klamm_wire::messages::alter_client_quotas::{AlterClientQuotasRequest, EntryData, OpData};
use klamm_wire::messages::describe_client_quotas::{
    ComponentData, DescribeClientQuotasRequest, EntityData,
};

use crate::scenarios::prelude::*;

pub const USER: &str = "user";
const CLIENT: &str = "client-id";
pub const PRODUCE: &str = "producer_byte_rate";
const FETCH: &str = "consumer_byte_rate";

/// An edit without a value removes its quota.
pub fn alter(
    entity: &[(&str, Option<&str>)],
    edits: &[(&str, Option<f64>)],
) -> AlterClientQuotasRequest {
    let entity = entity.iter().map(|&(kind, name)| EntityData {
        entity_type: kind.into(),
        entity_name: name.map(Into::into),
    });
    let ops = edits.iter().map(|&(key, value)| OpData {
        key: key.into(),
        value: value.unwrap_or_default(),
        remove: value.is_none(),
    });
    let entries = vec![EntryData { entity: entity.collect(), ops: ops.collect() }];
    AlterClientQuotasRequest { entries, validate_only: false }
}

pub fn describe(parts: &[(&str, i8, Option<&str>)], strict: bool) -> DescribeClientQuotasRequest {
    let components = parts.iter().map(|&(kind, match_type, name)| ComponentData {
        entity_type: kind.into(),
        match_type,
        _match: name.map(Into::into),
    });
    DescribeClientQuotasRequest { components: components.collect(), strict }
}

pub fn managing(probe: &mut Probe) -> Result<()> {
    let (ann, app, high) = (Some("ann"), Some("app"), Some(1e9));
    let entities = [
        &[(USER, ann)][..],
        &[(USER, None)],
        &[(CLIENT, app)],
        &[(USER, ann), (CLIENT, app)],
        &[(USER, ann), (CLIENT, None)],
    ];
    for entity in entities {
        probe.check(
            &format!("setting {entity:?}"),
            &alter(entity, &[(PRODUCE, high), (FETCH, high)]),
        );
    }
    probe.check("removing one", &alter(entities[0], &[(FETCH, None)]));
    let mut validate = |case: &str, request| {
        probe.check(case, &AlterClientQuotasRequest { validate_only: true, ..request });
    };
    for (case, edits) in [
        ("another rate", &[(PRODUCE, Some(2e9))][..]),
        ("no edits", &[]),
        ("zero", &[(PRODUCE, Some(0.0))]),
        ("a negative rate", &[(PRODUCE, Some(-1.0))]),
        ("a fraction", &[(PRODUCE, Some(1.5))]),
        ("a huge rate", &[(PRODUCE, Some(1e30))]),
        ("a quota twice", &[(PRODUCE, high), (PRODUCE, high)]),
        ("an unknown quota", &[("no_such", high)]),
        ("a quota on request time", &[("request_percentage", Some(50.0))]),
    ] {
        validate(case, alter(entities[0], edits));
    }
    for (case, entity) in [
        ("no entity", &[][..]),
        ("an empty name", &[(USER, Some(""))]),
        ("an unknown kind", &[("no-such", ann)]),
        ("a user and an address", &[(USER, ann), ("ip", None)]),
    ] {
        validate(case, alter(entity, &[(PRODUCE, high)]));
    }
    validate(
        "a quota on connections",
        alter(&[("ip", None)], &[("connection_creation_rate", Some(9.0))]),
    );
    probe.settle()?;

    for parts in [
        &[][..],
        &[(USER, 0, ann)],
        &[(USER, 1, None)],
        &[(USER, 2, None)],
        &[(CLIENT, 2, None)],
        &[(USER, 0, ann), (CLIENT, 1, None)],
        &[(USER, 0, None)],
        &[(USER, 1, ann)],
        &[(USER, 9, None)],
        &[(USER, 2, None), (USER, 2, None)],
        &[("ip", 2, None)],
        &[("ip", 2, None), (USER, 2, None)],
        &[("no-such", 2, None)],
        &[("", 2, None)],
    ] {
        for strict in [false, true] {
            let case = format!("describing {parts:?}, strict: {strict}");
            probe.check_at(probe.version(), &case, &describe(parts, strict));
        }
    }
    for entity in entities {
        probe.call(&alter(entity, &[(PRODUCE, None), (FETCH, None)]))?;
    }
    probe.settle()?;
    probe.check("after removing all", &describe(&[], false));
    Ok(())
}
