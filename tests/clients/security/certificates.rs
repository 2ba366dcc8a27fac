//! A CA for one test, and the files that brokers read.

use std::fs;
use std::time::{Duration, SystemTime};

use klamm_security::{Authority, Dialer, KeyPair, Purpose, Subject, Tls, TlsOptions};
use tempfile::TempDir;

const HOUR: Duration = Duration::from_secs(3600);
pub const KEYSTORE: &str = "keystore.pem";
pub const TRUSTSTORE: &str = "truststore.pem";

pub struct Ca(pub Authority);

impl Ca {
    pub fn new() -> Self {
        let now = SystemTime::now();
        Self(Authority::new("ca", now - HOUR..now + 100 * HOUR).unwrap())
    }

    pub fn issue(&self, name: &str, unit: Option<&str>, hours: u32) -> KeyPair {
        let (name, unit, hosts) = (name.into(), unit.map(Into::into), vec!["127.0.0.1".into()]);
        let (subject, now) =
            (Subject { name, unit, hosts, purpose: Purpose::Both }, SystemTime::now());
        self.0.issue(&subject, now - HOUR..now + hours * HOUR).unwrap()
    }

    /// Trusts this CA alone, and shows `keys` if it is asked.
    pub fn dialer(&self, keys: Option<&KeyPair>) -> Dialer {
        self.dialer_with(keys, TlsOptions::default())
    }

    pub fn dialer_with(&self, keys: Option<&KeyPair>, options: TlsOptions) -> Dialer {
        let tls = Tls::new(keys, std::slice::from_ref(&self.0.certificate), options);
        Dialer { tls: tls.unwrap().connector, login: None }
    }
}

pub struct Stores(TempDir);

impl Stores {
    pub fn new(ca: &Ca, keys: &KeyPair) -> Self {
        let stores = Self(tempfile::tempdir().unwrap());
        stores.replace(KEYSTORE, keys.to_keystore().reveal());
        stores.replace(TRUSTSTORE, &ca.0.certificate.to_pem());
        stores
    }

    /// In one step, as Kubernetes does it.
    pub fn replace(&self, file: &str, text: &str) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, text).unwrap();
        fs::rename(draft, self.0.path().join(file)).unwrap();
    }

    pub fn settings(&self, more: &[&str]) -> Vec<String> {
        let own = [("keystore", KEYSTORE), ("truststore", TRUSTSTORE)];
        let own = own.map(|(store, file)| {
            format!("ssl.{store}.location={}", self.0.path().join(file).display())
        });
        own.into_iter().chain(more.iter().map(|it| it.to_string())).collect()
    }
}
