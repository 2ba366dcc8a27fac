//! Admin calls about ACLs, passwords and quotas.

use klamm_metadata::access::{Acl, Direction, Rates};
use klamm_security::Secret;
use klamm_security::scram::{Hash, ITERATIONS, new_salt};
use klamm_wire::ErrorCode;
use klamm_wire::messages::alter_client_quotas::{AlterClientQuotasRequest, EntryData, OpData};
use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::delete_acls::{DeleteAclsFilter, DeleteAclsRequest};
use klamm_wire::messages::describe_client_quotas::EntityData;

use super::{Admin, AdminError, check, only};

/// Below what a broker deletes at once.
const ACLS_PER_REQUEST: usize = 5000;

impl Admin<'_> {
    pub async fn create_acls(&self, acls: &[Acl]) -> Result<(), AdminError> {
        for acls in acls.chunks(ACLS_PER_REQUEST) {
            let creations =
                acls.iter().cloned().map(|Acl { resource, pattern, name, rule }| AclCreation {
                    resource_type: resource as i8,
                    resource_name: name,
                    resource_pattern_type: pattern as i8,
                    principal: rule.principal,
                    host: rule.host,
                    operation: rule.operation as i8,
                    permission_type: rule.permission as i8,
                });
            let results =
                self.write(&CreateAclsRequest { creations: creations.collect() }).await?.results;
            results.into_iter().try_for_each(|it| check(it.error_code, it.error_message))?;
        }
        Ok(())
    }

    pub async fn delete_acls(&self, acls: &[Acl]) -> Result<(), AdminError> {
        for acls in acls.chunks(ACLS_PER_REQUEST) {
            let filters = acls.iter().cloned().map(|Acl { resource, pattern, name, rule }| {
                DeleteAclsFilter {
                    resource_type_filter: resource as i8,
                    resource_name_filter: Some(name),
                    pattern_type_filter: pattern as i8,
                    principal_filter: Some(rule.principal),
                    host_filter: Some(rule.host),
                    operation: rule.operation as i8,
                    permission_type: rule.permission as i8,
                }
            });
            let results =
                self.write(&DeleteAclsRequest { filters: filters.collect() }).await?.filter_results;
            results.into_iter().try_for_each(|it| check(it.error_code, it.error_message))?;
        }
        Ok(())
    }

    /// Without a password, it removes the user's.
    pub async fn set_password(
        &self,
        user: &str,
        hash: Hash,
        password: Option<&Secret>,
    ) -> Result<(), AdminError> {
        let (name, mechanism) = (user.to_owned(), hash as i8);
        let mut request = AlterUserScramCredentialsRequest::default();
        match password {
            None => request.deletions.push(ScramCredentialDeletion { name, mechanism }),
            Some(password) => {
                let (salt, iterations) = (new_salt(), *ITERATIONS.start());
                request.upsertions.push(ScramCredentialUpsertion {
                    name,
                    mechanism,
                    iterations: iterations as i32,
                    salted_password: hash.salted(password, &salt, iterations).into(),
                    salt: salt.into(),
                });
            }
        }
        match only(self.write(&request).await?.results)? {
            gone if gone.error_code == ErrorCode::RESOURCE_NOT_FOUND => Ok(()),
            result => check(result.error_code, result.error_message),
        }
    }

    /// Replaces all of the user's.
    pub async fn set_quotas(&self, user: &str, rates: &Rates) -> Result<(), AdminError> {
        let ops = Direction::ALL.map(|direction| OpData {
            key: direction.key().to_owned(),
            value: rates.get(&direction).map_or(0.0, |&rate| rate as f64),
            remove: !rates.contains_key(&direction),
        });
        let entity =
            vec![EntityData { entity_type: "user".to_owned(), entity_name: Some(user.to_owned()) }];
        let entries = vec![EntryData { entity, ops: ops.into() }];
        let result = only(
            self.write(&AlterClientQuotasRequest { entries, validate_only: false }).await?.entries,
        )?;
        check(result.error_code, result.error_message)
    }
}
