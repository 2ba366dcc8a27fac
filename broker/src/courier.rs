//! Carries small requests to other brokers. One leaves at once while a connection to its peer is
//! free, and those that pile up while none is go together.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use klamm_metadata::Image;
use klamm_wire::client::{Client, ClientError, open_socket};
use klamm_wire::{BrokerEpoch, BrokerId, Request};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::SetOnce;
use tokio::time::timeout;
use tracing::debug;

use crate::broker::Broker;
use crate::purgatory::Wakeups;

/// A connection has one request at a time, whose answer waits for a commit. With several, a slow
/// partition does not hold up every other. They are opened as they are needed.
const CONNECTIONS_PER_PEER: usize = 4;
/// Far below what a peer decodes. A larger parcel goes alone.
pub const ENTRIES_PER_REQUEST: usize = 10_000;
const MAX_WAITING_PER_PEER: usize = 100_000;
const CLIENT_ID: &str = "klamm-courier";

/// One element of a request that may hold many.
pub trait Parcel: Sized + Send + 'static {
    type Request: Request<Response: Send> + Send + Sync;
    /// What a receipt is known by. No request holds one twice.
    type Key: Ord + Send;
    type Receipt: Send;

    const TIMEOUT: Duration;

    fn key(&self) -> Self::Key;
    /// How much it counts against a request's limit on array elements.
    fn entries(&self) -> usize;
    fn pack(parcels: Vec<Self>) -> Self::Request;
    fn unpack(response: <Self::Request as Request>::Response) -> Vec<(Self::Key, Self::Receipt)>;
}

type Done<P> = Box<dyn FnOnce(Option<<P as Parcel>::Receipt>, &mut Wakeups) + Send>;

pub struct Courier<P: Parcel> {
    event_loop: Handle,
    peers: Mutex<BTreeMap<BrokerId, Arc<Peer<P>>>>,
}

/// One registration of another broker.
struct Peer<P: Parcel> {
    epoch: BrokerEpoch,
    address: String,
    departed: SetOnce<()>,
    queue: Mutex<Queue<P>>,
}

struct Queue<P: Parcel> {
    waiting: VecDeque<(P, Done<P>)>,
    idle: Vec<Client>,
    /// How many tasks are emptying the queue, each with a connection.
    carriers: usize,
}

impl<P: Parcel> Courier<P> {
    pub fn new(event_loop: Handle) -> Self {
        Self { event_loop, peers: Mutex::default() }
    }

    /// `done` runs on a handler. Without a receipt, the parcel may or may not have arrived.
    pub fn send(&self, broker: &Arc<Broker>, to: BrokerId, parcel: P, done: Done<P>) {
        let fail = |done: Done<P>| broker.channel.push_task(|wakeups| done(None, wakeups));
        let Some(peer) = self.peer(broker, to) else { return fail(done) };
        let mut queue = peer.queue.lock();
        if queue.waiting.len() >= MAX_WAITING_PER_PEER {
            return fail(done);
        }
        queue.waiting.push_back((parcel, done));
        if queue.carriers < CONNECTIONS_PER_PEER {
            queue.carriers += 1;
            drop(queue);
            self.event_loop.spawn(peer.carry(broker.clone()));
        }
    }

    /// Ends the waits for brokers that were fenced, whose partitions have other leaders by now.
    pub fn forget_departed(&self, image: &Image) {
        self.peers.lock().retain(|&id, peer| {
            let stays =
                image.broker(id).is_some_and(|it| it.epoch == peer.epoch && !it.is_fenced());
            if !stays {
                _ = peer.departed.set(());
            }
            stays
        });
    }

    fn peer(&self, broker: &Broker, id: BrokerId) -> Option<Arc<Peer<P>>> {
        let mut peers = self.peers.lock();
        if let Some(peer) = peers.get(&id) {
            return Some(peer.clone());
        }
        // Taken under the lock, so that a later departure finds the peer in the map.
        let hosted = broker.hosted();
        let registered = hosted.image().broker(id).filter(|it| !it.is_fenced())?;
        let peer = Arc::new(Peer {
            epoch: registered.epoch,
            address: registered.peer_address(),
            departed: SetOnce::new(),
            queue: Mutex::new(Queue { waiting: VecDeque::new(), idle: Vec::new(), carriers: 0 }),
        });
        peers.insert(id, peer.clone());
        Some(peer)
    }
}

impl<P: Parcel> Peer<P> {
    async fn carry(self: Arc<Self>, broker: Arc<Broker>) {
        while let Some((parcels, callers)) = self.take_load() {
            let request = P::pack(parcels);
            let outcome = tokio::select! {
                biased;
                _ = self.departed.wait() => Err("the broker is fenced".to_owned()),
                outcome = timeout(P::TIMEOUT, self.call(&broker, &request)) => match outcome {
                    Ok(answer) => answer.map_err(|error| error.to_string()),
                    Err(_) => Err("it timed out".to_owned()),
                },
            };
            let receipts = outcome.map(P::unpack).unwrap_or_else(|cause| {
                debug!(peer = self.address, api = %P::Request::KEY, cause, "a request failed");
                Vec::new()
            });
            let mut receipts = BTreeMap::from_iter(receipts);
            broker.channel.push_task(move |wakeups| {
                callers.into_iter().for_each(|(key, done)| done(receipts.remove(&key), wakeups));
            });
        }
    }

    /// The parcels for one request, oldest first. With `None`, the calling task must end.
    #[expect(clippy::type_complexity)]
    fn take_load(&self) -> Option<(Vec<P>, BTreeMap<P::Key, Done<P>>)> {
        let mut queue = self.queue.lock();
        let (mut parcels, mut callers, mut entries) = (Vec::new(), BTreeMap::new(), 0);
        while let Some((parcel, done)) = queue.waiting.pop_front_if(|(parcel, _)| {
            let fits = entries == 0 || entries + parcel.entries() <= ENTRIES_PER_REQUEST;
            fits && !callers.contains_key(&parcel.key())
        }) {
            entries += parcel.entries();
            callers.insert(parcel.key(), done);
            parcels.push(parcel);
        }
        if parcels.is_empty() {
            queue.carriers -= 1;
            return None;
        }
        Some((parcels, callers))
    }

    /// A connection is kept only after a whole exchange.
    async fn call(
        &self,
        broker: &Broker,
        request: &P::Request,
    ) -> Result<<P::Request as Request>::Response, ClientError> {
        let mut idle = self.queue.lock().idle.pop();
        idle.take_if(|client| client.closed().now_or_never().is_some());
        let mut client = match idle {
            Some(client) => client,
            None => {
                let socket = open_socket(&self.address).await?;
                // Or the kernel would go on sending after a close, and a marker that came after
                // its repeat would end the producer's next transaction.
                socket.set_zero_linger()?;
                broker.cluster.gate.dialer().secure(socket, &self.address, CLIENT_ID).await?
            }
        };
        let response = client.send(request).await?;
        self.queue.lock().idle.push(client);
        Ok(response)
    }
}
