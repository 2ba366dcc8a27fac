//! Both sides of the SASL mechanisms. No I/O: tokens go in, and tokens come out.

mod client;
mod server;
#[cfg(test)]
mod tests;

use std::fmt;

pub use client::{Attempt, Login};
pub use server::{Accounts, Exchange, Failure, Step};

use crate::scram::Hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    Scram(Hash),
}

impl Mechanism {
    pub const ALL: [Self; 3] = [Self::Plain, Self::Scram(Hash::Sha256), Self::Scram(Hash::Sha512)];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Scram(Hash::Sha256) => "SCRAM-SHA-256",
            Self::Scram(Hash::Sha512) => "SCRAM-SHA-512",
        }
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The value of the next of a SCRAM message's comma-separated attributes, if it has this prefix.
fn attribute<'a>(parts: &mut impl Iterator<Item = &'a str>, prefix: &str) -> Option<&'a str> {
    parts.next()?.strip_prefix(prefix)
}

fn escape_name(name: &str) -> String {
    name.replace('=', "=3D").replace(',', "=2C")
}

fn unescape_name(escaped: &str) -> Option<String> {
    let name = escaped.replace("=2C", ",").replace("=3D", "=");
    (!name.is_empty() && escape_name(&name) == escaped).then_some(name)
}
