//! The aborted transactions of one segment, in a form to look batches up in.

use klamm_wire::batch::BatchHeader;

use crate::Aborted;

/// By producer, and then by offset.
pub struct Aborts(Vec<Aborted>);

impl Aborts {
    pub fn new(mut aborted: Vec<Aborted>) -> Self {
        aborted.sort_unstable();
        Self(aborted)
    }

    pub fn cover(&self, header: &BatchHeader) -> bool {
        let (producer, offset) = (header.producer_id, header.base_offset);
        let begun =
            self.0.partition_point(|it| (it.producer, it.first_offset) <= (producer, offset));
        self.0[..begun].last().is_some_and(|it| it.producer == producer && offset < it.marker)
    }
}
