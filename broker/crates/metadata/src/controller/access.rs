//! Changes ACLs, passwords and quotas.

use std::collections::BTreeSet;

use klamm_wire::{ApiError, ErrorCode};

use super::Controller;
use crate::access::{Acl, AclFilter, Entity, EntityName};
use crate::{CredentialChange, QuotaChange, Record, Reply};

/// Of ACLs, of users with a password, and of quotas, each. Every broker holds them all in memory.
const MAX_ACCESS_ENTRIES: usize = 100_000;
/// Of a name, a principal, a host or a salt.
const MAX_TEXT_BYTES: usize = 1000;
/// As in Kafka, of the ACLs that one request deletes.
const MAX_DELETIONS: usize = 10_000;
/// A filter that leaves anything open looks at every ACL, and failovers wait meanwhile.
const MAX_ACLS_SEARCHED: usize = 10_000_000;

type Outcome = Result<(), ApiError>;

impl Controller {
    pub(super) fn create_acls(&mut self, acls: Vec<Acl>) -> Reply {
        Reply::Outcomes(acls.into_iter().map(|acl| self.create_acl(acl)).collect())
    }

    fn create_acl(&mut self, acl: Acl) -> Outcome {
        if let Some(flaw) = acl.flaw() {
            return Err(ApiError::new(ErrorCode::INVALID_REQUEST, flaw));
        }
        if !self.image.acls().contains(&acl) {
            let lengths = [&acl.name, &acl.rule.principal, &acl.rule.host].map(String::len);
            check_room("ACLs", self.image.acls().count(), lengths)?;
            self.emit(Record::AclAdded(acl));
        }
        Ok(())
    }

    /// Each filter reports all that it selects, also what an earlier one has selected.
    pub(super) fn delete_acls(&mut self, filters: &[AclFilter]) -> Result<Reply, ApiError> {
        let acls = self.image.acls().clone();
        let (mut reports, mut room, mut searched) = (Vec::new(), MAX_DELETIONS, 0);
        for filter in filters {
            let selected: Vec<Acl> = match filter.exact() {
                Some(acl) => Vec::from_iter(acls.contains(&acl).then_some(acl)),
                None => {
                    searched += acls.count();
                    acls.matching(filter).take(room + 1).collect()
                }
            };
            if selected.len() > room || searched > MAX_ACLS_SEARCHED {
                let message = format!(
                    "one request deletes at most {MAX_DELETIONS} ACLs; use fewer or narrower filters"
                );
                return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
            }
            room -= selected.len();
            reports.push(selected);
        }
        for acl in reports.iter().flatten().collect::<BTreeSet<_>>() {
            self.emit(Record::AclRemoved(acl.clone()));
        }
        Ok(Reply::DeletedAcls(reports))
    }

    pub(super) fn alter_credentials(&mut self, changes: Vec<CredentialChange>) -> Reply {
        Reply::Outcomes(changes.into_iter().map(|it| self.alter_credential(it)).collect())
    }

    fn alter_credential(&mut self, change: CredentialChange) -> Outcome {
        let CredentialChange { user, hash, credential } = change;
        let all = self.image.credentials();
        let mut credentials = all.get(&user).cloned().unwrap_or_default();
        match credential {
            Some(credential) => {
                let others = all.len() - usize::from(!credentials.is_empty());
                check_room("users", others, [user.len(), credential.salt.len()])?;
                credentials.insert(hash, credential);
            }
            None => {
                credentials.remove(&hash).ok_or_else(|| {
                    let message = "the user has no password for this mechanism";
                    ApiError::new(ErrorCode::RESOURCE_NOT_FOUND, message)
                })?;
            }
        }
        self.emit(Record::Credentials { user, credentials });
        Ok(())
    }

    pub(super) fn alter_quotas(&mut self, changes: Vec<QuotaChange>, validate_only: bool) -> Reply {
        Reply::Outcomes(changes.into_iter().map(|it| self.alter_quota(it, validate_only)).collect())
    }

    fn alter_quota(
        &mut self,
        QuotaChange { entity, edits }: QuotaChange,
        validate_only: bool,
    ) -> Outcome {
        let all = &self.image.quotas().0;
        let old = all.get(&entity).cloned().unwrap_or_default();
        let mut rates = old.clone();
        for (direction, rate) in edits {
            match rate {
                Some(rate) => rates.insert(direction, rate),
                None => rates.remove(&direction),
            };
        }
        if old.is_empty() && !rates.is_empty() {
            check_room("quotas", all.len(), name_lengths(&entity))?;
        }
        if !validate_only && rates != old {
            self.emit(Record::Quota { entity, rates });
        }
        Ok(())
    }
}

fn name_lengths(entity: &Entity) -> [usize; 2] {
    [&entity.user, &entity.client_id].map(|part| match part {
        Some(EntityName::Named(name)) => name.len(),
        _ => 0,
    })
}

fn check_room(what: &str, present: usize, lengths: impl IntoIterator<Item = usize>) -> Outcome {
    let message = if present >= MAX_ACCESS_ENTRIES {
        format!("a cluster holds at most {MAX_ACCESS_ENTRIES} {what}")
    } else if lengths.into_iter().any(|bytes| bytes > MAX_TEXT_BYTES) {
        format!("no part of {what} may have more than {MAX_TEXT_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(ApiError::new(ErrorCode::POLICY_VIOLATION, message))
}
