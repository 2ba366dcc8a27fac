//! TLS, certificates and SASL, for brokers and for those who dial them.

mod authority;
mod certificate;
mod dialer;
pub mod sasl;
pub mod scram;
mod secret;
mod tls;

pub use authority::{Authority, Purpose, Subject};
pub use certificate::{Certificate, CertificateError, KeyPair};
pub use dialer::Dialer;
pub use secret::Secret;
pub use tls::{ClientAuth, Tls, TlsOptions};
