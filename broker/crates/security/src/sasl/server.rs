//! The broker's side of one authentication.

use base64::prelude::*;

use super::{Mechanism, attribute, unescape_name};
use crate::Secret;
use crate::scram::{Credential, Hash, ITERATIONS, SALT_BYTES};
use crate::secret::{random_bytes, random_text};

/// Who may log in.
pub trait Accounts {
    fn password(&self, user: &str) -> Option<&Secret>;
    fn credential(&self, user: &str, hash: Hash) -> Option<&Credential>;
    /// The same on all of a cluster's brokers, and unknown to whoever has not logged in.
    fn decoy_key(&self) -> [u8; 16];
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("the client's message is malformed")]
    Malformed,
    #[error("a user cannot act as another")]
    OtherIdentity,
    /// It holds the name that was tried, which is for the broker's log.
    #[error("the user name or the password is wrong")]
    WrongCredentials(String),
}

pub enum Step {
    Challenge(Exchange, Vec<u8>),
    Done { user: String, last_token: Vec<u8> },
}

pub struct Exchange {
    mechanism: Mechanism,
    challenged: Option<Box<Challenged>>,
}

struct Challenged {
    user: String,
    /// The client's header in base64, which its last message repeats.
    binding: String,
    nonce: String,
    /// The first two messages.
    transcript: String,
}

impl Exchange {
    pub fn new(mechanism: Mechanism) -> Self {
        Self { mechanism, challenged: None }
    }

    /// The user that `token` is about to name or to prove, as far as it can be told.
    pub fn claimed_user(&self, token: &[u8]) -> Option<String> {
        let text = str::from_utf8(token).ok()?;
        match (self.mechanism, &self.challenged) {
            (_, Some(challenged)) => Some(challenged.user.clone()),
            (Mechanism::Plain, _) => text.split('\0').nth(1).map(str::to_owned),
            (Mechanism::Scram(_), _) => {
                unescape_name(attribute(&mut text.split(',').skip(2), "n=")?)
            }
        }
    }

    pub fn step(self, token: &[u8], accounts: &impl Accounts) -> Result<Step, Failure> {
        let user = self.claimed_user(token).ok_or(Failure::Malformed)?;
        let text = str::from_utf8(token).map_err(|_| Failure::Malformed)?;
        let Mechanism::Scram(hash) = self.mechanism else { return plain(user, text, accounts) };
        // Looked up at each step, so that a password which was revoked meanwhile fails.
        let decoy = decoy(&accounts.decoy_key(), &user, hash);
        let credential = accounts.credential(&user, hash).unwrap_or(&decoy);
        match self.challenged {
            None => challenge(hash, user, text, credential),
            Some(challenged) => challenged.conclude(hash, text, credential),
        }
    }
}

fn plain(user: String, text: &str, accounts: &impl Accounts) -> Result<Step, Failure> {
    let [acting_as, _, password] = text.split('\0').collect::<Vec<_>>()[..] else {
        return Err(Failure::Malformed);
    };
    let decoy = Secret::random();
    if *accounts.password(&user).unwrap_or(&decoy) != Secret::from(password) {
        return Err(Failure::WrongCredentials(user));
    }
    if !acting_as.is_empty() && acting_as != user {
        return Err(Failure::OtherIdentity);
    }
    Ok(Step::Done { user, last_token: Vec::new() })
}

/// Lets an unknown user fail where a wrong password does, with a salt that stays the same.
fn decoy(key: &[u8], user: &str, hash: Hash) -> Credential {
    let mut salt = hash.sign(key, user);
    salt.truncate(SALT_BYTES);
    Credential::of_salted(hash, &random_bytes(), salt, *ITERATIONS.start())
}

fn challenge(hash: Hash, user: String, text: &str, stored: &Credential) -> Result<Step, Failure> {
    // `y` says that the client could bind the channel, and sees that the server does not.
    let ["n" | "y", acting_as, bare] = text.splitn(3, ',').collect::<Vec<_>>()[..] else {
        return Err(Failure::Malformed);
    };
    let other = acting_as.strip_prefix("a=").and_then(unescape_name);
    if !acting_as.is_empty() && other.as_ref() != Some(&user) {
        return Err(Failure::OtherIdentity);
    }
    let theirs = attribute(&mut bare.split(',').skip(1), "r=").ok_or(Failure::Malformed)?;
    let nonce = format!("{theirs}{}", random_text());
    let answer =
        format!("r={nonce},s={},i={}", BASE64_STANDARD.encode(&stored.salt), stored.iterations);
    let binding = BASE64_STANDARD.encode(&text[..text.len() - bare.len()]);
    let challenged = Challenged { user, binding, nonce, transcript: format!("{bare},{answer}") };
    let exchange =
        Exchange { mechanism: Mechanism::Scram(hash), challenged: Some(challenged.into()) };
    Ok(Step::Challenge(exchange, answer.into()))
}

impl Challenged {
    fn conclude(self, hash: Hash, text: &str, stored: &Credential) -> Result<Step, Failure> {
        let (unproven, proof) = text.rsplit_once(",p=").ok_or(Failure::Malformed)?;
        let proof = BASE64_STANDARD.decode(proof).map_err(|_| Failure::Malformed)?;
        let parts = &mut unproven.split(',');
        // librdkafka before 2.6.1 puts its own nonce in front once more.
        if attribute(parts, "c=") != Some(&self.binding)
            || !attribute(parts, "r=").is_some_and(|nonce| nonce.ends_with(&self.nonce))
        {
            return Err(Failure::Malformed);
        }
        let transcript = format!("{},{unproven}", self.transcript);
        if !stored.accepts(hash, &transcript, &proof) {
            return Err(Failure::WrongCredentials(self.user));
        }
        Ok(Step::Done { user: self.user, last_token: stored.verifier(hash, &transcript).into() })
    }
}
