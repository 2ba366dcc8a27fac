//! Certificates and keys in PEM, and what Klamm reads from a certificate.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::asn1_rs::ToDer;
use x509_parser::prelude::{AttributeTypeAndValue, GeneralName, X509Name, parse_x509_certificate};

use crate::Secret;

/// No message quotes its input, which may hold a key.
#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("found no certificate; expected PEM, not JKS or PKCS #12")]
    NoCertificate,
    #[error("found no private key; expected one in PEM, without a password")]
    NoKey,
    #[error("a certificate is damaged")]
    Damaged,
    #[error("the certificate is not that of a CA")]
    NotAnAuthority,
    #[error("the private key does not belong to the certificate")]
    WrongKey,
    #[error("cannot issue under a CA whose subject has the same attribute twice, such as two DCs")]
    RepeatedAttribute,
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    Trust(#[from] rustls::server::VerifierBuilderError),
    #[error(transparent)]
    Issuing(#[from] rcgen::Error),
}

/// A private key and its chain of certificates, the key's own first. Both are PEM.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyPair {
    pub key: Secret,
    pub chain: String,
}

impl KeyPair {
    /// From one text that holds both, as Kafka's PEM keystores do.
    pub fn from_keystore(pem: &str) -> Result<Self, CertificateError> {
        let chain = Certificate::all_in(pem)?.iter().map(Certificate::to_pem).collect();
        Ok(Self { key: pem.into(), chain })
    }

    pub fn to_keystore(&self) -> Secret {
        format!("{}\n{}", self.key.reveal().trim_end(), self.chain).into()
    }

    /// The key's own certificate, if the two belong together.
    pub fn certificate(&self) -> Result<Certificate, CertificateError> {
        crate::tls::certified(self)?;
        Ok(Certificate::all_in(&self.chain)?.swap_remove(0))
    }

    /// When the first of the chain expires.
    pub fn expiry(&self) -> Result<SystemTime, CertificateError> {
        let ends = Certificate::all_in(&self.chain)?.into_iter().map(|it| it.not_after);
        ends.min().ok_or(CertificateError::NoCertificate)
    }

    pub(crate) fn key_der(&self) -> Result<PrivateKeyDer<'static>, CertificateError> {
        PrivateKeyDer::from_pem_slice(self.key.reveal().as_bytes())
            .map_err(|_| CertificateError::NoKey)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    pub(crate) der: CertificateDer<'static>,
    /// As RFC 2253, and so Java, writes it.
    pub subject: String,
    pub public_key: Vec<u8>,
    /// The names and addresses that it is valid for.
    pub hosts: Vec<String>,
    pub not_before: SystemTime,
    pub not_after: SystemTime,
    pub is_authority: bool,
}

impl Certificate {
    /// At least one.
    pub fn all_in(pem: &str) -> Result<Vec<Self>, CertificateError> {
        let all = CertificateDer::pem_slice_iter(pem.as_bytes())
            .map(|der| Self::from_der(&der.map_err(|_| CertificateError::Damaged)?))
            .collect::<Result<Vec<_>, _>>()?;
        if all.is_empty() { Err(CertificateError::NoCertificate) } else { Ok(all) }
    }

    pub fn from_der(der: &[u8]) -> Result<Self, CertificateError> {
        let (_, parsed) = parse_x509_certificate(der).map_err(|_| CertificateError::Damaged)?;
        let time = |seconds: i64| {
            SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or(0))
        };
        let names = parsed.subject_alternative_name().ok().flatten();
        let hosts = names.iter().flat_map(|it| &it.value.general_names).filter_map(host);
        Ok(Self {
            der: der.to_vec().into(),
            subject: distinguished_name(parsed.subject()),
            public_key: parsed.public_key().raw.to_vec(),
            hosts: hosts.collect(),
            not_before: time(parsed.validity().not_before.timestamp()),
            not_after: time(parsed.validity().not_after.timestamp()),
            is_authority: parsed.is_ca(),
        })
    }

    pub fn is_signed_by(&self, issuer: &Self) -> bool {
        let [ours, theirs] = [self, issuer].map(|it| parse_x509_certificate(&it.der).ok());
        ours.zip(theirs).is_some_and(|((_, ours), (_, theirs))| {
            ours.issuer() == theirs.subject()
                && ours.verify_signature(Some(theirs.public_key())).is_ok()
        })
    }

    pub fn to_pem(&self) -> String {
        pem::encode_config(&pem::Pem::new("CERTIFICATE", &*self.der), UNIX_LINES)
    }
}

const UNIX_LINES: pem::EncodeConfig = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);

fn host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            let v6 = <[u8; 16]>::try_from(bytes).map(IpAddr::from);
            v4.or(v6).ok().map(|address| address.to_string())
        }
        _ => None,
    }
}

/// ACLs that were written for Kafka name principals in this very spelling.
fn distinguished_name(name: &X509Name) -> String {
    let parts = name.iter().map(|part| part.iter().map(attribute).collect::<Vec<_>>().join("+"));
    let mut parts: Vec<String> = parts.collect();
    parts.reverse();
    parts.join(",")
}

fn attribute(attribute: &AttributeTypeAndValue) -> String {
    let id = attribute.attr_type().to_id_string();
    let keyword = match id.as_str() {
        "2.5.4.3" => "CN",
        "2.5.4.6" => "C",
        "2.5.4.7" => "L",
        "2.5.4.8" => "ST",
        "2.5.4.9" => "STREET",
        "2.5.4.10" => "O",
        "2.5.4.11" => "OU",
        "0.9.2342.19200300.100.1.1" => "UID",
        "0.9.2342.19200300.100.1.25" => "DC",
        other => other,
    };
    match attribute.as_str() {
        Ok(text) if keyword != id => format!("{keyword}={}", escaped(text)),
        _ => {
            let der = attribute.attr_value().to_der_vec().unwrap_or_default();
            format!("{keyword}=#{}", der.iter().map(|it| format!("{it:02x}")).collect::<String>())
        }
    }
}

fn escaped(text: &str) -> String {
    let is_blank = |c: char| c == ' ' || c == '\r';
    let inside =
        text.len() - text.trim_start_matches(is_blank).len()..text.trim_end_matches(is_blank).len();
    let escape = |(at, c): (usize, char)| match c {
        '\0' => "\\00".to_owned(),
        _ if ",=+<>#;\"\\".contains(c) || !inside.contains(&at) => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.char_indices().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType};

    use super::*;

    #[test]
    fn a_subject_is_spelled_as_java_spells_it() {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CountryName, "AT");
        params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 5]), "7");
        params.distinguished_name.push(DnType::CommonName, " a,O=b ");
        let signed = params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap();
        let subject = Certificate::from_der(signed.der()).unwrap().subject;
        assert_eq!(subject, r"CN=\ a\,O\=b\ ,2.5.4.5=#0c0137,C=AT");
    }
}
