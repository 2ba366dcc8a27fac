//! A listener's certificates, which follow their files. Open connections are never touched.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, SystemTime};

use klamm_security::{Certificate, KeyPair, Tls};
use klamm_settings::{TlsSettings, TlsTexts};
use parking_lot::Mutex;
use tracing::{info, warn};

use super::GateError;
use crate::clock::WarningLimit;
use crate::metrics::ListenerMetrics;
use crate::threads;

/// Contents are compared, since Kubernetes swaps a link that leads to the files.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Certificates {
    pub settings: TlsSettings,
    current: Mutex<Tls>,
}

impl Certificates {
    pub fn load(
        listener: &str,
        settings: TlsSettings,
        metrics: ListenerMetrics,
    ) -> Result<Arc<Self>, GateError> {
        let texts = settings.read()?;
        let tls = build(&texts, &settings, &metrics)?;
        let certificates = Arc::new(Self { settings, current: Mutex::new(tls) });
        let (weak, listener) = (Arc::downgrade(&certificates), listener.to_owned());
        threads::spawn("certificates", move || follow(&weak, &listener, texts, &metrics))?;
        Ok(certificates)
    }

    pub fn current(&self) -> Tls {
        self.current.lock().clone()
    }
}

/// Files that are damaged or half written leave the certificates as they were.
fn follow(
    owner: &Weak<Certificates>,
    listener: &str,
    mut loaded: TlsTexts,
    metrics: &ListenerMetrics,
) {
    let warnings = WarningLimit::new();
    loop {
        thread::sleep(POLL_INTERVAL);
        let Some(certificates) = owner.upgrade() else { return };
        let reloaded = certificates.settings.read().map_err(GateError::from).and_then(|texts| {
            if texts != loaded {
                let tls = build(&texts, &certificates.settings, metrics)?;
                (*certificates.current.lock(), loaded) = (tls, texts);
                info!(listener, "loaded new certificates");
            }
            Ok(())
        });
        if let Err(error) = reloaded
            && warnings.allows()
        {
            warn!(listener, %error, "keeping the old certificates");
        }
    }
}

fn build(
    texts: &TlsTexts,
    settings: &TlsSettings,
    metrics: &ListenerMetrics,
) -> Result<Tls, GateError> {
    let keys = KeyPair::from_keystore(texts.keystore.reveal());
    let keys =
        keys.and_then(|keys| keys.certificate().map(|_| keys)).map_err(GateError::Keystore)?;
    let trusted = texts.truststore.as_ref().map(|pem| Certificate::all_in(pem.reveal()));
    let trusted = trusted.transpose().map_err(GateError::Truststore)?.unwrap_or_default();
    let tls = Tls::new(Some(&keys), &trusted, settings.options).map_err(GateError::Truststore)?;
    for (store, expires) in
        [("keystore", tls.certificate_expires), ("truststore", tls.trust_expires)]
    {
        if let Some(since_1970) =
            expires.and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok())
        {
            metrics.note_expiry(store, since_1970);
        }
    }
    Ok(tls)
}
