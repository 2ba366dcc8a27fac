//! Collects the answers to a request whose parts are answered one by one.

use std::sync::Arc;

use parking_lot::Mutex;

/// Whoever lets go of it last sends the response.
pub(super) struct Gathering<T, F>(Mutex<(Vec<T>, F)>);

impl<T: Clone + Default, F: FnOnce(Vec<T>)> Gathering<T, F> {
    pub fn new(parts: usize, send: F) -> Arc<Self> {
        Arc::new(Self(Mutex::new((vec![T::default(); parts], send))))
    }

    pub fn put(self: Arc<Self>, position: usize, answer: T) {
        self.0.lock().0[position] = answer;
        self.release();
    }

    pub fn release(self: Arc<Self>) {
        if let Some((answers, send)) = Arc::into_inner(self).map(|last| last.0.into_inner()) {
            send(answers);
        }
    }
}
