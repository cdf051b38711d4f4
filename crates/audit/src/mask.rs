//! Key names as they appear in reports, which get pasted into tickets.

use std::fmt::Write;
use std::ops::Range;

use keyward_schema::{Classifier, Schema, Verdict};

use crate::secrets;

pub const MASK: &str = "***";
const MAX_SHOWN_BYTES: usize = 300;

type Spans = Vec<Range<usize>>;

/// The name itself if it is UTF-8; other bytes become `\xNN`. Each output format still has to escape the result.
pub fn name_text(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text += chunk.valid();
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    }
    text
}

pub struct Masker<'s> {
    /// With no env, so that another env's keys are understood too.
    declared: (&'s Schema, Classifier),
    inferred: Option<(&'s Schema, Classifier)>,
    has_masks: bool,
    reveal: bool,
}

impl<'s> Masker<'s> {
    pub fn new(schema: &'s Schema, reveal: bool) -> Self {
        let has_masks = schema
            .routes
            .iter()
            .any(|route| schema.pattern_of(route).params().any(|param| schema.families[route.family].masks(param)));
        Self { declared: (schema, Classifier::new(schema, None)), inferred: None, has_masks, reveal }
    }

    /// Also hides what inference took for sensitive.
    pub fn with_inferred(self, inferred: &'s Schema) -> Self {
        Self { inferred: Some((inferred, Classifier::new(inferred, None))), ..self }
    }

    pub fn show(&mut self, name: &[u8]) -> String {
        let mut spans = if self.reveal { Vec::new() } else { self.hidden_spans(name) };
        spans.sort_by_key(|span| span.start);
        let mut text = String::new();
        let mut shown_to = 0;
        for span in spans {
            if span.start > shown_to || text.is_empty() {
                text += &name_text(&name[shown_to..span.start]);
                text += MASK;
            }
            shown_to = shown_to.max(span.end);
        }
        text += &name_text(&name[shown_to..]);
        if let Some((cut, _)) = text.char_indices().find(|&(at, _)| at >= MAX_SHOWN_BYTES) {
            text.replace_range(cut.., "…");
        }
        text
    }

    /// The masked parameters of an undeclared name that is a declared one with segments added before or after it.
    pub(crate) fn near_misses(&mut self, name: &[u8]) -> Spans {
        const MAX_SEGMENTS: usize = 12;
        let separator = self.declared.0.naming.separator;
        let separators = || memchr::memchr_iter(separator, name).take(MAX_SEGMENTS);
        let (starts, ends) = ([0].into_iter().chain(separators().map(|at| at + 1)), separators().chain([name.len()]));
        let mut spans = Vec::new();
        for start in starts.filter(|_| self.has_masks) {
            for end in ends.clone().filter(|&end| end > start) {
                let masked = params(&mut self.declared, &name[start..end]).unwrap_or_default().0;
                spans.extend(masked.into_iter().map(|span| span.start + start..span.end + start));
            }
        }
        spans
    }

    fn hidden_spans(&mut self, name: &[u8]) -> Spans {
        let Some((mut hidden, open)) = params(&mut self.declared, name) else {
            let inferred = self.inferred.as_mut().and_then(|inferred| params(inferred, name));
            return [secrets::suspects(name), inferred.unwrap_or_default().0, self.near_misses(name)].concat();
        };
        let in_param = |span: &Range<usize>| open.iter().any(|range| secrets::overlap(span, range));
        hidden.extend(secrets::find(name).into_iter().map(|(span, _)| span).filter(in_param));
        hidden
    }
}

/// Where the masked parameters of a name are, and where the others are.
fn params((schema, classifier): &mut (&Schema, Classifier), name: &[u8]) -> Option<(Spans, Spans)> {
    let Verdict::Claimed { route, prefix_len } = classifier.classify(name) else { return None };
    let (route, offset) = (&schema.routes[route as usize], usize::from(prefix_len));
    let pattern = schema.pattern_of(route);
    let mut ranges = Vec::new();
    pattern.capture(&name[offset..], &mut ranges);
    let (mut masked, mut others) = (Vec::new(), Vec::new());
    for (param, range) in pattern.params().zip(ranges) {
        let list = if schema.families[route.family].masks(param) { &mut masked } else { &mut others };
        list.push(range.start + offset..range.end + offset);
    }
    Some((masked, others))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::schema;

    #[test]
    fn masks_what_a_ticket_should_not_hold() {
        let schema = schema(
            "envs.test.prefix = 'test:'\nkeys.note.pattern = 'note:{title}'\nkeys.job.pattern = 'job:{id:uuid}'
            [keys.code]\npattern = 'code:{phone:phone}:{nonce}'\nsensitive = 'nonce'\nwas = 'c_{phone}_{nonce:int}'",
        );
        let mut masker = Masker::new(&schema, false);
        let uuid = "0b1c2d3e-0000-4000-8000-00000000000a";
        for (name, shown) in [
            ("code:5550100:x", "code:***:***"),
            ("test:c_5550100_7", "test:c_***_***"),
            ("qa:code:5550100:ann:tries", "qa:code:***:***:tries"),
            ("aws:wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "aws:***"),
            ("note:a@example.com", "note:***"),
            (&format!("job:{uuid}"), &format!("job:{uuid}")),
            (&format!("task-meta-{uuid}"), "task-meta-***"),
            ("sess:k3Jx9-aQz_Lm0PwTt7Yb", "sess:***"),
            ("user:4155550123:password:hunter2", "user:***:password:***"),
            ("temp_data_1234567", "temp_data_1234567"),
        ] {
            assert_eq!(masker.show(name.as_bytes()), shown);
        }
        assert_eq!(Masker::new(&schema, true).show(b"code:5550100:\xff"), r"code:5550100:\xff");
    }
}
