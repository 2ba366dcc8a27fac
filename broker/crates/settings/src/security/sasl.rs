//! A listener's mechanisms, and the passwords in its JAAS settings.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use klamm_security::Secret;
use klamm_security::sasl::{Login, Mechanism};
use regex::Regex;

use super::Scope;
use crate::SettingsError;
use crate::rule::items;

pub(super) const MECHANISMS: &str = "sasl.enabled.mechanisms";
pub(super) const JAAS: &str = "sasl.jaas.config";
pub(super) const SESSION: &str = "connections.max.reauth.ms";
const OWN_MECHANISM: &str = "sasl.mechanism.inter.broker.protocol";

#[derive(Debug)]
pub struct SaslSettings {
    /// Each with how long its sessions last.
    pub mechanisms: Vec<(Mechanism, Option<Duration>)>,
    /// For PLAIN, by user.
    pub passwords: BTreeMap<String, Secret>,
    /// On the inter-broker listener, what this broker dials the others with.
    pub own: Option<Arc<Login>>,
}

impl SaslSettings {
    pub(super) fn of(scope: &Scope) -> Result<Self, SettingsError> {
        let enabled: Vec<_> =
            items(&scope.value(MECHANISMS)).filter_map(Mechanism::named).collect();
        if enabled.is_empty() {
            return Err(scope.refuse(MECHANISMS, "must have a mechanism"));
        }
        let options = |mechanism| {
            let problem = "must have the form: CLASS required name=\"value\" ...;";
            jaas_options(&scope.value_for(mechanism, JAAS))
                .ok_or_else(|| scope.refuse(JAAS, problem))
        };
        let mut passwords = BTreeMap::new();
        if enabled.contains(&Mechanism::Plain) {
            let users = options(Mechanism::Plain)?.into_iter();
            passwords.extend(
                users.filter_map(|(key, it)| Some((key.strip_prefix("user_")?.into(), it))),
            );
        }

        let own = scope.is_inter_broker.then(|| {
            let mechanism = Mechanism::named(&scope.value(OWN_MECHANISM));
            let mechanism = mechanism.filter(|it| enabled.contains(it));
            let mechanism = mechanism
                .ok_or_else(|| scope.refuse(OWN_MECHANISM, &format!("must be in {MECHANISMS}")))?;
            let mut options = options(mechanism)?;
            let missing = || scope.refuse(JAAS, "must have the broker's username and password");
            let (user, password) =
                options.remove("username").zip(options.remove("password")).ok_or_else(missing)?;
            Ok(Arc::new(Login::new(mechanism, user.reveal(), password)))
        });
        let session = |mechanism| {
            let millis = scope.value_for(mechanism, SESSION).parse().ok().filter(|&it| it > 0);
            (mechanism, millis.map(Duration::from_millis))
        };
        let own = own.transpose()?;
        Ok(Self { mechanisms: enabled.into_iter().map(session).collect(), passwords, own })
    }
}

/// Those with a value, of one login module. The mechanism says which that is, whatever its class.
fn jaas_options(text: &str) -> Option<BTreeMap<String, Secret>> {
    const OPTION: &str =
        r#"([^\s=;"']+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))"#;
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let module = format!(
            r"^(?:\S+\s+(?i:required|requisite|sufficient|optional)(?:\s+{OPTION})*\s*;)?$"
        );
        [&module, OPTION, r"\\(.)"].map(|it| Regex::new(it).expect("the patterns are valid"))
    });
    let [module, option, escape] = &*PATTERNS;
    let options = option.captures_iter(text).filter_map(|found| {
        let value = (2..=4).find_map(|group| found.get(group)).filter(|it| !it.is_empty())?;
        Some((found[1].to_owned(), escape.replace_all(value.as_str(), "$1").as_ref().into()))
    });
    module.is_match(text).then(|| options.collect())
}
