//! How ACLs combine, as the authorised operations and InitProducerId show it.

use klamm_wire::messages::create_acls::AclCreation;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;

use super::rights::*;
use crate::drive::users::{CHANGING, Caller, SUPER_USER};
use crate::scenarios::prelude::*;

pub fn rules(probe: &mut Probe) -> Result<()> {
    let [a, ab, abc, b] = &["a", "ab", "abc", "b"].map(|it| probe.name(it));
    let described =
        with(metadata(&[a, ab, abc, b]), |it| it.include_topic_authorized_operations = true);
    let literal = |operation, name: &str| allow(CHANGING, operation, (ON_TOPIC, LITERAL, name));
    let prefixed = |operation, name: &str| allow(CHANGING, operation, (ON_TOPIC, PREFIXED, name));
    let deny = |acl| AclCreation { permission_type: DENY, ..acl };
    let from = |host: &str, acl| AclCreation { host: host.into(), ..acl };
    let of = |principal: &str, acl| AclCreation { principal: principal.into(), ..acl };
    let writes = || literal("Write", ab);

    for (case, acls) in [
        ("a literal", vec![writes()]),
        ("a prefix", vec![prefixed("Write", ab)]),
        ("the wildcard", vec![literal("Write", "*")]),
        ("a star as a prefix", vec![prefixed("Write", "*")]),
        ("a star after a name", vec![literal("Write", &format!("{a}*"))]),
        (
            "nested prefixes",
            vec![prefixed("Read", a), prefixed("Alter", ab), prefixed("Delete", abc)],
        ),
        ("a group of that name", vec![allow(CHANGING, "All", (ON_GROUP, LITERAL, ab))]),
        (
            "implied rights",
            vec![literal("AlterConfigs", a), literal("Describe", a), literal("Create", b)],
        ),
        ("a literal, denied", vec![writes(), deny(writes())]),
        ("a literal under a denied prefix", vec![writes(), deny(prefixed("Write", a))]),
        ("a literal under a denied wildcard", vec![writes(), deny(literal("All", "*"))]),
        ("a prefix but for a literal", vec![prefixed("Write", ab), deny(writes())]),
        ("a prefix but for a longer one", vec![prefixed("All", a), deny(prefixed("Write", ab))]),
        ("a prefix under a denied one", vec![prefixed("Write", ab), deny(prefixed("Write", a))]),
        ("the wildcard but for a prefix", vec![literal("All", "*"), deny(prefixed("All", ab))]),
        ("the wildcard, denied", vec![literal("Write", "*"), deny(literal("Write", "*"))]),
        ("a denial that implies nothing", vec![literal("All", ab), deny(literal("Read", ab))]),
        ("an implied right, denied", vec![writes(), deny(literal("Describe", ab))]),
        // Others run meanwhile, so everyone must not gain the right to write.
        ("every user", vec![of("User:*", literal("Read", ab))]),
        ("every user, denied", vec![writes(), of("User:*", deny(writes()))]),
        ("another kind of principal", vec![of(&format!("Group:{CHANGING}"), writes())]),
        ("this host", vec![from("127.0.0.1", writes())]),
        ("another host", vec![from("192.0.2.1", writes())]),
        ("this host by name", vec![from("localhost", writes())]),
        ("this range", vec![from("127.0.0.0/8", writes())]),
        ("another range", vec![from("192.0.2.0/24", writes()), from("2001:db8::/32", writes())]),
        ("this range, denied", vec![writes(), from("127.0.0.0/30", deny(writes()))]),
        ("another host, denied", vec![writes(), from("192.0.2.1", deny(writes()))]),
    ] {
        grant(probe, &acls)?;
        probe.act_as(Caller::User(CHANGING));
        probe.check(case, &described);
        probe.check(&format!("a producer id with {case}"), &InitProducerIdRequest::default());
        probe.act_as(Caller::Administrator);
        revoke(probe, &acls)?;
    }
    grant(probe, &[deny(allow(SUPER_USER, "All", (ON_TOPIC, LITERAL, ab)))])?;
    probe.act_as(Caller::User(SUPER_USER));
    probe.check("a super user, denied", &described);
    Ok(())
}
