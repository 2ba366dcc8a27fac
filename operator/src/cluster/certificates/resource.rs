//! `spec.certificates`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// From four minutes on: half of that is time enough for a node to pass on a new Secret.
const DURATION: &str = r"^([4-9]m|[1-9][0-9]{1,3}m|[1-9][0-9]{0,4}h|[1-9][0-9]{0,3}d)$";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CertificatesSpec {
    /// A Secret with the tls.crt and tls.key of a CA, to issue the listeners' and the Users' certificates. By default, the cluster has a CA of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253), regex(pattern = r"^[-a-z0-9.]+$"))]
    pub ca_secret: Option<String>,
    /// How long a certificate is valid, in minutes (m), hours (h) or days (d). It is renewed halfway.
    #[schemars(regex(pattern = DURATION))]
    duration: String,
    /// How long the certificate of the cluster's own CA is valid. A renewal keeps its key.
    #[schemars(regex(pattern = DURATION))]
    ca_duration: String,
}

impl Default for CertificatesSpec {
    fn default() -> Self {
        Self { ca_secret: None, duration: "90d".to_owned(), ca_duration: "3650d".to_owned() }
    }
}

impl CertificatesSpec {
    pub fn lifetime(&self) -> Duration {
        parse(&self.duration)
    }

    pub fn ca_lifetime(&self) -> Duration {
        parse(&self.ca_duration)
    }
}

fn parse(text: &str) -> Duration {
    let units = [('m', 1), ('h', 60), ('d', 24 * 60)];
    let minutes = units.into_iter().find_map(|(unit, minutes)| {
        Some(u64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * minutes)
    });
    Duration::from_mins(minutes.unwrap_or(90 * 24 * 60))
}
