//! What a scenario holds: it sends requests to one side, and notes the answers for comparison.

use std::collections::HashMap;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use klamm_rig::wait;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::{ApiKey, Request, decode_response, encode_request, encode_response};

use super::cluster::Cluster;
use super::connection::Connection;
use super::users::Caller;
use crate::compare::normalise::Names;
use crate::compare::value::Value;

const CLIENT_ID: &str = "differential";
const CORRELATION_ID: i32 = 7;
const SETTLE_LIMIT: Duration = Duration::from_secs(60);

/// A request whose response can be compared.
pub trait Compared: Request<Response: Debug + Default> {}

impl<R: Request<Response: Debug + Default>> Compared for R {}

/// One answer. A scenario has one step for each `case` and `version`.
pub struct Step {
    pub case: String,
    pub api: ApiKey,
    pub version: i16,
    pub answer: Value,
}

/// A request on a connection of its own, whose answer has not been read.
#[must_use]
pub struct Pending<R> {
    connection: Connection,
    request: PhantomData<R>,
}

pub struct Probe<'a> {
    pub cluster: &'a Cluster,
    /// A topic that no other running scenario uses, for [`Self::settle`].
    pub(super) marker: &'a str,
    pub(super) names: Names,
    /// The API under test and its version. Others are sent in their newest.
    subject: (ApiKey, i16),
    pub(super) broker: usize,
    caller: Caller,
    connections: HashMap<(usize, Caller), Connection>,
    steps: Vec<Step>,
    /// The first exchange that ended in neither a response nor a closed connection.
    failure: Option<anyhow::Error>,
}

impl<'a> Probe<'a> {
    pub fn new(cluster: &'a Cluster, marker: &'a str, run: usize, subject: (ApiKey, i16)) -> Self {
        let mut names = Names::new(run, [0, 1].map(|broker| cluster.address(broker).port()));
        names.alias(&cluster.sasl_address(0).port(), "the SASL port");
        let (caller, connections, steps) = (Caller::Administrator, HashMap::new(), Vec::new());
        Self {
            cluster,
            marker,
            names,
            subject,
            broker: 0,
            caller,
            connections,
            steps,
            failure: None,
        }
    }

    pub fn version(&self) -> i16 {
        self.subject.1
    }

    /// A name for a topic or group that belongs to this run of the scenario.
    pub fn name(&self, short: &str) -> String {
        self.names.own(short)
    }

    /// Has `id`, which each side makes up for itself, compared as `name`.
    pub fn alias(&mut self, id: &impl Debug, name: &str) {
        self.names.alias(id, name);
    }

    pub fn talk_to(&mut self, broker: usize) {
        self.broker = broker;
    }

    /// A stranger starts on a new connection. The others carry on with theirs.
    pub fn act_as(&mut self, caller: Caller) {
        self.connections.remove(&(self.broker, Caller::Stranger));
        self.caller = caller;
    }

    /// Notes the answer as `case`. If there is no response, the scenario goes on with an empty one.
    pub fn check<R: Compared>(&mut self, case: &str, request: &R) -> R::Response {
        self.check_at(self.version_of::<R>(), case, request)
    }

    pub fn check_at<R: Compared>(&mut self, version: i16, case: &str, request: &R) -> R::Response {
        let received = self.exchange(&frame(version, request));
        self.note::<R>(case, (R::KEY, version), version, received)
    }

    /// Takes back the last step, for an answer that a client would not settle for.
    pub fn disregard(&mut self) {
        self.steps.pop();
    }

