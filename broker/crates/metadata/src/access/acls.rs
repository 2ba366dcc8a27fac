//! All of a cluster's ACLs, and what they rule on a request.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::iter;
use std::net::IpAddr;
use std::ops::Bound;

use super::{Acl, AclFilter, Operation, PatternType, Permission, ResourceType, Rule, WILDCARD};

type ByName = BTreeMap<String, BTreeSet<Rule>>;

static NONE: ByName = ByName::new();

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Acls {
    rules: BTreeMap<(ResourceType, PatternType), ByName>,
    count: usize,
    digest: u64,
}

#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub principal: &'a str,
    pub address: IpAddr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allowed,
    Denied,
    /// No ACL covers the resource, for anyone.
    Unguarded,
}

impl Acls {
    pub fn count(&self) -> usize {
        self.count
    }

    /// Changes with the ACLs. It means nothing to another process.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        let rules = self.of(acl.resource, acl.pattern).get(&acl.name);
        rules.is_some_and(|rules| rules.contains(&acl.rule))
    }

    /// In order, so those of one resource are together.
    pub fn matching<'a>(&'a self, filter: &'a AclFilter) -> impl Iterator<Item = Acl> + 'a {
        self.rules.iter().flat_map(move |(&(resource, pattern), by_name)| {
            let named = by_name.iter().filter(move |(it, _)| filter.selects(resource, pattern, it));
            named.flat_map(move |(name, rules)| {
                let rules = rules.iter().filter(|rule| filter.selects_rule(rule)).cloned();
                rules.map(move |rule| Acl { resource, pattern, name: name.clone(), rule })
            })
        })
    }

    pub fn rule_on(
        &self,
        asker: Asker,
        operation: Operation,
        resource: ResourceType,
        name: &str,
    ) -> Ruling {
        let mut ruling = Ruling::Unguarded;
        for rule in self.covering(resource, name).flatten() {
            let applies = rule.decides(operation) && rule.is_about(asker.principal, asker.address);
            ruling = match (applies, rule.permission, ruling) {
                (true, Permission::Deny, _) => return Ruling::Denied,
                (true, Permission::Allow, _) | (_, _, Ruling::Allowed) => Ruling::Allowed,
                _ => Ruling::Denied,
            };
        }
        ruling
    }

    /// Whether the operation is allowed on some resource of the type, which need not exist.
    pub fn allow_any(&self, asker: Asker, operation: Operation, resource: ResourceType) -> bool {
        let has = |rules: &BTreeSet<Rule>, permission| {
            rules.iter().any(|rule| {
                rule.permission == permission
                    && rule.names(operation)
                    && rule.is_about(asker.principal, asker.address)
            })
        };
        let denies = |rules| has(rules, Permission::Deny);
        let literal = self.of(resource, PatternType::Literal);
        let by_name = literal.iter().any(|(name, rules)| {
            // Only another wildcard covers all that a wildcard does, as it does the empty name.
            let name = if name == WILDCARD { "" } else { name };
            has(rules, Permission::Allow) && !self.covering(resource, name).any(denies)
        });
        let by_prefix = self.of(resource, PatternType::Prefixed).iter().any(|(prefix, rules)| {
            has(rules, Permission::Allow)
                && !self.prefixes_of(resource, prefix).chain(literal.get(WILDCARD)).any(denies)
        });
        by_name || by_prefix
    }

    pub(crate) fn insert(&mut self, acl: &Acl) {
        let by_name = self.rules.entry((acl.resource, acl.pattern)).or_default();
        if by_name.entry(acl.name.clone()).or_default().insert(acl.rule.clone()) {
            self.count += 1;
            self.digest ^= digest(acl);
        }
    }

    pub(crate) fn remove(&mut self, acl: &Acl) {
        let key = (acl.resource, acl.pattern);
        let Some(by_name) = self.rules.get_mut(&key) else { return };
        let Some(rules) = by_name.get_mut(&acl.name) else { return };
        if rules.remove(&acl.rule) {
            self.count -= 1;
            self.digest ^= digest(acl);
        }
        if rules.is_empty() {
            by_name.remove(&acl.name);
        }
        if by_name.is_empty() {
            self.rules.remove(&key);
        }
    }

    fn of(&self, resource: ResourceType, pattern: PatternType) -> &ByName {
        self.rules.get(&(resource, pattern)).unwrap_or(&NONE)
    }

    fn covering(
        &self,
        resource: ResourceType,
        name: &str,
    ) -> impl Iterator<Item = &BTreeSet<Rule>> {
        let literal = self.of(resource, PatternType::Literal);
        let named = literal.get(name).into_iter().chain(literal.get(WILDCARD));
        named.chain(self.prefixes_of(resource, name))
    }

    /// Each look-up finds a prefix, or rules out all that are longer than what it has in common.
    fn prefixes_of(
        &self,
        resource: ResourceType,
        mut name: &str,
    ) -> impl Iterator<Item = &BTreeSet<Rule>> {
        let prefixed = self.of(resource, PatternType::Prefixed);
        iter::from_fn(move || {
            while !name.is_empty() {
                let up_to = (Bound::Unbounded, Bound::Included(name));
                let (nearest, rules) = prefixed.range::<str, _>(up_to).next_back()?;
                let common = iter::zip(nearest.bytes(), name.bytes()).take_while(|(a, b)| a == b);
                let common = common.count();
                let is_prefix = common == nearest.len();
                name = &name[..name.floor_char_boundary(common.saturating_sub(is_prefix.into()))];
                if is_prefix {
                    return Some(rules);
                }
            }
            None
        })
    }
}

fn digest(acl: &Acl) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(acl)
}
