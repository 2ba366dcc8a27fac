//! Decides what the cluster's two Secrets hold. No I/O, but new keys are random.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use klamm_security::{Authority, Certificate, CertificateError, KeyPair, Purpose, Secret, Subject};
use kube::ResourceExt;

use super::files;
use super::issuer::{self, Issuer, Trust};
use crate::cluster::listeners::Listener;
use crate::cluster::{KafkaCluster, names};
use crate::secrets::{self, Files};
use crate::status::Verdict;

/// What the brokers need of their Secret, besides what the spec says.
#[derive(Clone, Default)]
pub struct Needs {
    /// What the listeners' certificate must name.
    pub hosts: BTreeSet<String>,
    /// Kept in a new certificate, though their absence calls for none.
    pub hosts_in_use: BTreeSet<String>,
    /// A broker may yet start with listeners that have left the spec, and need their files.
    pub has_former_listeners: bool,
}

pub struct Situation<'a> {
    pub cluster: &'a KafkaCluster,
    pub needs: &'a Needs,
    /// The cluster's own CA, as [`own_ca`] has left it.
    pub own_ca: &'a Files,
    /// The Secrets that the spec names, as far as they exist.
    pub given: &'a BTreeMap<String, Files>,
    pub old: &'a Files,
    pub now: SystemTime,
}

pub struct Plan {
    pub files: Files,
    /// What a person must mend. The files that it concerns stay as they were.
    pub problem: Option<Verdict>,
    /// Whether a broker would find all that it needs.
    pub is_complete: bool,
}

pub fn own_ca(
    cluster: &KafkaCluster,
    old: Option<&Files>,
    now: SystemTime,
) -> Result<Files, CertificateError> {
    let lifetime = cluster.spec.certificates.ca_lifetime();
    let name = format!("Klamm CA of {}", cluster.name_any());
    let validity = issuer::validity(now, lifetime);
    let authority = match old.map(|old| Authority::read(old.key_pair())).transpose()? {
        None => Authority::new(&name, validity)?,
        Some(old) if issuer::is_due(&old.certificate, now, lifetime) => {
            old.renewed(&name, validity)?
        }
        Some(old) => old,
    };
    let mut files = Files::default();
    files.put_key_pair(&authority.keys);
    Ok(files)
}

pub fn plan(situation: &Situation) -> Plan {
    let (spec, old) = (&situation.cluster.spec, situation.old);
    let files = if situation.needs.has_former_listeners { old.clone() } else { Files::default() };
    let mut plan = Plan { files, problem: None, is_complete: true };
    if spec.inter_broker_encryption {
        plan.take(situation.between_brokers(), old, [files::BROKER, files::BROKER_CA]);
    } else {
        let password = old.get(files::PASSWORD).map_or_else(Secret::random, Secret::from);
        plan.files.put(files::PASSWORD, password.reveal());
    }
    if spec.listeners.iter().any(|listener| listener.tls) {
        plan.take(situation.for_clients(), old, [files::SERVER, files::CLIENTS_CA]);
    }
    for listener in &spec.listeners {
        if let Some(name) = &listener.certificate_secret {
            let own = [files::keystore_of(listener), files::trust_of(listener)];
            plan.take(situation.copied(listener, name), old, [&own[0], &own[1]]);
        }
    }
    plan
}

impl Plan {
    fn take(&mut self, part: Result<Files, String>, old: &Files, [keystore, trust]: [&str; 2]) {
        match part {
            Ok(files) => self.files.0.extend(files.0),
            Err(problem) => {
                self.problem.get_or_insert(Verdict::blocked("InvalidCertificate", problem));
                self.is_complete &= old.get(keystore).is_some();
                for name in [keystore, trust, &issuer::note_of(trust)] {
                    old.get(name).inspect(|&text| self.files.put(name, text));
                }
            }
        }
    }
}

