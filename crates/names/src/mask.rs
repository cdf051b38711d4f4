//! Key names as they appear in reports, which get pasted into tickets.
//!
//! What is hidden depends only on the name and the declared schema, never on the other keys. So an audit, a plan and
//! `watch` hide the same. A schema can only add to it, so adopting one shows nothing that was hidden before.

use std::ops::Range;

use keyward_core::name_text;
use keyward_schema::{Classifier, Schema, Verdict};

use crate::{java, secrets};

/// What stands in place of a hidden part of a name.
pub const MASK: &str = "***";
const MAX_SHOWN_BYTES: usize = 300;

type Spans = Vec<Range<usize>>;

/// Hides the secrets and personal data in key names. Every name that is shown passes through one.
pub struct Masker<'s> {
    /// With no env, so that another env's keys are understood too.
    declared: (&'s Schema, Classifier),
    has_masks: bool,
    reveal: bool,
}

impl<'s> Masker<'s> {
    /// A masker for this schema. With `reveal`, it hides nothing.
    pub fn new(schema: &'s Schema, reveal: bool) -> Self {
        let has_masks = schema
            .routes
            .iter()
            .any(|route| schema.pattern_of(route).params().any(|param| schema.families[route.family].masks(param)));
        Self { declared: (schema, Classifier::new(schema, None)), has_masks, reveal }
    }

    /// The name as text, with [`MASK`] in place of each hidden part.
    pub fn show(&mut self, name: &[u8]) -> String {
        Self::with_masks(name, self.hidden_spans(name))
    }

    /// The same for a name that is shown beside another with the same values, as in a rename. Neither may show what
    /// the other hides.
    pub fn show_beside(&mut self, name: &[u8], other: &[u8]) -> String {
        let mut spans = self.hidden_spans(name);
        for hidden in self.hidden_spans(other).into_iter().filter(|span| !span.is_empty()) {
            spans.extend(memchr::memmem::find_iter(name, &other[hidden.clone()]).map(|at| at..at + hidden.len()));
        }
        Self::with_masks(name, spans)
    }

    fn with_masks(name: &[u8], mut spans: Spans) -> String {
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
    pub fn near_misses(&mut self, name: &[u8]) -> Spans {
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

    /// Whether any of these bytes of the name are hidden.
    pub fn hides(&mut self, name: &[u8], part: &Range<usize>) -> bool {
        self.hidden_spans(name).iter().any(|span| secrets::overlap(span, part))
    }

    /// The parts of the name that are hidden. They may overlap, and are in no order.
    pub fn hidden_spans(&mut self, name: &[u8]) -> Spans {
        if self.reveal {
            return Vec::new();
        }
        let mut suspects = secrets::suspects(name);
        let Some((masked, others)) = params(&mut self.declared, name) else {
            let start = java::text_start(name);
            let near_misses = self.near_misses(&name[start..]).into_iter();
            suspects.extend(near_misses.map(|span| span.start + start..span.end + start));
            return suspects;
        };
        // What lies wholly in the pattern's literals is the schema's own text.
        suspects.retain(|span| others.iter().chain(&masked).any(|param| secrets::overlap(span, param)));
        [masked, suspects].concat()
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

    fn schema(text: &str) -> Schema {
        let loaded = keyward_schema::load_text("keyward.toml".as_ref(), text, &[]);
        assert!(loaded.errors().next().is_none(), "{text}");
        loaded.schema
    }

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
            (&format!("job:{uuid}"), "job:***"),
            (&format!("task-meta-{uuid}"), "task-meta-***"),
            ("sess:k3Jx9-aQz_Lm0PwTt7Yb", "sess:***"),
            ("user:4155550123:password:hunter2", "user:***:password:***"),
            ("user:password:1001:my:pa55", "user:password:***:***:***"),
            ("user:7:password:abc", "user:7:password:***"),
            ("user:7:password:testing", "user:7:password:***"),
            ("user:password:7:admin:history", "user:password:***:***:history"),
            ("password:policy:default", "password:policy:default"),
            ("share:kqpxmfyeuaoibn7c", "share:***"),
            ("dingdanxiangqing:7", "dingdanxiangqing:7"),
            (
                "session:index:FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME:okonkwo",
                "session:index:FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME:***",
            ),
            ("db_password_hunter", "db_password_***"),
            ("session:aeiouaeiouaeiouaeiouaeio", "session:***"),
            ("link:aeiouaeiouaeiouaeiouaeio", "link:***"),
            ("otp:7:482913", "otp:7:***"),
            ("2fa:7:482913", "2fa:7:***"),
            ("captcha:7:XKQP", "captcha:7:***"),
            ("验证码:7:4829", "验证码:7:***"),
            ("seen:11010519491231002X", "seen:***"),
            ("seen:4111-1111-1111-1111", "seen:***"),
            ("seen:078-05-1120", "seen:***"),
            ("用户:１３８１２３４５６７８:订单", "用户:***:订单"),
            ("u:ann＠example．com", "u:***"),
            ("u:7:password：hunter2", "u:7:password***"),
            ("密码Fresh125", "密码***"),
            ("密码 Fresh@abc", "密码 ***"),
            ("login:password Summer2024", "login:password ***"),
            ("pwd_error_count_42", "pwd_error_count_***"),
            ("私钥:k3x", "私钥:***"),
            ("动态码:4829", "动态码:***"),
            ("电话:0755-8234567", "电话:***"),
            ("tel:010-62345678", "tel:***"),
            ("电话:（010）62345679", "电话:***"),
            ("phone_138_1234_5678_x", "phone_***_x"),
            ("seen:138—1234—5677", "seen:***"),
            ("seen:+86 138 1234 5675", "seen:***"),
            ("seen:110105 19491231 002X", "seen:***"),
            ("sms:sent:2024-11-03", "sms:sent:2024-11-03"),
            ("商品：１２３", "商品：１２３"),
            ("passport:E1234567", "passport:***"),
            ("export:alice-smith", "export:***"),
            ("video-transcode:1080:hevc", "video-transcode:1080:hevc"),
            ("session:7:attributes", "session:7:attributes"),
            ("recommendationservice:mark-read:7", "recommendationservice:mark-read:7"),
            ("temp_data_1234567", "temp_data_1234567"),
        ] {
            assert_eq!(masker.show(name.as_bytes()), shown);
        }
        assert_eq!(Masker::new(&schema, true).show(b"code:5550100:\xff"), r"code:5550100:\xff");
    }

    #[test]
    fn a_new_name_shows_nothing_that_the_old_one_hides() {
        let schema = schema("");
        let shown = Masker::new(&schema, false).show_beside(b"new:a@example.com:4829", b"otp:a@example.com:4829");
        assert_eq!(shown, "new:***:***");
    }
}
