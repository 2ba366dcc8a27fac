//! How long a roll of three brokers takes under load.

use std::time::{Duration, Instant};

use crate::support::Install;
use crate::support::client::Client;
use crate::support::commits::Commits;
use crate::support::restarts::orderly_stops;
use crate::support::traffic::Traffic;

const TARGET: Duration = Duration::from_secs(45);

#[test]
fn a_roll_of_three_brokers_under_load() {
    let install = Install::alone(&[]);
    let client = Client::start(&install, "main");
    let mut traffic = Traffic::start(&install, &client);
    let commits = Commits::follow(&install);

    let (start, (before, _)) = (Instant::now(), traffic.counts());
    install.request_roll("benchmark");
    install.await_roll("benchmark");
    let (took, written) = (start.elapsed(), traffic.counts().0 - before);

    assert_eq!(orderly_stops(&commits.assert_min_isr_held(&[])).len(), 3);
    traffic.stop();
    println!(
        "a roll of three brokers: {took:.1?} (target {TARGET:?}), {written} records written meanwhile"
    );
}
