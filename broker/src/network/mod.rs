//! The request path: acceptors hand connections to processors, which frame requests into the
//! request channel; handlers take them from there and answer through the connection's queue.

mod acceptor;
mod channel;
mod connection;
mod framing;
mod haste;
mod hold;
mod live_listeners;
mod pools;
mod processor;
mod transmit;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use acceptor::Listener;
pub use channel::{RequestChannel, Room};
pub use connection::{Connection, Request, Responder};
pub use hold::Hold;
pub use live_listeners::LiveListeners;
pub use pools::Pools;

use self::channel::{Job, Sleeper};
use crate::broker::Broker;
use crate::purgatory::Wakeups;
use crate::{api, threads};

/// After this long, a handler leaves the rest of a connection's requests for a later turn.
const TURN: Duration = Duration::from_millis(20);

/// Starts every thread of the request path. The process has room for `most_connections`.
pub fn start(
    broker: &Arc<Broker>,
    listeners: Vec<Listener>,
    most_connections: usize,
) -> io::Result<Arc<Pools>> {
    let pools = Arc::new(Pools::new(broker.clone(), most_connections));
    pools.resize(&broker.settings)?;

    let shared = broker.clone();
    threads::spawn("purgatory", move || {
        shared.purgatory.run(|task| shared.channel.push_urgent(Job::Task(task)))
    })?;

    for (index, listener) in listeners.into_iter().enumerate() {
        let (broker, pools) = (broker.clone(), pools.clone());
        threads::spawn(format!("acceptor-{index}"), move || listener.accept_all(&broker, &pools))?;
    }
    Ok(pools)
}

/// A handler's thread.
fn handle_requests(broker: &Arc<Broker>) {
    let mut wakeups = Wakeups::default();
    let mut requests = VecDeque::new();
    let sleeper = Sleeper::default();
    threads::wait_for_turns();
    loop {
        match broker.channel.pop(&sleeper) {
            Job::Retire => return,
            Job::Task(task) => task(&mut wakeups),
            Job::Requests(connection) => {
                connection.take_backlog(&mut requests);
                let start = Instant::now();
                let (mut now, mut hold) = (start, None);
                while let Some(mut request) = requests.pop_front() {
                    if !connection.is_condemned() {
                        let serial = request.begin(now);
                        api::handle(broker, request, &mut wakeups);
                        now = Instant::now();
                        connection.note_handled(serial, now);
                    }
                    hold = connection.hold.lock().upgrade();
                    if hold.is_some() || (!requests.is_empty() && now - start > TURN) {
                        break;
                    }
                }
                if let Some(hold) = hold {
                    connection.suspend_turn(&mut requests);
                    hold.keep(connection);
                } else if connection.end_turn(&mut requests) {
                    // To the back of the queue, so that a busy connection cannot keep a handler.
                    broker.channel.push(Job::Requests(connection));
                }
            }
        }
        wakeups.run();
    }
}
