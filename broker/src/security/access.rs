//! What the sender of one request may do, by the ACLs as they were when it arrived.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use klamm_metadata::access::{Acls, Asker, CLUSTER_NAME, Operation, ResourceType, Ruling};
use klamm_settings::BrokerSettings;
use klamm_wire::{ApiError, ApiKey, ErrorCode};
use parking_lot::Mutex;
use prometheus::IntCounter;
use tracing::info;

use crate::broker::Broker;
use crate::clock;
use crate::network::Connection;
use crate::replication::{Hosted, PartitionError, TopicKey};

/// One request can name a hundred thousand resources. The metric counts every denial.
const LOGGED_PER_SECOND: u32 = 100;
const USER: &str = "User:";

pub struct Identity {
    principal: Arc<str>,
    /// A super user, or anyone at a broker without an authorizer.
    is_unrestricted: bool,
}

impl Identity {
    pub fn new(user: &str, settings: &BrokerSettings) -> Self {
        let principal = format!("{USER}{user}");
        let is_unrestricted =
            settings.authorizer_class_name.is_none() || settings.super_users.contains(&principal);
        Self { principal: principal.into(), is_unrestricted }
    }

    pub fn user(&self) -> &str {
        &self.principal[USER.len()..]
    }
}

#[derive(Clone, Copy)]
pub enum Resource<'a> {
    Cluster,
    Topic(&'a str),
    Group(&'a str),
    TransactionalId(&'a str),
}

impl<'a> Resource<'a> {
    fn parts(self) -> (ResourceType, &'a str) {
        match self {
            Self::Cluster => (ResourceType::Cluster, CLUSTER_NAME),
            Self::Topic(name) => (ResourceType::Topic, name),
            Self::Group(name) => (ResourceType::Group, name),
            Self::TransactionalId(name) => (ResourceType::TransactionalId, name),
        }
    }

    fn refusal(self) -> ErrorCode {
        match self {
            Self::Cluster => ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
            Self::Topic(_) => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            Self::Group(_) => ErrorCode::GROUP_AUTHORIZATION_FAILED,
            Self::TransactionalId(_) => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        }
    }

    fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            Self::Cluster => &[
                Create,
                Alter,
                Describe,
                ClusterAction,
                DescribeConfigs,
                AlterConfigs,
                IdempotentWrite,
            ],
            Self::Topic(_) => {
                &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs]
            }
            Self::Group(_) => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::TransactionalId(_) => &[Write, Describe],
        }
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.parts();
        write!(f, "{kind:?}:{name:.256}")
    }
}

/// Empty for a client that may do everything.
#[derive(Clone)]
pub struct Access(Option<Arc<Restricted>>);

struct Restricted {
    acls: Arc<Acls>,
    may_use_unguarded: bool,
    principal: Arc<str>,
    address: IpAddr,
    api: ApiKey,
    denials: IntCounter,
}

impl Access {
    pub fn of(broker: &Broker, connection: &Connection, api: ApiKey) -> Self {
        let identity = connection.identity();
        if identity.is_some_and(|it| it.is_unrestricted) {
            return Self(None);
        }
        // Nothing is allowed before the client and the ACLs are known.
        let acls = identity.and(broker.replicas.hosted()).map(|it| it.image().acls().clone());
        Self(Some(Arc::new(Restricted {
            may_use_unguarded: acls.is_some() && broker.settings.allow_everyone_if_no_acl_found,
            acls: acls.unwrap_or_default(),
            principal: identity.map(|it| it.principal.clone()).unwrap_or_default(),
            address: connection.peer.ip().to_canonical(),
            api,
            denials: broker.metrics.denials.clone(),
        })))
    }

    /// For lists and alternatives, where a no is not worth a line in the log.
    pub fn may(&self, operation: Operation, resource: Resource) -> bool {
        let (Some(it), (kind, name)) = (&self.0, resource.parts()) else { return true };
        match it.acls.rule_on(it.asker(), operation, kind, name) {
            Ruling::Allowed => true,
            Ruling::Denied => false,
            Ruling::Unguarded => it.may_use_unguarded,
        }
    }

