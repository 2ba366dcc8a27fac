//! One connection's way through SASL, at its start and whenever its session is renewed.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_metadata::View;
use klamm_security::Secret;
use klamm_security::sasl::{Accounts, Exchange, Failure, Mechanism, Step};
use klamm_security::scram::{Credential, Hash};
use klamm_settings::SaslSettings;
use klamm_wire::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use klamm_wire::messages::sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};
use klamm_wire::{ApiKey, Chunk, ErrorCode, Frame, Request, RequestHeader, encode_response};
use tokio::time::{Instant, sleep};
use tracing::{debug, info};

use super::{Gate, Identity};
use crate::broker::Broker;
use crate::network::{Connection, Responder};

pub struct SaslSession<'a> {
    broker: &'a Broker,
    connection: &'a Arc<Connection>,
    gate: &'a Gate,
    settings: &'a SaslSettings,
    /// From a handshake until the last token.
    under_way: Option<UnderWay>,
    admitted: Option<Admitted>,
}

struct UnderWay {
    mechanism: Mechanism,
    exchange: Exchange,
    /// After a handshake of version 0, tokens have no headers.
    is_bare: bool,
}

struct Admitted {
    user: String,
    mechanism: Mechanism,
    until: Option<Instant>,
}

/// What becomes of the next frame.
pub enum Passage {
    Request,
    /// It is for [`SaslSession::serve`].
    Sasl,
    Barred(&'static str),
}

impl<'a> SaslSession<'a> {
    /// None on a listener without SASL.
    pub fn new(
        broker: &'a Broker,
        connection: &'a Arc<Connection>,
        gate: &'a Gate,
    ) -> Option<Self> {
        let settings = gate.sasl.as_ref()?;
        Some(Self { broker, connection, gate, settings, under_way: None, admitted: None })
    }

    pub fn is_admitted(&self) -> bool {
        self.admitted.is_some() && self.under_way.is_none()
    }

    pub fn passage(&self, key: ApiKey) -> Passage {
        let until = self.admitted.as_ref().map(|it| it.until);
        match (&self.under_way, until, key) {
            (Some(UnderWay { is_bare: true, .. }), ..)
            | (Some(_), _, ApiKey::SASL_AUTHENTICATE)
            | (None, None | Some(Some(_)), ApiKey::SASL_HANDSHAKE) => Passage::Sasl,
            (None, None, ApiKey::API_VERSIONS) => Passage::Request,
            (Some(_), ..) | (None, None, _) => {
                self.gate.metrics.failed_authentications.inc();
                Passage::Barred("it sent a request before it had authenticated with SASL")
            }
            (None, Some(Some(until)), _) if until <= Instant::now() => {
                Passage::Barred("it did not authenticate again within connections.max.reauth.ms")
            }
            (None, Some(_), _) => Passage::Request,
        }
    }

    /// After a refusal it never returns: the connection closes once the client has been told.
    pub async fn serve(&mut self, frame: Bytes, responder: Responder) {
        let (answer, is_refused) = match self.answer(frame).await {
            Ok(answer) => (Some(answer), false),
            Err(Refusal { answer, cause, user }) => {
                let (peer, listener) = (self.connection.peer, &*self.connection.listener);
                let user = user.map(|name| format!("{name:.200}"));
                info!(%peer, listener, user, cause, "an authentication failed");
                self.gate.metrics.failed_authentications.inc();
                sleep(self.broker.settings.connection_failed_authentication_delay).await;
                (answer, true)
            }
        };
        if let Some(answer) = answer {
            responder.send(answer);
        } else {
            drop(responder);
        }
        if is_refused {
            self.connection.close_after_responses();
            pending().await
        }
    }

    async fn answer(&mut self, frame: Bytes) -> Result<Frame, Refusal> {
        match self.under_way.take() {
            None => self.shake_hands(frame),
            Some(under_way) if under_way.is_bare => {
                let (token, _) = self.step(under_way, &frame).await?;
                let size = (token.len() as u32).to_be_bytes();
                Ok(Frame { chunks: vec![Chunk::Bytes([&size, &token[..]].concat().into())] })
            }
            Some(under_way) => {
                let (header, request) = self.open::<SaslAuthenticateRequest>(frame)?;
                let phrase = |response| phrase::<SaslAuthenticateRequest>(&header, &response);
                match self.step(under_way, &request.auth_bytes).await {
                    Ok((token, lifetime)) => phrase(SaslAuthenticateResponse {
                        auth_bytes: token.into(),
                        session_lifetime_ms: lifetime.map_or(0, |it| it.as_millis() as i64),
                        ..Default::default()
                    }),
                    Err(refusal) => {
                        let answer = phrase(SaslAuthenticateResponse {
                            error_code: ErrorCode::SASL_AUTHENTICATION_FAILED,
                            error_message: Some(format!(
                                "Authentication failed: {}",
                                refusal.cause
                            )),
                            ..Default::default()
                        });
                        Err(Refusal { answer: answer.ok(), ..refusal })
                    }
                }
            }
        }
    }

