//! Text that must not be shown, and the randomness that new secrets come from.

use std::fmt;

use base64::prelude::*;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use subtle::ConstantTimeEq;

/// A password or a private key. It prints as a placeholder, and compares in constant time.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// 192 random bits, in characters that need no escape in any configuration file.
    pub fn random() -> Self {
        Self(random_text())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl PartialEq for Secret {
    /// Digests, so that not even the length shows.
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| digest(&SHA256, it.0.as_bytes()));
        ours.as_ref().ct_eq(theirs.as_ref()).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

pub(crate) fn random_bytes() -> [u8; 24] {
    generate(&SystemRandom::new()).expect("the kernel has randomness").expose()
}

pub(crate) fn random_text() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(random_bytes())
}