    pub fn check(&self, operation: Operation, resource: Resource) -> Result<(), ErrorCode> {
        if self.may(operation, resource) {
            return Ok(());
        }
        self.0.as_ref().inspect(|it| it.report(operation, resource));
        Err(resource.refusal())
    }

    /// The same, for a response that has room for a message.
    pub fn require(&self, operation: Operation, resource: Resource) -> Result<(), ApiError> {
        self.check(operation, resource).map_err(|code| {
            ApiError::new(code, format!("the ACLs do not allow {operation:?} on {resource}"))
        })
    }

    /// The right to create or delete topics may also be given for the whole cluster.
    pub fn check_on_cluster_or_topic(
        &self,
        operation: Operation,
        topic: &str,
    ) -> Result<(), ApiError> {
        if self.may(operation, Resource::Cluster) {
            return Ok(());
        }
        self.require(operation, Resource::Topic(topic))
    }

    /// Comes before any other error, so that a stranger does not learn which topics exist.
    pub fn check_topic(
        &self,
        operation: Operation,
        hosted: &Hosted,
        key: TopicKey,
    ) -> Result<(), PartitionError> {
        let name = match key {
            _ if self.0.is_none() => return Ok(()),
            TopicKey::Name(name) => name,
            TopicKey::Id(_) => &hosted.metadata(key)?.name,
        };
        self.check(operation, Resource::Topic(name)).map_err(|_| PartitionError::Forbidden)
    }

    /// For the requests that only brokers send. No right opens another listener to them.
    pub fn check_broker(&self, broker: &Broker, connection: &Connection) -> Result<(), ErrorCode> {
        self.check(Operation::ClusterAction, Resource::Cluster)?;
        if connection.inter_broker {
            return Ok(());
        }
        if count_denial(&broker.metrics.denials) {
            let principal = connection.identity().map(|it| &*it.principal);
            let (host, listener) = (connection.peer.ip().to_canonical(), &*connection.listener);
            let resource = Resource::Cluster.to_string();
            info!(principal, %host, resource, listener, "denied a request that only brokers send");
        }
        Err(ErrorCode::CLUSTER_AUTHORIZATION_FAILED)
    }

    /// Of the ACLs. It is the same for all clients, so that they do not undo each other's matching.
    pub fn version(&self, hosted: &Hosted) -> u64 {
        self.0.as_ref().map_or(hosted.image().acls(), |it| &it.acls).digest()
    }

    pub fn may_write_some_topic(&self) -> bool {
        // No topic has this name, so only a wildcard covers it.
        self.may(Operation::Write, Resource::Topic(""))
            || (self.0.iter())
                .any(|it| it.acls.allow_any(it.asker(), Operation::Write, ResourceType::Topic))
    }

    /// The bit set that responses carry if `asked`, or else the protocol's mark for "left out".
    pub fn operations(&self, asked: bool, resource: Resource) -> i32 {
        let allowed = resource.operations().iter().filter(|&&it| self.may(it, resource));
        if asked { allowed.map(|&it| 1 << it as i32).sum() } else { i32::MIN }
    }
}

impl Restricted {
    fn asker(&self) -> Asker<'_> {
        Asker { principal: &self.principal, address: self.address }
    }

    fn report(&self, operation: Operation, resource: Resource) {
        if count_denial(&self.denials) {
            let (principal, resource) = (&*self.principal, resource.to_string());
            info!(principal, host = %self.address, ?operation, resource, request = %self.api, "denied");
        }
    }
}

/// Returns whether the log has room for it.
fn count_denial(denials: &IntCounter) -> bool {
    static LOGGED: Mutex<(u64, u32)> = Mutex::new((0, 0));
    denials.inc();
    let now = clock::uptime().as_secs();
    let (second, count) = &mut *LOGGED.lock();
    *count = if *second == now { count.saturating_add(1) } else { 1 };
    *second = now;
    *count <= LOGGED_PER_SECOND
}
