//! The dialler's side of an authentication.

use std::collections::HashMap;
use std::fmt;

use base64::prelude::*;
use parking_lot::Mutex;

use super::{Mechanism, attribute, escape_name};
use crate::Secret;
use crate::scram::{Credential, Hash, ITERATIONS};
use crate::secret::random_text;

/// Each broker process has a salt of its own.
const MAX_REMEMBERED_SALTS: usize = 4096;

type SaltAndIterations = (Vec<u8>, u32);

pub struct Login {
    pub mechanism: Mechanism,
    pub user: String,
    pub password: Secret,
    /// Salting takes milliseconds, which a failover should not wait for.
    salted: Mutex<HashMap<SaltAndIterations, Vec<u8>>>,
}

/// One authentication, and what it waits for.
pub struct Attempt<'a> {
    login: &'a Login,
    awaited: Awaited,
}

enum Awaited {
    Nothing,
    Challenge { hash: Hash, nonce: String, first: String },
    Verifier(Secret),
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with {}", self.user, self.mechanism)
    }
}

impl Login {
    pub fn new(mechanism: Mechanism, user: &str, password: Secret) -> Self {
        Self { mechanism, user: user.to_owned(), password, salted: Mutex::default() }
    }

    /// Also returns the first token.
    pub fn attempt(&self) -> (Attempt<'_>, Vec<u8>) {
        let (awaited, token) = match self.mechanism {
            Mechanism::Plain => {
                (Awaited::Nothing, format!("\0{}\0{}", self.user, self.password.reveal()))
            }
            Mechanism::Scram(hash) => {
                let nonce = random_text();
                let first = format!("n={},r={nonce}", escape_name(&self.user));
                let token = format!("n,,{first}");
                (Awaited::Challenge { hash, nonce, first }, token)
            }
        };
        (Attempt { login: self, awaited }, token.into())
    }

    fn salted(&self, hash: Hash, salt: &[u8], iterations: u32) -> Vec<u8> {
        let mut known = self.salted.lock();
        if known.len() >= MAX_REMEMBERED_SALTS {
            known.clear();
        }
        let entry = known.entry((salt.to_vec(), iterations));
        entry.or_insert_with(|| hash.salted(&self.password, salt, iterations)).clone()
    }
}

impl Attempt<'_> {
    /// The answer to the server's token, or none once the exchange has succeeded.
    pub fn step(&mut self, token: &[u8]) -> Result<Option<Vec<u8>>, &'static str> {
        let text = String::from_utf8_lossy(token);
        match std::mem::replace(&mut self.awaited, Awaited::Nothing) {
            Awaited::Nothing => Ok(None),
            Awaited::Verifier(expected) if expected == Secret::from(text.as_ref()) => Ok(None),
            Awaited::Verifier(_) => Err("the server does not know the password"),
            Awaited::Challenge { hash, nonce, first } => {
                let answer = self.prove(hash, &nonce, &first, &text);
                answer.map(|it| Some(it.into())).ok_or("the server's challenge is malformed")
            }
        }
    }

    fn prove(&mut self, hash: Hash, ours: &str, first: &str, challenge: &str) -> Option<String> {
        let parts = &mut challenge.split(',');
        let nonce = attribute(parts, "r=").filter(|nonce| nonce.starts_with(ours))?;
        let salt = BASE64_STANDARD.decode(attribute(parts, "s=")?).ok()?;
        let iterations =
            attribute(parts, "i=")?.parse().ok().filter(|it| ITERATIONS.contains(it))?;
        let salted = self.login.salted(hash, &salt, iterations);
        let credential = Credential::of_salted(hash, &salted, salt, iterations);

        let unproven = format!("c=biws,r={nonce}");
        let transcript = format!("{first},{challenge},{unproven}");
        let proof = credential.mask(hash, &transcript, &hash.client_key(&salted));
        self.awaited = Awaited::Verifier(credential.verifier(hash, &transcript).into());
        Some(format!("{unproven},p={}", BASE64_STANDARD.encode(proof)))
    }
}
