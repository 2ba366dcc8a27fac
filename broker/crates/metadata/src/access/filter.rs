//! Selects ACLs, to list or to delete them.

use serde::{Deserialize, Serialize};

use super::acl::covers;
use super::{Acl, Operation, PatternType, Permission, ResourceType, Rule};

/// What is `None` selects any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AclFilter {
    pub resource: Option<ResourceType>,
    pub name: Option<String>,
    pub by: NameFilter,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub permission: Option<Permission>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NameFilter {
    /// ACLs that spell the name so.
    #[default]
    Spelling,
    /// The same, of one pattern type.
    SpellingOf(PatternType),
    /// ACLs that cover the resource of that name.
    Coverage,
}

impl AclFilter {
    pub(super) fn selects(&self, resource: ResourceType, pattern: PatternType, name: &str) -> bool {
        let fits_name = self.name.as_ref().is_none_or(|asked| match self.by {
            NameFilter::Coverage => covers(pattern, name, asked),
            NameFilter::Spelling | NameFilter::SpellingOf(_) => asked == name,
        });
        fits(&self.resource, &resource)
            && fits_name
            && !matches!(self.by, NameFilter::SpellingOf(asked) if asked != pattern)
    }

    pub(super) fn selects_rule(&self, rule: &Rule) -> bool {
        fits(&self.principal, &rule.principal)
            && fits(&self.host, &rule.host)
            && fits(&self.operation, &rule.operation)
            && fits(&self.permission, &rule.permission)
    }

    /// The one ACL that it selects, if it leaves nothing open.
    pub(crate) fn exact(&self) -> Option<Acl> {
        let NameFilter::SpellingOf(pattern) = self.by else { return None };
        let Self { resource, name, principal, host, operation, permission, .. } = self.clone();
        let (operation, permission) = (operation?, permission?);
        let rule = Rule { principal: principal?, host: host?, operation, permission };
        Some(Acl { resource: resource?, pattern, name: name?, rule })
    }
}

fn fits<T: PartialEq>(asked: &Option<T>, actual: &T) -> bool {
    asked.as_ref().is_none_or(|asked| asked == actual)
}
