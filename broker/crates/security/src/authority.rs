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
        let mut chain = params.signed_by(&key, &issuer)?.pem();
        // A root stays out of the chain, which then outlasts the root's renewal.
        let intermediates = Certificate::all_in(&self.keys.chain)?;
        chain.extend(intermediates.iter().filter(|it| !it.is_signed_by(it)).map(|it| it.to_pem()));
        Ok(KeyPair { key: key.serialize_pem().into(), chain })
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