    /// Repeats [`Self::check`] as a client would, and notes only the answer that is `final_word`.
    pub fn check_when<R: Compared>(
        &mut self,
        case: &str,
        request: &R,
        final_word: impl Fn(&R::Response) -> bool,
    ) -> R::Response {
        let outcome = wait::until(case, SETTLE_LIMIT, || {
            let response = self.check(case, request);
            if final_word(&response) {
                return Ok(Some(response));
            }
            self.disregard();
            Ok(None)
        });
        outcome.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            R::Response::default()
        })
    }

    pub fn check_every_version<R: Compared>(&mut self, case: &str, request: &R) {
        for version in R::VERSIONS {
            self.check_at(version, case, request);
        }
    }

    /// Sends `bytes` as they are, and reads any response as ApiVersions in version 0.
    pub fn check_bytes(&mut self, case: &str, (api, version): (ApiKey, i16), bytes: &[u8]) {
        let received = self.exchange(bytes);
        self.note::<ApiVersionsRequest>(case, (api, version), 0, received);
    }

    /// For a request that gets no response: notes whether the connection answers the next one.
    pub fn check_unanswered<R: Compared>(&mut self, case: &str, request: &R) -> Result<()> {
        let (api, version) = (R::KEY, self.version_of::<R>());
        let next = encode_request(0, CLIENT_ID, 0, &ApiVersionsRequest::default())?.into_bytes()?;
        let answer = match self.exchange(&[frame(version, request), next].concat())? {
            Some(frame) if frame.starts_with(&[0; 4]) => "silence",
            Some(_) => "a response",
            None => CLOSED,
        };
        self.steps.push(Step { case: case.into(), api, version, answer: Value::leaf(answer) });
        Ok(())
    }

    /// For a request that waits for something that the scenario does next.
    pub fn start<R: Compared>(&mut self, request: &R) -> Result<Pending<R>> {
        let mut connection = self.caller.connect(self.cluster, self.broker)?;
        connection.send(&frame(self.version_of::<R>(), request))?;
        Ok(Pending { connection, request: PhantomData })
    }

    pub fn finish<R: Compared>(&mut self, case: &str, mut pending: Pending<R>) -> R::Response {
        let version = self.version_of::<R>();
        self.note::<R>(case, (R::KEY, version), version, pending.connection.receive())
    }

    /// Sends a request in its newest version, and compares nothing.
    pub fn call<R: Compared>(&mut self, request: &R) -> Result<R::Response> {
        self.call_at(*R::VERSIONS.end(), request)
    }

    pub fn call_at<R: Compared>(&mut self, version: i16, request: &R) -> Result<R::Response> {
        let received = self.exchange(&frame(version, request))?;
        let frame = received.with_context(|| format!("a {} closed the connection", R::NAME))?;
        Ok(decode_response::<R>(frame, version)?.1)
    }

    /// Repeats [`Self::call`] until the response is `ready`.
    pub fn until<R: Compared>(
        &mut self,
        what: &str,
        request: &R,
        ready: impl Fn(&R::Response) -> bool,
    ) -> Result<R::Response> {
        let mut last = None;
        let outcome = wait::until(what, SETTLE_LIMIT, || {
            let response = self.call(request)?;
            if ready(&response) {
                return Ok(Some(response));
            }
            last = Some(response);
            Ok(None)
        });
        outcome.map_err(|error| anyhow::anyhow!("{error:#}; the last response was {last:?}"))
    }

    /// The normalised steps, and what cut the scenario short.
    pub fn into_steps(mut self) -> (Vec<Step>, Option<anyhow::Error>) {
        for step in &mut self.steps {
            self.names.normalise(step.api, &mut step.answer);
        }
        (self.steps, self.failure)
    }

    pub fn version_of<R: Request>(&self) -> i16 {
        if R::KEY == self.subject.0 { self.subject.1 } else { *R::VERSIONS.end() }
    }

    fn exchange(&mut self, frame: &[u8]) -> Result<Option<Bytes>> {
        let key = (self.broker, self.caller);
        let mut connection = match self.connections.remove(&key) {
            Some(connection) => connection,
            None => self.caller.connect(self.cluster, self.broker)?,
        };
        connection.send(frame)?;
        let received = connection.receive()?;
        self.connections.extend(received.is_some().then_some((key, connection)));
        Ok(received)
    }

    fn note<R: Compared>(
        &mut self,
        case: &str,
        (api, version): (ApiKey, i16),
        response_version: i16,
        received: Result<Option<Bytes>>,
    ) -> R::Response {
        let is_new = self.steps.iter().all(|step| (&*step.case, step.version) != (case, version));
        assert!(is_new, "a scenario has the case {case:?} twice");
        match received.and_then(|frame| read::<R>(frame, response_version)) {
            Ok((response, answer)) => {
                self.steps.push(Step { case: case.into(), api, version, answer });
                response
            }
            Err(error) => {
                self.failure.get_or_insert(error.context(case.to_owned()));
                R::Response::default()
            }
        }
    }
}

const CLOSED: &str = "closed";

pub fn frame<R: Request>(version: i16, request: &R) -> Bytes {
    let frame = encode_request(CORRELATION_ID, CLIENT_ID, version, request);
    frame.and_then(|frame| frame.into_bytes()).expect("scenarios send what can be encoded")
}

fn read<R: Compared>(frame: Option<Bytes>, version: i16) -> Result<(R::Response, Value)> {
    let Some(frame) = frame else { return Ok((R::Response::default(), Value::leaf(CLOSED))) };
    let (correlation_id, response) = decode_response::<R>(frame.clone(), version)?;
    ensure!(correlation_id == CORRELATION_ID, "the response is to request {correlation_id}");
    let mut answer = Value::of(&response);
    // Decoding forgives null records, unknown tags and bytes after the end, which would go unseen.
    let again = encode_response::<R>(correlation_id, version, &response)?.into_bytes()?;
    if let Value::Struct(fields) = &mut answer {
        fields.push(("encodes_as_received".into(), Value::leaf(again[4..] == frame[..])));
    }
    Ok((response, answer))
}
