//! Prometheus's text format.

use std::fmt::Write;

pub type Labels<'l> = Vec<(&'static str, &'l str)>;

/// The text of a scrape. A metric may be added to more than once, and its samples still come out together.
#[derive(Default)]
pub struct Exposition {
    /// Each metric's name and lines, in the order in which they were first added.
    metrics: Vec<(String, String)>,
    /// The `source` label of the samples that are added next. Prometheus keeps `instance` for the scraped target.
    pub source: Option<String>,
}

impl Exposition {
    /// A name that ends in `_total` is a counter, and any other a gauge. What is unknown gets no sample.
    pub fn metric<'l>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels<'l>, Option<f64>)>) {
        let mut lines = String::new();
        for (labels, value) in samples {
            let Some(value) = value else { continue };
            let labels = labels
                .iter()
                .map(|&(name, value)| (name, value))
                .chain(self.source.as_deref().map(|name| ("source", name)));
            let pairs: Vec<_> = labels.map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
            let labels = if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
            _ = writeln!(lines, "keyward_{name}{labels} {value}");
        }
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        match self.metrics.iter_mut().find(|(known, _)| known == name) {
            Some((_, text)) => *text += &lines,
            None if lines.is_empty() => {}
            None => self
                .metrics
                .push((name.into(), format!("# HELP keyward_{name} {help}\n# TYPE keyward_{name} {kind}\n{lines}"))),
        }
    }

    /// All that was added.
    pub fn finish(self) -> String {
        self.metrics.into_iter().map(|(_, text)| text).collect()
    }

    pub fn single(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.metric(name, help, [(Vec::new(), value)]);
    }
}

fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
