//! A listener's TLS and SASL settings. `listener.name.NAME.` before a setting makes it that
//! listener's own, and `listener.name.NAME.MECHANISM.` that of one of its mechanisms.

mod mapping;
mod sasl;
mod tls;

use klamm_security::sasl::Mechanism;
pub use mapping::PrincipalMapping;
pub use sasl::SaslSettings;
pub use tls::{TlsSettings, TlsTexts};

use crate::broker::BROKER;
use crate::layers::Layers;
use crate::table::Setting;
use crate::{BrokerSettings, SettingsError, Warning, listeners};

const PREFIX: &str = "listener.name.";
const BY_MECHANISM: [&str; 2] = [sasl::JAAS, sasl::SESSION];

#[derive(Debug, Default)]
pub struct ListenerSecurity {
    pub tls: Option<TlsSettings>,
    pub sasl: Option<SaslSettings>,
}

/// The row for a broker setting, or for a listener's own value of one.
pub(crate) fn setting_of(key: &str) -> Option<&'static Setting> {
    let Some(rest) = key.strip_prefix(PREFIX) else { return Setting::find(BROKER, key) };
    let by_listener = |name: &str| {
        name.starts_with("ssl.") || name == sasl::MECHANISMS || BY_MECHANISM.contains(&name)
    };
    let ends = |name| rest.strip_suffix(name).is_some_and(|start| start.ends_with('.'));
    BROKER.iter().find(|setting| by_listener(setting.name) && ends(setting.name))
}

/// The settings as one listener sees them.
struct Scope<'a> {
    layers: &'a Layers,
    listener: &'a str,
    is_inter_broker: bool,
}

impl Scope<'_> {
    fn key(&self, name: &str) -> String {
        format!("{PREFIX}{}.{name}", self.listener).to_ascii_lowercase()
    }

    fn own(&self, name: &str) -> Option<String> {
        self.layers.given.get(&self.key(name)).cloned()
    }

    /// Empty if it is not set.
    fn value(&self, name: &str) -> String {
        self.own(name).or_else(|| self.layers.value(name)).unwrap_or_default()
    }

    fn value_for(&self, mechanism: Mechanism, name: &str) -> String {
        self.own(&format!("{mechanism}.{name}")).unwrap_or_else(|| self.value(name))
    }

    fn refuse(&self, name: &str, problem: &str) -> SettingsError {
        SettingsError::refused(name, format!("{problem}, for the listener {}", self.listener))
    }
}

impl BrokerSettings {
    /// It reads no file.
    pub fn security_of(&self, listener: &str) -> Result<ListenerSecurity, SettingsError> {
        let protocol = listeners::protocol(&self.layers, listener)?;
        let (has_tls, has_sasl) = (protocol.ends_with("SSL"), protocol.starts_with("SASL"));
        let scope = self.scope(listener);
        Ok(ListenerSecurity {
            tls: has_tls.then(|| TlsSettings::of(&scope, has_sasl)).transpose()?,
            sasl: has_sasl.then(|| SaslSettings::of(&scope)).transpose()?,
        })
    }

    /// Also finds misspelt listeners, since each may leave the real one open.
    pub(crate) fn check_security(&self) -> Result<Vec<Warning>, SettingsError> {
        self.listeners.iter().try_for_each(|it| self.security_of(&it.listener).map(drop))?;
        let is_read = |key: &str, name: &str| {
            let mechanisms = Mechanism::ALL.iter().filter(|_| BY_MECHANISM.contains(&name));
            let mut names = mechanisms.map(|it| format!("{it}.{name}")).chain([name.to_owned()]);
            names.any(|name| {
                self.listeners.iter().any(|it| self.scope(&it.listener).key(&name) == key)
            })
        };
        let own = self.layers.given.keys().filter(|key| key.starts_with(PREFIX));
        let stray = own.filter(|key| setting_of(key).is_some_and(|it| !is_read(key, it.name)));
        let reason = "does not apply: listeners has no such listener, or SASL no such mechanism";
        Ok(stray.map(|key| Warning::new(key, reason)).collect())
    }

    fn scope<'a>(&'a self, listener: &'a str) -> Scope<'a> {
        let is_inter_broker = listener == self.inter_broker_listener_name;
        Scope { layers: &self.layers, listener, is_inter_broker }
    }
}
