//! DescribeUserScramCredentials and AlterUserScramCredentials.

use std::collections::BTreeMap;

use klamm_metadata::access::Operation::{Alter, Describe};
use klamm_metadata::{Command, CredentialChange};
use klamm_security::scram::{Credential, Hash, ITERATIONS};
use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
    AlterUserScramCredentialsResult, ScramCredentialUpsertion,
};
use klamm_wire::messages::describe_user_scram_credentials::{
    CredentialInfo, DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
    DescribeUserScramCredentialsResult,
};
use klamm_wire::{ApiError, ErrorCode};

use crate::api::controller::{self, DEFAULT_TIMEOUT, code_and_message};
use crate::api::{Context, Reply};
use crate::security::Resource;

fn repeated() -> ApiError {
    ApiError::new(ErrorCode::DUPLICATE_RESOURCE, "one request can name a user only once")
}

fn unacceptable(cause: impl Into<String>) -> ApiError {
    ApiError::new(ErrorCode::UNACCEPTABLE_CREDENTIAL, cause)
}

pub fn describe(
    context: Context,
    request: DescribeUserScramCredentialsRequest,
    reply: Reply<DescribeUserScramCredentialsRequest>,
) {
    let allowed = reply.access.require(Describe, Resource::Cluster);
    let hosted = context.hosted();
    let all = hosted.image().credentials();
    let mut asked = BTreeMap::new();
    for user in request.users.iter().flatten() {
        asked.entry(&user.name).and_modify(|it| *it = Err(repeated())).or_insert(Ok(()));
    }
    if asked.is_empty() && allowed.is_ok() {
        asked.extend(all.keys().map(|user| (user, Ok(()))));
    }
    let results = asked.into_iter().map(|(user, is_single)| {
        let unknown = || ApiError::new(ErrorCode::RESOURCE_NOT_FOUND, "the user has no password");
        let found = allowed.clone().and(is_single).and_then(|()| all.get(user).ok_or_else(unknown));
        let (error_code, error_message) = code_and_message(&found);
        let infos = found.into_iter().flatten().map(|(&hash, credential)| CredentialInfo {
            mechanism: hash as i8,
            iterations: credential.iterations as i32,
        });
        let (user, credential_infos) = (user.clone(), infos.collect());
        DescribeUserScramCredentialsResult { user, error_code, error_message, credential_infos }
    });
    let ((error_code, error_message), results) = (code_and_message(&allowed), results.collect());
    reply.send(&DescribeUserScramCredentialsResponse {
        error_code,
        error_message,
        results,
        ..Default::default()
    });
}

pub fn alter(
    context: Context,
    request: AlterUserScramCredentialsRequest,
    reply: Reply<AlterUserScramCredentialsRequest>,
) {
    let allowed = reply.access.require(Alter, Resource::Cluster);
    let deletions = (request.deletions.into_iter())
        .map(|it| (it.name, hash(it.mechanism).map(|hash| (hash, None))));
    let upsertions = request.upsertions.into_iter().map(|it| (it.name.clone(), credential(it)));
    let mut asked = BTreeMap::new();
    for (user, change) in deletions.chain(upsertions) {
        asked.entry(user).and_modify(|it| *it = Err(repeated())).or_insert(change);
    }
    let users: Vec<String> = asked.keys().cloned().collect();
    let changes = asked.into_iter().map(|(user, change)| {
        let (hash, credential) = allowed.clone().and(change)?;
        if user.is_empty() {
            return Err(unacceptable("a user needs a name"));
        }
        Ok(CredentialChange { user, hash, credential })
    });
    controller::ask::<_, ()>(
        context.broker,
        changes,
        Command::AlterCredentials,
        DEFAULT_TIMEOUT,
        |_, outcomes| {
            let results = users.into_iter().zip(outcomes).map(|(user, outcome)| {
                let (error_code, error_message) = code_and_message(&outcome);
                AlterUserScramCredentialsResult { user, error_code, error_message }
            });
            reply.send(&AlterUserScramCredentialsResponse {
                results: results.collect(),
                ..Default::default()
            });
        },
    );
}

fn hash(mechanism: i8) -> Result<Hash, ApiError> {
    let unknown = || format!("{mechanism} is neither SCRAM-SHA-256 nor SCRAM-SHA-512");
    Hash::from_code(mechanism)
        .ok_or_else(|| ApiError::new(ErrorCode::UNSUPPORTED_SASL_MECHANISM, unknown()))
}

/// The salted password, which would be enough to log in with, goes no further than this.
fn credential(given: ScramCredentialUpsertion) -> Result<(Hash, Option<Credential>), ApiError> {
    let hash = hash(given.mechanism)?;
    let iterations = u32::try_from(given.iterations).ok().filter(|it| ITERATIONS.contains(it));
    let (least, most) = ITERATIONS.into_inner();
    let iterations = iterations
        .ok_or_else(|| unacceptable(format!("iterations must be from {least} to {most}")))?;
    if given.salt.is_empty() || given.salted_password.is_empty() {
        return Err(unacceptable("neither the salt nor the salted password may be empty"));
    }
    Ok((
        hash,
        Some(Credential::of_salted(hash, &given.salted_password, given.salt.into(), iterations)),
    ))
}
