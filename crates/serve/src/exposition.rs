//! Prometheus's text format.

use std::fmt::Write;

pub type Labels<'l> = Vec<(&'static str, &'l str)>;

#[derive(Default)]
pub struct Exposition(pub String);

impl Exposition {
    /// A name that ends in `_total` is a counter, and any other a gauge. What is unknown gets no sample.
    pub fn metric<'l>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels<'l>, Option<f64>)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let mut header = Some(format!("# HELP keyward_{name} {help}\n# TYPE keyward_{name} {kind}\n"));
        for (labels, value) in samples {
            let Some(value) = value else { continue };
            self.0.extend(header.take());
            let pairs: Vec<_> = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
            let labels = if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
            _ = writeln!(self.0, "keyward_{name}{labels} {value}");
        }
    }

    pub fn single(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.metric(name, help, [(Vec::new(), value)]);
    }
}

fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
