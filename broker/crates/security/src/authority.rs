//! A certificate authority, and the certificates that it issues.

use std::ops::Range;
use std::time::SystemTime;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyUsagePurpose, SerialNumber,
};

use crate::secret::random_bytes;
use crate::{Certificate, CertificateError, KeyPair};

/// What a certificate's holder may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Client,
    Server,
    Both,
}

#[derive(Clone, Debug)]
pub struct Subject {
    pub name: String,
    pub unit: Option<String>,
    /// Names and addresses.
    pub hosts: Vec<String>,
    pub purpose: Purpose,
}

#[derive(Clone, Debug)]
pub struct Authority {
    pub keys: KeyPair,
    pub certificate: Certificate,
}

impl Authority {
    pub fn new(name: &str, validity: Range<SystemTime>) -> Result<Self, CertificateError> {
        Self::self_signed(name, &rcgen::KeyPair::generate()?, validity)
    }

    pub fn read(keys: KeyPair) -> Result<Self, CertificateError> {
        let certificate = keys.certificate()?;
        if !certificate.is_authority {
            return Err(CertificateError::NotAnAuthority);
        }
        Ok(Self { keys, certificate })
    }

    /// Under the same name and key, so that either of its certificates vouches for all it signs.
    pub fn renewed(
        &self,
        name: &str,
        validity: Range<SystemTime>,
    ) -> Result<Self, CertificateError> {
        Self::self_signed(name, &self.signing_key()?, validity)
    }

    /// With a new key.
    pub fn issue(
        &self,
        subject: &Subject,
        validity: Range<SystemTime>,
    ) -> Result<KeyPair, CertificateError> {
        use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
        let mut params = params(&subject.name, subject.unit.as_deref(), &subject.hosts, validity)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = match subject.purpose {
            Purpose::Client => vec![ClientAuth],
            Purpose::Server => vec![ServerAuth],
            Purpose::Both => vec![ClientAuth, ServerAuth],
        };
        let issuer = Issuer::from_ca_cert_der(&self.certificate.der, self.signing_key()?)?;
        let key = rcgen::KeyPair::generate()?;
        let signed = params.signed_by(&key, &issuer)?;
        if !Certificate::from_der(signed.der())?.is_signed_by(&self.certificate) {
            return Err(CertificateError::RepeatedAttribute);
        }
        Ok(KeyPair {
            key: key.serialize_pem().into(),
            chain: signed.pem() + &self.intermediates()?,
        })
    }

    /// What ends each chain that it issues. A root stays out, so a chain outlasts the root's renewal.
    pub fn intermediates(&self) -> Result<String, CertificateError> {
        let all = Certificate::all_in(&self.keys.chain)?;
        Ok(all.iter().filter(|it| !it.is_signed_by(it)).map(Certificate::to_pem).collect())
    }

    fn self_signed(
        name: &str,
        key: &rcgen::KeyPair,
        validity: Range<SystemTime>,
    ) -> Result<Self, CertificateError> {
        let mut params = params(name, None, &[], validity)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Self::read(KeyPair {
            chain: params.self_signed(key)?.pem(),
            key: key.serialize_pem().into(),
        })
    }

    fn signing_key(&self) -> Result<rcgen::KeyPair, CertificateError> {
        Ok(rcgen::KeyPair::try_from(&self.keys.key_der()?)?)
    }
}

fn params(
    name: &str,
    unit: Option<&str>,
    hosts: &[String],
    validity: Range<SystemTime>,
) -> Result<CertificateParams, CertificateError> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    if let Some(unit) = unit {
        params.distinguished_name.push(DnType::OrganizationalUnitName, unit);
    }
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(SerialNumber::from_slice(&random_bytes()[..16]));
    (params.not_before, params.not_after) = (validity.start.into(), validity.end.into());
    Ok(params)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_intermediate_is_part_of_the_chains_that_it_issues_and_their_expiry() {
        let hours =
            |count| SystemTime::UNIX_EPOCH..SystemTime::UNIX_EPOCH + Duration::from_hours(count);
        let (root, key) =
            (Authority::new("root", hours(9)).unwrap(), rcgen::KeyPair::generate().unwrap());
        let mut params = params("middle", None, &[], hours(1)).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let issuer =
            Issuer::from_ca_cert_der(&root.certificate.der, root.signing_key().unwrap()).unwrap();
        let chain = params.signed_by(&key, &issuer).unwrap().pem() + &root.keys.chain;
        let middle = Authority::read(KeyPair { key: key.serialize_pem().into(), chain }).unwrap();

        let subject = Subject {
            name: "leaf".into(),
            unit: None,
            hosts: Vec::new(),
            purpose: Purpose::Server,
        };
        let issued = middle.issue(&subject, hours(5)).unwrap();
        let chain = Certificate::all_in(&issued.chain).unwrap();
        assert_eq!(Vec::from_iter(chain.iter().map(|it| &it.subject)), ["CN=leaf", "CN=middle"]);
        assert_eq!(issued.expiry().unwrap(), hours(1).end);
    }
}
