//! SCRAM's arithmetic (RFC 5802), and what a server stores of a password.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use base64::prelude::*;
use ring::{digest, hmac, pbkdf2};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use subtle::ConstantTimeEq;

use crate::Secret;
use crate::secret::random_bytes;

/// As in Kafka.
pub const ITERATIONS: RangeInclusive<u32> = 4096..=16384;
pub(crate) const SALT_BYTES: usize = 24;

/// Numbered as the admin API numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hash {
    Sha256 = 1,
    Sha512 = 2,
}

impl Hash {
    pub const ALL: [Self; 2] = [Self::Sha256, Self::Sha512];

    pub fn from_code(code: i8) -> Option<Self> {
        Self::ALL.into_iter().find(|&hash| hash as i8 == code)
    }

    /// The slow step, which is the client's.
    pub fn salted(self, password: &Secret, salt: &[u8], iterations: u32) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
            Self::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
        };
        let mut salted = vec![0; self.keyed().digest_algorithm().output_len()];
        let rounds = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
        pbkdf2::derive(algorithm, rounds, salt, password.reveal().as_bytes(), &mut salted);
        salted
    }

    pub(crate) fn sign(self, key: &[u8], text: &str) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(self.keyed(), key), text.as_bytes()).as_ref().to_vec()
    }

    pub(crate) fn client_key(self, salted: &[u8]) -> Vec<u8> {
        self.sign(salted, "Client Key")
    }

    fn digest(self, bytes: &[u8]) -> Vec<u8> {
        digest::digest(self.keyed().digest_algorithm(), bytes).as_ref().to_vec()
    }

    fn keyed(self) -> hmac::Algorithm {
        match self {
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha512 => hmac::HMAC_SHA512,
        }
    }
}

/// Enough to check a password, and too little to log in with. Its JSON is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    pub iterations: u32,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub salt: Vec<u8>,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    stored_key: Vec<u8>,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    server_key: Vec<u8>,
}

impl Credential {
    /// Under a new salt.
    pub fn new(hash: Hash, password: &Secret) -> Self {
        let (salt, iterations) = (new_salt(), *ITERATIONS.start());
        Self::of_salted(hash, &hash.salted(password, &salt, iterations), salt, iterations)
    }

    pub fn of_salted(hash: Hash, salted: &[u8], salt: Vec<u8>, iterations: u32) -> Self {
        let stored_key = hash.digest(&hash.client_key(salted));
        Self { iterations, salt, stored_key, server_key: hash.sign(salted, "Server Key") }
    }

    pub fn is_of(&self, hash: Hash, password: &Secret) -> bool {
        let salted = hash.salted(password, &self.salt, self.iterations);
        *self == Self::of_salted(hash, &salted, self.salt.clone(), self.iterations)
    }

    /// Turns a client's key into its proof of `transcript`, and the proof back into the key.
    pub(crate) fn mask(&self, hash: Hash, transcript: &str, bytes: &[u8]) -> Vec<u8> {
        let signature = hash.sign(&self.stored_key, transcript);
        bytes.iter().zip(signature).map(|(byte, mask)| byte ^ mask).collect()
    }

    pub(crate) fn accepts(&self, hash: Hash, transcript: &str, proof: &[u8]) -> bool {
        let key = self.mask(hash, transcript, proof);
        proof.len() == key.len() && bool::from(hash.digest(&key).ct_eq(&self.stored_key))
    }

    /// The server's last message, which proves that it has the credential.
    pub(crate) fn verifier(&self, hash: Hash, transcript: &str) -> String {
        format!("v={}", BASE64_STANDARD.encode(hash.sign(&self.server_key, transcript)))
    }
}

pub fn new_salt() -> Vec<u8> {
    random_bytes()[..SALT_BYTES].into()
}

impl PartialEq for Credential {
    fn eq(&self, other: &Self) -> bool {
        let keys =
            self.stored_key.ct_eq(&other.stored_key) & self.server_key.ct_eq(&other.server_key);
        bool::from(keys) && (self.iterations, &self.salt) == (other.iterations, &other.salt)
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("iterations", &self.iterations).finish_non_exhaustive()
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_rfc_7677_works_out() {
        let (hash, nonce) = (Hash::Sha256, "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
        let salt = "W22ZaJ0SNY7soEsUEjb6gQ==";
        let transcript =
            format!("n=user,r=rOprNGfwEbeRWgbNEkqO,r={nonce},s={salt},i=4096,c=biws,r={nonce}");
        let salt = BASE64_STANDARD.decode(salt).unwrap();
        let salted = hash.salted(&"pencil".into(), &salt, 4096);
        let credential = Credential::of_salted(hash, &salted, salt, 4096);

        let proof = BASE64_STANDARD.decode("dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=").unwrap();
        assert!(credential.accepts(hash, &transcript, &proof));
        assert!(!credential.accepts(hash, &transcript, &[&proof[..], b"x"].concat()));
        assert!(!credential.accepts(hash, &transcript, &[]));
        let verifier = credential.verifier(hash, &transcript);
        assert_eq!(verifier, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
    }
}
