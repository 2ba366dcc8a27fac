//! Tests mostly wait, so a few run at once, unless one needs the Kubernetes cluster to itself.

use std::sync::{Condvar, Mutex};

const SEATS: usize = 3;

static TAKEN: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

/// The right to use the cluster, until it is dropped.
pub struct Turn {
    seats: usize,
}

impl Turn {
    pub fn shared() -> Self {
        Self::take(1)
    }

    pub fn exclusive() -> Self {
        Self::take(SEATS)
    }

    fn take(seats: usize) -> Self {
        *FREED.wait_while(TAKEN.lock().unwrap(), |taken| *taken + seats > SEATS).unwrap() += seats;
        Self { seats }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *TAKEN.lock().unwrap() -= self.seats;
        FREED.notify_all();
    }
}
