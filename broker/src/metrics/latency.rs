//! Histograms of how long requests take, in all and in each stage.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use klamm_wire::ApiKey;
use parking_lot::Mutex;

use super::page::{Family, Labels, Page};

const STAGES: [&str; 4] = ["queue", "handler", "wait", "send"];
const BOUNDS_MICROS: [u32; 19] = [
    25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000, 10_000_000, 30_000_000,
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequestKind {
    Api(ApiKey),
    FetchConsumer,
    FetchFollower,
}

impl RequestKind {
    pub fn of(key: ApiKey, is_from_broker: bool) -> Self {
        match (key, is_from_broker) {
            (ApiKey::FETCH, false) => Self::FetchConsumer,
            (ApiKey::FETCH, true) => Self::FetchFollower,
            _ => Self::Api(key),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Api(key) => key.name().unwrap_or_default(),
            Self::FetchConsumer => "FetchConsumer",
            Self::FetchFollower => "FetchFollower",
        }
    }
}

pub struct Timeline {
    pub kind: RequestKind,
    /// When each of the [`STAGES`] began.
    pub moments: [Instant; STAGES.len()],
}

/// Only kinds that have been answered take memory and have series.
#[derive(Default)]
pub struct Latencies(Mutex<BTreeMap<RequestKind, Box<Histograms>>>);

#[derive(Default)]
struct Histograms {
    total: Histogram,
    stages: [Histogram; STAGES.len()],
}

#[derive(Default)]
struct Histogram {
    /// The last is for what is beyond every bound.
    counts: [u64; BOUNDS_MICROS.len() + 1],
    sum: Duration,
}

impl Latencies {
    pub fn record<'a>(&self, timelines: impl Iterator<Item = &'a Timeline>, sent: Instant) {
        let mut kinds = self.0.lock();
        for Timeline { kind, moments } in timelines {
            let Histograms { total, stages } = &mut **kinds.entry(*kind).or_default();
            total.observe(sent - moments[0]);
            let ends = moments[1..].iter().chain([&sent]);
            for ((stage, &start), &end) in stages.iter_mut().zip(moments).zip(ends) {
                stage.observe(end - start);
            }
        }
    }
}

impl Histogram {
    fn observe(&mut self, duration: Duration) {
        // Most durations are short, so this beats a binary search.
        let nanos = duration.as_nanos();
        let passed = BOUNDS_MICROS.iter().take_while(|&&bound| nanos > u128::from(bound) * 1000);
        self.counts[passed.count()] += 1;
        self.sum = self.sum.saturating_add(duration);
    }

    fn add(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.sum = self.sum.saturating_add(other.sum);
    }

    fn write(&self, family: &mut Family, labels: &Labels) {
        let bounds = BOUNDS_MICROS.iter().map(|&micros| (f64::from(micros) / 1e6).to_string());
        let mut so_far = 0;
        for (bound, count) in bounds.chain(["+Inf".to_owned()]).zip(self.counts) {
            so_far += count;
            family.part("_bucket", &labels.and("le", bound), so_far);
        }
        family.part("_sum", labels, self.sum.as_secs_f64());
        family.part("_count", labels, so_far);
    }
}

pub(super) fn write<'a>(page: &mut Page, processors: impl Iterator<Item = &'a Latencies>) {
    let mut kinds = BTreeMap::<&str, Histograms>::new();
    for processor in processors {
        for (kind, part) in &*processor.0.lock() {
            let whole = kinds.entry(kind.name()).or_default();
            whole.total.add(&part.total);
            whole.stages.iter_mut().zip(&part.stages).for_each(|(whole, part)| whole.add(part));
        }
    }
    let mut totals = page.histograms(
        "klamm_request_duration_seconds",
        "From a request's last byte read to its response's last byte written.",
    );
    for (kind, histograms) in &kinds {
        histograms.total.write(&mut totals, &Labels::of("request", kind));
    }
    let mut stages = page.histograms(
        "klamm_request_stage_duration_seconds",
        "The parts of that: queued, with a handler, waiting for replicas or records, and being sent.",
    );
    for (kind, histograms) in &kinds {
        for (stage, histogram) in STAGES.iter().zip(&histograms.stages) {
            histogram.write(&mut stages, &Labels::of("request", kind).and("stage", stage));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stage_lands_in_the_first_bucket_that_holds_it_and_processors_add_up() {
        let start = Instant::now();
        let [moments @ .., sent] =
            [0, 25, 51, 40_000_051, 40_000_051].map(|micros| start + Duration::from_micros(micros));
        let timeline = Timeline { kind: RequestKind::Api(ApiKey::PRODUCE), moments };
        let processors = [Latencies::default(), Latencies::default()];
        processors.iter().for_each(|it| it.record([&timeline].into_iter(), sent));
        let mut page = Page::starting_with(String::new());
        write(&mut page, processors.iter());

        for line in [
            r#"_bucket{request="Produce",stage="queue",le="0.000025"} 2"#,
            r#"_bucket{request="Produce",stage="handler",le="0.000025"} 0"#,
            r#"_bucket{request="Produce",stage="handler",le="0.00005"} 2"#,
            r#"_bucket{request="Produce",stage="wait",le="30"} 0"#,
            r#"_bucket{request="Produce",stage="wait",le="+Inf"} 2"#,
            r#"_sum{request="Produce",stage="send"} 0"#,
            r#"_sum{request="Produce"} 80.000102"#,
            r#"_count{request="Produce"} 2"#,
        ] {
            assert!(page.text.lines().any(|it| it.ends_with(line)), "no {line} in:\n{}", page.text);
        }
    }
}
