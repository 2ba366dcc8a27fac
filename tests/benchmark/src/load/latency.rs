//! End-to-end latency in an open loop. A batch's time runs from when it was due to be sent until a
//! consumer has it, so a broker that stalls pays for every batch that it keeps waiting.

use std::cell::RefCell;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use futures::future::try_join_all;
use tokio::sync::Semaphore;
use tokio::try_join;

use super::consume::{Depth, Unread, read};
use super::link::Link;
use super::produce::check_acknowledged;
use super::{Generator, Shape, Topic};

/// Sent at the same pace, but not counted: connections are new, and the consumer is not yet waiting.
const LEAD_IN: Duration = Duration::from_millis(300);

/// Sorted.
pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn percentile_ms(&self, percent: f64) -> f64 {
        let rank = (self.0.len() as f64 * percent / 100.0).ceil() as usize;
        self.0[rank.clamp(1, self.0.len()) - 1].as_secs_f64() * 1000.0
    }
}

impl Generator {
    /// On an empty topic. Each partition has a producer, and they send in turn. Each leader has a consumer.
    pub fn pace(
        &self,
        topic: &Topic,
        shape: Shape,
        records_per_second: f64,
        time: Duration,
    ) -> Result<Latencies> {
        let (batch, partitions) = (shape.batch(), topic.leaders.len() as u32);
        let per_batch = i64::from(batch.header.record_count);
        let interval = Duration::from_secs_f64(per_batch as f64 / records_per_second);
        let each = (LEAD_IN + time).div_duration_f64(interval * partitions).ceil() as u32;

        let (senders, consumers) = self.run("connecting", async {
            let mut consumers = Vec::new();
            for (broker, &address) in self.brokers.iter().enumerate() {
                let all = |index| (index, 0..i64::from(each) * per_batch);
                let unread: Unread = topic.led_by(broker).map(all).collect();
                consumers.push((Link::open(address, &self.dialer).await?, unread));
            }
            Ok((self.senders(topic, partitions as usize, &batch).await?, consumers))
        })?;

        let (start, latencies) = (Instant::now(), RefCell::new(Vec::new()));
        let arrived = |index: i32, offset: i64| {
            let due = interval * ((offset / per_batch) as u32 * partitions + index as u32);
            latencies.borrow_mut().extend((due >= LEAD_IN).then(|| start.elapsed() - due));
        };
        let due: Vec<_> = senders.iter().map(|_| Semaphore::new(0)).collect();
        thread::scope(|scope| {
            // The event loop's own timers are a millisecond coarse.
            scope.spawn(|| {
                for (number, due) in (0..each * partitions).zip(due.iter().cycle()) {
                    thread::sleep((interval * number).saturating_sub(start.elapsed()));
                    due.add_permits(1);
                }
            });
            let sending = senders.into_iter().zip(&due).map(|(it, due)| send(it, due, each));
            let reading = (consumers.into_iter())
                .map(|(link, unread)| read(link, topic, unread, (&batch, Depth::Bodies), arrived));
            self.run("pacing", async { try_join!(try_join_all(sending), try_join_all(reading)) })
        })?;
        let mut latencies = latencies.into_inner();
        latencies.sort_unstable();
        Ok(Latencies(latencies))
    }
}

async fn send((link, frame): (Link, Bytes), due: &Semaphore, count: u32) -> Result<()> {
    let Link { mut outgoing, mut incoming } = link;
    let sending = async {
        for _ in 0..count {
            due.acquire().await?.forget();
            outgoing.send(&frame).await?;
        }
        anyhow::Ok(())
    };
    let checking = async {
        for _ in 0..count {
            check_acknowledged(incoming.frame().await?)?;
        }
        Ok(())
    };
    try_join!(sending, checking).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_lowest_time_that_so_many_do_not_exceed() {
        let latencies = Latencies((1..=200).map(Duration::from_millis).collect());
        assert_eq!([50.0, 99.0, 99.9].map(|it| latencies.percentile_ms(it)), [100.0, 198.0, 200.0]);
    }
}
