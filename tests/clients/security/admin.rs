//! An administrator's requests about ACLs, passwords and quotas.

use std::fmt::Debug;

use klamm_metadata::access::{Direction, Operation, PatternType, Permission, ResourceType};
use klamm_security::scram::{Hash, new_salt};
use klamm_wire::Request;
use klamm_wire::messages::alter_client_quotas::{AlterClientQuotasRequest, EntryData, OpData};
use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::describe_client_quotas::EntityData;

use crate::harness::Connection;

/// Every code in a response but NONE, once each, wherever its API keeps them.
pub fn errors(response: &impl Debug) -> Vec<String> {
    let text = format!("{response:?}");
    let codes = text.split("error_code: ").skip(1).filter_map(|it| it.split([',', ' ']).next());
    let mut codes: Vec<_> = codes.filter(|&it| it != "NONE").map(str::to_owned).collect();
    codes.sort();
    codes.dedup();
    codes
}

#[track_caller]
pub fn apply<R: Request<Response: Debug>>(mut connection: Connection, request: &R) {
    let response = connection.call(request);
    assert!(errors(&response).is_empty(), "{response:?}");
}

pub fn allow(user: &str, operation: Operation, topic: &str) -> CreateAclsRequest {
    let creations = vec![AclCreation {
        resource_type: ResourceType::Topic as i8,
        resource_name: topic.into(),
        resource_pattern_type: PatternType::Literal as i8,
        principal: format!("User:{user}"),
        host: "*".into(),
        operation: operation as i8,
        permission_type: Permission::Allow as i8,
    }];
    CreateAclsRequest { creations }
}

pub fn set_password(user: &str, hash: Hash, password: &str) -> AlterUserScramCredentialsRequest {
    let (salt, iterations) = (new_salt(), 4096);
    let upsertions = vec![ScramCredentialUpsertion {
        name: user.into(),
        mechanism: hash as i8,
        iterations,
        salted_password: hash.salted(&password.into(), &salt, iterations as u32).into(),
        salt: salt.into(),
    }];
    AlterUserScramCredentialsRequest { upsertions, ..Default::default() }
}

pub fn delete_password(user: &str, hash: Hash) -> AlterUserScramCredentialsRequest {
    let deletions = vec![ScramCredentialDeletion { name: user.into(), mechanism: hash as i8 }];
    AlterUserScramCredentialsRequest { deletions, ..Default::default() }
}

/// Without a rate, it removes the quota.
pub fn set_quota(
    (kind, name): (&str, &str),
    direction: Direction,
    rate: Option<f64>,
) -> AlterClientQuotasRequest {
    let entity = vec![EntityData { entity_type: kind.into(), entity_name: Some(name.into()) }];
    let ops = vec![OpData {
        key: direction.key().into(),
        value: rate.unwrap_or_default(),
        remove: rate.is_none(),
    }];
    AlterClientQuotasRequest { entries: vec![EntryData { entity, ops }], validate_only: false }
}
