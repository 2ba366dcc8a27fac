//! Lets a follower end its parked fetch by sending another request. That is how it takes on new
//! partitions at once, without giving up its session.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::replication::Watcher;

#[derive(Default)]
pub struct Haste(Mutex<State>);

#[derive(Default)]
struct State {
    is_pressed: bool,
    parked: Option<Weak<dyn Watcher>>,
}

impl Haste {
    /// Whether a request waits behind the one being served.
    pub fn is_pressed(&self) -> bool {
        self.0.lock().is_pressed
    }

    /// Wakes `watcher` once it is pressed. Returns false if it is already.
    pub fn watch(&self, watcher: &Arc<dyn Watcher>) -> bool {
        let mut state = self.0.lock();
        state.parked = Some(Arc::downgrade(watcher));
        !state.is_pressed
    }

    /// Returns the request to wake.
    pub(super) fn press(&self) -> Option<Arc<dyn Watcher>> {
        let mut state = self.0.lock();
        state.is_pressed = true;
        state.parked.take()?.upgrade()
    }

    pub(super) fn release(&self) {
        self.0.lock().is_pressed = false;
    }
}
