//! When a certificate is issued anew, and which CAs are trusted meanwhile. No I/O.
//!
//! A CA with a new key is first only trusted. After a quarter of a certificate's lifetime it starts
//! to sign, and after a whole one its predecessor is dropped. Certificates are renewed halfway, so
//! none expires during the wait.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use klamm_security::{Authority, Certificate, CertificateError, KeyPair, Subject};

use crate::secrets::{self, Files};

/// For a peer whose clock is behind.
const BACKDATING: Duration = Duration::from_mins(5);

pub fn validity(now: SystemTime, lifetime: Duration) -> Range<SystemTime> {
    now - BACKDATING..now + lifetime
}

/// Also if it was issued for another lifetime.
pub fn is_due(certificate: &Certificate, now: SystemTime, lifetime: Duration) -> bool {
    let Certificate { not_before, not_after, .. } = *certificate;
    not_after <= now + lifetime / 2 || not_before + BACKDATING + lifetime != not_after
}

/// The CAs that a file lists, and when the last new one joined them.
pub struct Trust {
    certificates: Vec<Certificate>,
    changed: SystemTime,
}

impl Trust {
    /// What `file` is to hold, given the present `roots`.
    pub fn follow(
        old: &Files,
        file: &str,
        roots: Vec<Certificate>,
        now: SystemTime,
        lifetime: Duration,
    ) -> Self {
        let known = old.get(file).and_then(|pem| Certificate::all_in(pem).ok()).unwrap_or_default();
        let is_among = |all: &[Certificate], one: &Certificate| {
            all.iter().any(|it| (&it.subject, &it.public_key) == (&one.subject, &one.public_key))
        };
        let noted = old.get(&note_of(file)).and_then(|seconds| seconds.parse::<u32>().ok());
        let changed = match known.is_empty() || roots.iter().all(|root| is_among(&known, root)) {
            true => SystemTime::UNIX_EPOCH + Duration::from_secs(noted.unwrap_or(0).into()),
            false => now,
        };
        let former = known.iter().filter(|it| !is_among(&roots, it) && now < changed + lifetime);
        let former: Vec<_> = former.cloned().collect();
        Self { certificates: [roots, former].concat(), changed }
    }

    pub fn store(&self, files: &mut Files, file: &str) {
        files.put(file, self.certificates.iter().map(Certificate::to_pem).collect::<String>());
        let seconds = self.changed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        files.put(&note_of(file), seconds.as_secs().to_string());
    }
}

pub fn note_of(file: &str) -> String {
    format!("{file}.changed")
}

pub struct Issuer {
    authority: Authority,
    pub trust: Trust,
    now: SystemTime,
    lifetime: Duration,
}

impl Issuer {
    /// From a CA's Secret, and what the brokers' Secret has in `file`.
    pub fn new(
        ca: &Files,
        old: &Files,
        file: &str,
        now: SystemTime,
        lifetime: Duration,
    ) -> Result<Self, CertificateError> {
        let authority = Authority::read(ca.key_pair())?;
        let roots = match ca.get(secrets::CA) {
            Some(pem) => Certificate::all_in(pem)?,
            None => Vec::from_iter(Certificate::all_in(&authority.keys.chain)?.pop()),
        };
        Ok(Self { authority, trust: Trust::follow(old, file, roots, now, lifetime), now, lifetime })
    }

    pub fn has_expired(&self) -> bool {
        self.authority.certificate.not_after <= self.now
    }

    /// `old` while it will do, and else a new certificate that also names `other_hosts`.
    pub fn keep_or_issue(
        &self,
        old: Option<KeyPair>,
        subject: &Subject,
        other_hosts: impl IntoIterator<Item = String>,
    ) -> Result<KeyPair, CertificateError> {
        if let Some(old) = old.filter(|old| self.will_do(old, subject)) {
            return Ok(old);
        }
        let mut subject = subject.clone();
        subject.hosts.extend(other_hosts);
        subject.hosts.sort();
        subject.hosts.dedup();
        self.authority.issue(&subject, validity(self.now, self.lifetime))
    }

    fn will_do(&self, keys: &KeyPair, subject: &Subject) -> bool {
        let Ok(certificate) = &keys.certificate() else { return false };
        let named: HashSet<_> = certificate.hosts.iter().collect();
        let unit = subject.unit.iter().map(|unit| format!(",OU={unit}")).collect::<String>();
        let fits = certificate.subject == format!("CN={}{unit}", subject.name)
            && subject.hosts.iter().all(|host| named.contains(host));
        let is_current = match certificate.is_signed_by(&self.authority.certificate) {
            true => {
                // An intermediate that was renewed under its old key is in the chain, and expires there.
                let has_chain =
                    self.authority.intermediates().is_ok_and(|it| keys.chain.ends_with(&it));
                has_chain && !is_due(certificate, self.now, self.lifetime)
            }
            false => {
                self.now < self.trust.changed + self.lifetime / 4
                    && self.now + self.lifetime / 8 < certificate.not_after
            }
        };
        fits && is_current
    }
}