    fn shake_hands(&mut self, frame: Bytes) -> Result<Frame, Refusal> {
        let (header, request) = self.open::<SaslHandshakeRequest>(frame)?;
        let offered = self.settings.mechanisms.iter().map(|&(mechanism, _)| mechanism);
        let chosen = offered.clone().find(|it| it.name() == request.mechanism);
        let response = SaslHandshakeResponse {
            error_code: chosen.map_or(ErrorCode::UNSUPPORTED_SASL_MECHANISM, |_| ErrorCode::NONE),
            mechanisms: offered.map(|it| it.name().to_owned()).collect(),
        };
        let answer = phrase::<SaslHandshakeRequest>(&header, &response)?;
        let Some(mechanism) = chosen else {
            let cause = format!("{:.50} is not in sasl.enabled.mechanisms", request.mechanism);
            return Err(Refusal { answer: Some(answer), ..Refusal::because(cause) });
        };
        let (exchange, is_bare) = (Exchange::new(mechanism), header.api_version == 0);
        self.under_way = Some(UnderWay { mechanism, exchange, is_bare });
        Ok(answer)
    }

    /// The next token and, with the last, how long the session lasts.
    async fn step(
        &mut self,
        UnderWay { mechanism, exchange, is_bare }: UnderWay,
        token: &[u8],
    ) -> Result<(Vec<u8>, Option<Duration>), Refusal> {
        let claimed = exchange.claimed_user(token);
        let own = self.settings.own.as_ref().filter(|own| Some(&own.user) == claimed.as_ref());
        if own.is_none() {
            self.broker.joined().await;
        }
        let hosted = self.broker.replicas.hosted();
        let accounts = Known { session: self, view: hosted.as_ref().map(|it| &*it.view) };
        let (user, last_token) = match exchange.step(token, &accounts)? {
            Step::Done { user, last_token } => (user, last_token),
            Step::Challenge(exchange, token) => {
                self.under_way = Some(UnderWay { mechanism, exchange, is_bare });
                return Ok((token, None));
            }
        };
        if self.admitted.as_ref().is_some_and(|it| (&it.user, it.mechanism) != (&user, mechanism)) {
            return Err(Refusal::because("a connection cannot change its user or its mechanism"));
        }
        // The broker's own password cannot be revoked, so asking for it again would prove nothing.
        let lifetime = self.settings.mechanisms.iter().find(|(it, _)| *it == mechanism);
        let lifetime = lifetime.and_then(|&(_, lifetime)| lifetime).filter(|_| own.is_none());
        debug!(peer = %self.connection.peer, user, %mechanism, "a client has authenticated");
        self.connection.identify(Identity::new(&user, &self.broker.settings));
        let until = lifetime.and_then(|it| Instant::now().checked_add(it));
        self.admitted = Some(Admitted { user, mechanism, until });
        Ok((last_token, lifetime))
    }

    fn open<R: Request>(&self, frame: Bytes) -> Result<(RequestHeader, R), Refusal> {
        self.broker.metrics.count_request(R::KEY);
        let (header, body) = RequestHeader::decode(frame).map_err(Refusal::because)?;
        let request = R::decode(body, header.api_version).map_err(Refusal::because)?;
        Ok((header, request))
    }
}

fn phrase<R: Request>(header: &RequestHeader, response: &R::Response) -> Result<Frame, Refusal> {
    encode_response::<R>(header.correlation_id, header.api_version, response)
        .map_err(Refusal::because)
}

struct Refusal {
    answer: Option<Frame>,
    cause: String,
    user: Option<String>,
}

impl Refusal {
    fn because(cause: impl ToString) -> Self {
        Self { answer: None, cause: cause.to_string(), user: None }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let refusal = Self::because(&failure);
        match failure {
            Failure::WrongCredentials(user) => Self { user: Some(user), ..refusal },
            Failure::Malformed | Failure::OtherIdentity => refusal,
        }
    }
}

/// The broker's own login comes first, so that no stored password can pass for it.
struct Known<'a> {
    session: &'a SaslSession<'a>,
    view: Option<&'a View>,
}

impl Accounts for Known<'_> {
    fn password(&self, user: &str) -> Option<&Secret> {
        let SaslSettings { own, passwords, .. } = self.session.settings;
        let own = own.as_ref().filter(|own| own.user == user);
        own.map(|own| &own.password).or_else(|| passwords.get(user))
    }

    fn credential(&self, user: &str, hash: Hash) -> Option<&Credential> {
        match self.session.settings.own.as_ref().filter(|own| own.user == user) {
            Some(own) if own.mechanism != Mechanism::Scram(hash) => None,
            Some(_) => self.session.gate.own_credential.as_ref(),
            None => self.view?.image.credentials().get(user)?.get(&hash),
        }
    }

    fn decoy_key(&self) -> [u8; 16] {
        self.view.map(|view| view.cluster_id.0.into_bytes()).unwrap_or_default()
    }
}
