//! What a leader makes of where its followers' logs start.

use klamm_wire::{BrokerId, Offset};

use super::Leader;

impl Leader {
    /// Notes where an admitted follower's log starts. Returns whether that is news.
    pub(crate) fn record_start(&mut self, id: BrokerId, start: Offset) -> bool {
        let follower = self.followers.iter_mut().find(|follower| follower.id == id);
        follower.is_some_and(|it| std::mem::replace(&mut it.start, start.known()) != start.known())
    }

    /// No live replica serves records below this. Unknown until each has said where it starts.
    pub(crate) fn low_watermark(&self, log_start: Offset) -> Offset {
        let live = self.followers.iter().filter(|follower| follower.active_epoch().is_some());
        live.map(|follower| follower.start.unwrap_or(Offset::NONE)).fold(log_start, Offset::min)
    }

    /// Of the in-sync followers that are near a consumer and hold `offset`, the furthest along.
    pub fn follower_to_read(
        &self,
        offset: Offset,
        is_near: impl Fn(BrokerId) -> bool,
    ) -> Option<BrokerId> {
        (self.followers.iter())
            .filter(|it| self.isr.contains(&it.id) && is_near(it.id))
            .filter(|it| it.start <= Some(offset) && Some(offset) <= it.end())
            .max_by_key(|it| it.end())
            .map(|follower| follower.id)
    }
}
