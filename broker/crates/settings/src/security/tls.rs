//! Where a listener's certificates come from, and what it asks of its peers.

use std::path::PathBuf;
use std::sync::LazyLock;

use klamm_security::{ClientAuth, Secret, TlsOptions};
use regex::Regex;

use super::{PrincipalMapping, Scope};
use crate::rule::unquote;
use crate::{SettingsError, properties};

const KEYSTORE: &str = "ssl.keystore.location";
const TRUSTSTORE: &str = "ssl.truststore.location";
const CLIENT_AUTH: &str = "ssl.client.auth";
const PROTOCOLS: &str = "ssl.enabled.protocols";

#[derive(Debug)]
pub struct TlsSettings {
    keystore: Source,
    truststore: Option<Source>,
    pub options: TlsOptions,
    pub mapping: PrincipalMapping,
}

#[derive(Debug)]
enum Source {
    File(PathBuf),
    Inline(Secret),
}

/// In PEM, as they were at one moment.
#[derive(Debug, PartialEq)]
pub struct TlsTexts {
    pub keystore: Secret,
    pub truststore: Option<Secret>,
}

impl TlsSettings {
    pub(super) fn of(scope: &Scope, has_sasl: bool) -> Result<Self, SettingsError> {
        let source = |location, inline: &[&str]| {
            let text = Vec::from_iter(inline.iter().map(|name| scope.value(name))).concat();
            let path = unquote(&scope.value(location)).to_owned();
            let is_own = scope.own(location).is_some_and(|it| !it.is_empty());
            match (text.is_empty() || is_own, path.is_empty()) {
                (false, _) => Some(Source::Inline(text.into())),
                (true, false) => Some(Source::File(path.into())),
                (true, true) => None,
            }
        };
        let keystore = source(KEYSTORE, &["ssl.keystore.key", "ssl.keystore.certificate.chain"]);
        let keystore = keystore.ok_or_else(|| scope.refuse(KEYSTORE, "must name a PEM file"))?;
        let truststore = source(TRUSTSTORE, &["ssl.truststore.certificates"]);

        let client_auth = scope.own(CLIENT_AUTH).or((!has_sasl).then(|| scope.value(CLIENT_AUTH)));
        let client_auth = match client_auth.as_deref() {
            Some("required") => ClientAuth::Required,
            Some("requested") => ClientAuth::Requested,
            _ => ClientAuth::None,
        };
        if truststore.is_none() && (client_auth != ClientAuth::None || scope.is_inter_broker) {
            return Err(scope.refuse(TRUSTSTORE, "must name a PEM file with the CAs of its peers"));
        }
        let protocols = scope.value(PROTOCOLS);
        if protocols.is_empty() {
            return Err(scope.refuse(PROTOCOLS, "must have TLSv1.2, TLSv1.3 or both"));
        }
        let options = TlsOptions {
            client_auth,
            refuses_1_2: !protocols.contains("1.2"),
            refuses_1_3: !protocols.contains("1.3"),
            ignores_host: scope.value("ssl.endpoint.identification.algorithm").is_empty(),
        };
        let mapping = PrincipalMapping::parse(&scope.value("ssl.principal.mapping.rules"));
        Ok(Self { keystore, truststore, options, mapping: mapping.unwrap_or_default() })
    }

    pub fn read(&self) -> Result<TlsTexts, SettingsError> {
        let truststore = self.truststore.as_ref().map(Source::read).transpose()?;
        Ok(TlsTexts { keystore: self.keystore.read()?, truststore })
    }
}

impl Source {
    /// A properties file joins continued lines, so each marker is given a line of its own again.
    fn read(&self) -> Result<Secret, SettingsError> {
        static MARKER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("-----(?:BEGIN|END) [A-Z0-9 ]+-----").expect("the pattern is valid")
        });
        let text = match self {
            Self::File(path) => properties::read_text(path)?,
            Self::Inline(text) => text.reveal().to_owned(),
        };
        Ok(MARKER.replace_all(&text, "\n$0\n").as_ref().into())
    }
}