/// The issuer of what clients see. `ca` is the Secret that [`clients_ca_name`] names.
pub fn clients_issuer(
    cluster: &KafkaCluster,
    ca: Option<&Files>,
    old: &Files,
    now: SystemTime,
) -> Result<Issuer, String> {
    let name = clients_ca_name(cluster);
    let ca = ca.ok_or_else(|| absent(&name))?;
    let issuer = Issuer::new(ca, old, files::CLIENTS_CA, now, cluster.spec.certificates.lifetime());
    match issuer.map_err(|error| unusable(&name, error))? {
        issuer if issuer.has_expired() => Err(unusable(&name, "its certificate has expired")),
        issuer => Ok(issuer),
    }
}

pub fn clients_ca_name(cluster: &KafkaCluster) -> String {
    cluster.spec.certificates.ca_secret.clone().unwrap_or_else(|| names::ca_secret(cluster))
}

fn absent(name: &str) -> String {
    format!("there is no Secret {name}; create it in the cluster's namespace")
}

pub fn unusable(name: &str, cause: impl std::fmt::Display) -> String {
    format!("cannot use the tls.crt and tls.key of the Secret {name}: {cause}")
}

impl Situation<'_> {
    fn between_brokers(&self) -> Result<Files, String> {
        let lifetime = self.cluster.spec.certificates.lifetime();
        let unit = Some("klamm".to_owned());
        let subject =
            Subject { name: "broker".into(), unit, hosts: Vec::new(), purpose: Purpose::Both };
        Issuer::new(self.own_ca, self.old, files::BROKER_CA, self.now, lifetime)
            .and_then(|issuer| self.issue(&issuer, &subject, [], [files::BROKER, files::BROKER_CA]))
            .map_err(|error| unusable(&names::ca_secret(self.cluster), error))
    }

    fn for_clients(&self) -> Result<Files, String> {
        let chosen = self.cluster.spec.certificates.ca_secret.as_ref();
        let ca = chosen.map_or(Some(self.own_ca), |name| self.given.get(name));
        let issuer = clients_issuer(self.cluster, ca, self.old, self.now)?;
        let hosts = self.needs.hosts.iter().cloned().collect();
        let subject =
            Subject { name: self.cluster.name_any(), unit: None, hosts, purpose: Purpose::Server };
        self.issue(
            &issuer,
            &subject,
            self.needs.hosts_in_use.clone(),
            [files::SERVER, files::CLIENTS_CA],
        )
        .map_err(|error| unusable(&clients_ca_name(self.cluster), error))
    }

    fn issue(
        &self,
        issuer: &Issuer,
        subject: &Subject,
        other_hosts: impl IntoIterator<Item = String>,
        [keystore, trust]: [&str; 2],
    ) -> Result<Files, CertificateError> {
        let stored = self.old.get(keystore);
        let old = stored.and_then(|pem| KeyPair::from_keystore(pem).ok());
        let keys = issuer.keep_or_issue(old.clone(), subject, other_hosts)?;
        let mut files = Files::default();
        match stored.filter(|_| old.as_ref() == Some(&keys)) {
            Some(stored) => files.put(keystore, stored),
            None => files.put(keystore, keys.to_keystore().reveal()),
        }
        issuer.trust.store(&mut files, trust);
        Ok(files)
    }

    fn copied(&self, listener: &Listener, name: &str) -> Result<Files, String> {
        let given = self.given.get(name).ok_or_else(|| absent(name))?;
        let (keys, mut files) = (given.key_pair(), Files::default());
        if keys.certificate().map_err(|error| unusable(name, error))?.not_after <= self.now {
            return Err(unusable(name, "its certificate has expired"));
        }
        files.put(&files::keystore_of(listener), keys.to_keystore().reveal());
        if let Some(pem) = given.get(secrets::CA) {
            let roots = Certificate::all_in(pem).map_err(|error| unusable(name, error))?;
            let (file, lifetime) =
                (files::trust_of(listener), self.cluster.spec.certificates.lifetime());
            Trust::follow(self.old, &file, roots, self.now, lifetime).store(&mut files, &file);
        }
        Ok(files)
    }
}
