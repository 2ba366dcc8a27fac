//! Links that are cut in one direction, and packets that are lost, late, overtaken or repeated.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use crate::message::{Address, Message, Packet};

#[derive(Default)]
pub struct Network {
    /// From, and to.
    pub cuts: BTreeSet<(Address, Address)>,
    /// How likely each mishap is for each packet.
    pub mishap_percent: u32,
    /// How likely a transaction's packet is to be late, while all others are on time.
    pub straggler_percent: u32,
}

impl Network {
    /// When the packet arrives, if it does, and when it arrives again.
    pub fn delays(&self, packet: &Packet, rng: &mut Rng) -> [Option<Duration>; 2] {
        let prompt = Duration::from_micros(rng.u64(100..5000));
        let is_of_transaction = matches!(
            packet.message,
            Message::Coordinate { .. }
                | Message::Coordinated(_)
                | Message::WriteInTransaction(_)
                | Message::WriteMarker { .. }
        );
        let straggles = is_of_transaction && rng.u32(..100) < self.straggler_percent;
        // Within a broker, too, work may wait for a thread.
        let prompt =
            prompt + Duration::from_millis(if straggles { rng.u64(..36).pow(2) } else { 0 });
        if packet.from == packet.to {
            return [Some(prompt), None];
        }
        let [is_lost, is_late, is_repeated] =
            [(); 3].map(|()| rng.u32(..100) < self.mishap_percent);
        if is_lost || self.cuts.contains(&(packet.from, packet.to)) {
            return [None, None];
        }
        let mut late = || Duration::from_millis(rng.u64(..40).pow(2) * rng.u64(1..4));
        let is_repeated = (is_repeated || straggles)
            && match &packet.message {
                // Only a producer repeats its requests, and it does so oldest first.
                Message::Produce(..) | Message::WriteInTransaction(_) => false,
                Message::Coordinate { .. } => packet.from != Address::Clients,
                // Under the original protocol, the copy could end the next transaction.
                Message::WriteMarker { marker, .. } => marker.transaction_version >= 2,
                _ => true,
            };
        let first = if is_late { late() } else { prompt };
        [Some(first), is_repeated.then(|| if straggles { first + late() / 10 } else { late() })]
    }
}
