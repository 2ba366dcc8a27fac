//! Loopback ports that stay reserved while their broker restarts.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::net::TcpSocket;

/// Below the range from which the kernel gives ports to outgoing connections.
const FIRST: u32 = 20_000;
const COUNT: u32 = 10_000;

static TRIED: AtomicU32 = AtomicU32::new(0);

/// A TCP port. Holding the UDP port of the same number keeps other test runs off it.
pub struct Port(UdpSocket);

impl Port {
    pub fn reserve() -> Self {
        let start = std::process::id().wrapping_mul(997) % COUNT;
        let mut candidates =
            (0..COUNT).map(|_| FIRST + (start + TRIED.fetch_add(1, Ordering::Relaxed)) % COUNT);
        candidates.find_map(|number| Self::claim(number as u16)).expect("a free port")
    }

    fn claim(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let claim = UdpSocket::bind(address).ok()?;
        // This socket never listens, so a copy in a child being spawned cannot block the broker.
        let probe = TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).ok()?;
        probe.bind(address).ok()?;
        Some(Self(claim))
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}
