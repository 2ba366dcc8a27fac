//! Writes Prometheus's text format. The `prometheus` crate would build and sort an object for each
//! series, and a large broker has over a hundred thousand.

use std::fmt::{Display, Write};
use std::time::Duration;

use crate::threads::Courtesy;

/// How much longer a scrape may take for letting requests go first.
const PATIENCE: Duration = Duration::from_millis(10);

pub struct Page {
    pub text: String,
    pub courtesy: Courtesy,
}

/// One metric, whose samples must follow each other.
pub struct Family<'a> {
    page: &'a mut Page,
    name: &'a str,
}

/// As they stand between the braces, so that many metrics can share one copy.
#[derive(Clone, Default)]
pub struct Labels(String);

impl Labels {
    pub fn of(name: &str, value: impl Display) -> Self {
        Self::default().and(name, value)
    }

    pub fn and(&self, name: &str, value: impl Display) -> Self {
        let mut value = value.to_string();
        if value.contains(['\\', '"', '\n']) {
            value = value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        }
        let comma = if self.0.is_empty() { "" } else { "," };
        Self([&self.0, comma, name, "=\"", &value, "\""].concat())
    }
}

impl Page {
    pub fn starting_with(text: String) -> Self {
        Self { text, courtesy: Courtesy::new(PATIENCE) }
    }

    pub fn gauges<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "gauge", help)
    }

    pub fn counters<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "counter", help)
    }

    pub fn histograms<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "histogram", help)
    }

    pub fn gauge(&mut self, name: &str, help: &str, value: impl Display) {
        self.gauges(name, help).sample(&Labels::default(), value);
    }

    fn family<'a>(&'a mut self, name: &'a str, kind: &str, help: &str) -> Family<'a> {
        self.text.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        Family { page: self, name }
    }
}

impl Family<'_> {
    pub fn sample(&mut self, labels: &Labels, value: impl Display) {
        self.part("", labels, value);
    }

    pub fn samples<'a, V: Display>(mut self, samples: impl Iterator<Item = (&'a Labels, V)>) {
        samples.for_each(|(labels, value)| self.sample(labels, value));
    }

    /// A histogram's `_bucket`, `_sum` or `_count`.
    pub fn part(&mut self, suffix: &str, Labels(labels): &Labels, value: impl Display) {
        let (open, close) = if labels.is_empty() { ("", " ") } else { ("{", "} ") };
        self.page.text.extend([self.name, suffix, open, labels, close]);
        _ = writeln!(self.page.text, "{value}");
        self.page.courtesy.step();
    }
}
