//! Brings what the brokers hold of one user in line with what is wanted.

use std::collections::BTreeSet;

use klamm_metadata::Image;
use klamm_metadata::access::{
    Acl, AclFilter, Entity, EntityName, Operation, PatternType, Permission, Rates, ResourceType,
    Rule, WILDCARD,
};
use klamm_security::Secret;
use klamm_security::scram::Hash;

use crate::admin::{Admin, AdminError};

const PRINCIPAL: &str = "User:";
/// An ACL about this has no effect. It marks its principal as the operator's, so that a User which
/// went while the operator was away is revoked all the same, and none needs a finalizer.
const MARK: &str = "klamm.dev/managed";

pub fn principal(user: &str) -> String {
    format!("{PRINCIPAL}{user}")
}

fn mark(user: &str) -> Acl {
    let (host, operation) = (WILDCARD.to_owned(), Operation::DescribeTokens);
    let rule = Rule { principal: principal(user), host, operation, permission: Permission::Deny };
    Acl { resource: ResourceType::User, pattern: PatternType::Literal, name: MARK.to_owned(), rule }
}

/// The users that the operator has made.
pub fn marked(image: &Image) -> Vec<String> {
    let marks = AclFilter {
        resource: Some(ResourceType::User),
        name: Some(MARK.into()),
        ..Default::default()
    };
    let marks = image.acls().matching(&marks);
    marks.filter_map(|acl| acl.rule.principal.strip_prefix(PRINCIPAL).map(str::to_owned)).collect()
}

pub struct Wanted {
    pub acls: BTreeSet<Acl>,
    pub rates: Rates,
    pub password: Option<Secret>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    CreateAcls(Vec<Acl>),
    DeleteAcls(Vec<Acl>),
    SetQuotas(Rates),
    SetPassword(Hash, Option<Secret>),
}

/// Without `wanted`, the user is revoked. The mark comes first and goes last, so a crash strands
/// nothing. No step in between allows what neither the old rules nor the new ones do, and none that
/// the brokers might refuse comes before a withdrawal.
pub fn steps(user: &str, wanted: Option<Wanted>, image: &Image) -> Vec<Step> {
    let (mark, is_wanted) = (mark(user), wanted.is_some());
    let Wanted { acls, rates, password } =
        wanted.unwrap_or(Wanted { acls: BTreeSet::new(), rates: Rates::new(), password: None });
    let own = AclFilter { principal: Some(principal(user)), ..AclFilter::default() };
    let mut present: BTreeSet<Acl> = image.acls().matching(&own).collect();
    let is_marked = present.remove(&mark);
    let is_denial = |acl: &Acl| acl.rule.permission == Permission::Deny;
    let (new_denials, new_grants): (Vec<_>, _) =
        acls.difference(&present).cloned().partition(is_denial);
    let (old_denials, old_grants): (Vec<_>, _) =
        present.difference(&acls).cloned().partition(is_denial);

    let new_mark = Vec::from_iter((is_wanted && !is_marked).then(|| mark.clone()));
    let mut steps = vec![Step::DeleteAcls(old_grants), Step::CreateAcls(new_mark)];
    for hash in Hash::ALL {
        let is_current =
            match (image.credentials().get(user).and_then(|it| it.get(&hash)), &password) {
                (Some(stored), Some(password)) => stored.is_of(hash, password),
                (stored, password) => stored.is_none() && password.is_none(),
            };
        steps.extend((!is_current).then(|| Step::SetPassword(hash, password.clone())));
    }
    let entity = Entity { user: Some(EntityName::Named(user.to_owned())), client_id: None };
    if image.quotas().0.get(&entity).cloned().unwrap_or_default() != rates {
        steps.push(Step::SetQuotas(rates));
    }
    let old_mark = Vec::from_iter((!is_wanted && is_marked).then_some(mark));
    steps.extend([new_denials, new_grants].map(Step::CreateAcls));
    steps.push(Step::DeleteAcls([old_denials, old_mark].concat()));
    steps.retain(
        |step| !matches!(step, Step::CreateAcls(acls) | Step::DeleteAcls(acls) if acls.is_empty()),
    );
    steps
}

pub async fn take(user: &str, steps: &[Step], admin: &Admin<'_>) -> Result<(), AdminError> {
    for step in steps {
        match step {
            Step::CreateAcls(acls) => admin.create_acls(acls).await,
            Step::DeleteAcls(acls) => admin.delete_acls(acls).await,
            Step::SetQuotas(rates) => admin.set_quotas(user, rates).await,
            Step::SetPassword(hash, password) => {
                admin.set_password(user, *hash, password.as_ref()).await
            }
        }?;
    }
    Ok(())
}
