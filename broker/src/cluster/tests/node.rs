//! A cluster member with no broker around it: a thread, a runtime and a loopback listener.

use std::collections::{BTreeSet, HashSet};
use std::error::Error;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use klamm_log::{LogError, MetadataCopy, Volume};
use klamm_metadata::member::Holdings;
use klamm_metadata::{BrokerState, Command, Configs, Endpoint, Reply, View};
use klamm_wire::messages::control::ControlRequest;
use klamm_wire::{ApiError, BrokerEpoch, BrokerId, ClusterId, EpochEnd, PartitionId, TopicId};
use klamm_wire::{Message, RequestHeader, encode_response};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::cluster::{Cluster, ClusterError, Identity, LocalReplicas};
use crate::metrics::Metrics;
use crate::security::Gate;

pub const PATIENCE: Duration = Duration::from_secs(30);
/// For tests in which no session may run out: what happens then owes nothing to a timeout.
pub const ENDLESS_SESSION_MS: u64 = 600_000;
pub const SHORT_SESSION_MS: u64 = 3000;

/// What a node keeps across restarts.
pub struct Disk {
    volume: Volume,
    pub undeletable: Mutex<HashSet<TopicId>>,
    _dir: TempDir,
}

impl Disk {
    pub fn empty() -> Arc<Disk> {
        let dir = tempfile::tempdir().unwrap();
        let volume = Volume::open(&[dir.path().into()], BrokerId(0), 1).unwrap();
        Arc::new(Disk { volume, undeletable: Mutex::default(), _dir: dir })
    }
}

impl LocalReplicas for Disk {
    fn bind_cluster(&self, id: ClusterId) -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(self.volume.bind_cluster(id)?)
    }

    fn apply(&self, view: &Arc<View>, epoch: BrokerEpoch) {
        assert!(view.image.brokers().any(|b| b.epoch == epoch && b.volume == self.volume.id()));
    }

    fn open_metadata_copy(&self) -> Result<(MetadataCopy, Option<Vec<u8>>), LogError> {
        self.volume.open_metadata_copy()
    }
}

impl Holdings for Disk {
    fn offline(&self) -> BTreeSet<PartitionId> {
        BTreeSet::new()
    }

    fn holds(&self, topic: TopicId) -> bool {
        self.undeletable.lock().contains(&topic)
    }

    fn holds_log(&self, _: PartitionId) -> bool {
        false
    }

    fn log_end(&self, _: PartitionId) -> Option<EpochEnd> {
        Some(EpochEnd::default())
    }
}

/// Dropping it is a crash: every socket closes and nothing is said.
pub struct Node {
    pub id: BrokerId,
    pub cluster: Arc<Cluster>,
    pub disk: Arc<Disk>,
    runtime: Handle,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Node {
    pub fn join(
        store: &Path,
        id: i32,
        session_ms: u64,
        disk: Arc<Disk>,
    ) -> Result<Node, ClusterError> {
        Self::join_without(store, id, session_ms, disk, "")
    }

    /// With `gone` as its `metadata.rebuild.without`.
    pub fn join_without(
        store: &Path,
        id: i32,
        session_ms: u64,
        disk: Arc<Disk>,
        gone: &str,
    ) -> Result<Node, ClusterError> {
        let pairs = [
            ("metadata.rebuild.without", gone.to_owned()),
            ("node.id", id.to_string()),
            ("metadata.store", format!("dir:{}", store.display())),
            ("broker.session.timeout.ms", session_ms.to_string()),
            ("broker.heartbeat.interval.ms", (session_ms / 6).to_string()),
        ];
        let pairs: Configs = pairs.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let settings = Arc::new(klamm_settings::from_pairs(&pairs).unwrap().0);
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let endpoints = vec![Endpoint {
            listener: settings.inter_broker_listener_name.clone(),
            host: "127.0.0.1".into(),
            port: listener.local_addr().unwrap().port(),
        }];
        let (volume, cluster_id) = (disk.volume.id(), disk.volume.cluster_id());
        let identity = Identity { volume, cluster_id, clean_epoch: None, endpoints };
        let gate = Gate::open("PLAINTEXT", &settings, &Metrics::new()).unwrap();
        let cluster = Cluster::new(settings, gate, identity);
        runtime.spawn(accept(listener, cluster.clone()));

        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = Some((stop, thread::spawn(move || drop(runtime.block_on(stopped)))));
        let node = Node { id: BrokerId(id), cluster, disk: disk.clone(), runtime: handle, thread };
        let cluster = node.cluster.clone();
        node.run(async move { cluster.join(disk, Metrics::new().store).await }).map(|()| node)
    }

    fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (done, result) = mpsc::channel();
        self.runtime.spawn(async move { drop(done.send(work.await)) });
        result.recv_timeout(PATIENCE).expect("the node did not finish")
    }

    /// From a runtime other than the node's, as a broker's processors do.
    pub fn call(&self, command: Command, timeout: Duration) -> Result<Reply, ApiError> {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(self.cluster.call(command, timeout))
    }

    pub fn shut_down(self) -> Arc<Disk> {
        let cluster = self.cluster.clone();
        self.run(async move {
            cluster.hand_off().await;
            cluster.leave().await;
        });
        self.disk.clone()
    }

    pub fn crash(self) -> Arc<Disk> {
        self.disk.clone()
    }

    /// Like SIGSTOP, until the guard is dropped.
    pub fn freeze(&self) -> mpsc::Sender<()> {
        let (guard, released) = mpsc::channel();
        self.runtime.spawn(async move { released.recv() });
        guard
    }

    pub fn view(&self) -> Arc<View> {
        self.cluster.view().unwrap()
    }

    pub fn sees(&self, id: BrokerId, state: BrokerState) -> bool {
        self.view().image.broker(id).is_some_and(|broker| broker.state == state)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, cluster: Arc<Cluster>) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(answer(stream, cluster.clone()));
    }
}

async fn answer(mut stream: TcpStream, cluster: Arc<Cluster>) -> std::io::Result<()> {
    loop {
        let mut frame = vec![0; stream.read_u32().await? as usize];
        stream.read_exact(&mut frame).await?;
        let (header, body) = RequestHeader::decode(frame.into()).unwrap();
        let response = cluster.serve(ControlRequest::decode(body, 0).unwrap()).await;
        let frame = encode_response::<ControlRequest>(header.correlation_id, 0, &response).unwrap();
        stream.write_all(&frame.into_bytes().unwrap()).await?;
    }
}

#[track_caller]
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "never saw that {what}");
        thread::sleep(Duration::from_millis(5));
    }
}
