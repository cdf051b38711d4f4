//! Values that only the words around them give away: a code after `otp`, or anything after `password`.

use std::ops::Range;

use bstr::ByteSlice;

use super::announced::{is_harmless, names_attribute};
use crate::tokens::{is_token_byte, looks_random};
use crate::words;

/// The shortest one-time code.
const MIN_CODE: usize = 4;
/// The shortest value that is hidden for a word that comes after it.
const MIN_VALUE_BEFORE: usize = 6;
/// From this length on, an unknown word after `session` or the like is taken for a token wherever it stands.
const MIN_ANNOUNCED_TOKEN: usize = 12;
/// The same, with no such word.
pub const MIN_LETTER_TOKEN: usize = 16;

/// What a word says of the values near it, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    /// They let their holder in, as a session's id does.
    Access,
    /// They are one-time codes, or what tells who a person is, such as the numbers of their documents and cards.
    Code,
    /// They are passwords or keys, which can look like anything.
    Password,
}

const CHINESE_TOPICS: [(&str, Topic); 18] = [
    ("密码", Topic::Password),
    ("密碼", Topic::Password),
    ("口令", Topic::Password),
    ("密钥", Topic::Password),
    ("秘钥", Topic::Password),
    ("私钥", Topic::Password),
    ("验证", Topic::Code),
    ("驗證", Topic::Code),
    ("校验码", Topic::Code),
    ("动态码", Topic::Code),
    ("实名", Topic::Code),
    ("短信", Topic::Code),
    ("身份证", Topic::Code),
    ("证件", Topic::Code),
    ("护照", Topic::Code),
    ("卡", Topic::Code),
    ("令牌", Topic::Access),
    ("会话", Topic::Access),
];

/// The topic of a word in lower case, given the word before it.
fn topic(before: &[u8], word: &[u8]) -> Option<Topic> {
    if !word.is_ascii() {
        return CHINESE_TOPICS.iter().find(|(text, _)| word.contains_str(text)).map(|&(_, topic)| topic);
    }
    let follows = |options: &[&str]| options.iter().any(|option| before.eq_ignore_ascii_case(option.as_bytes()));
    let singular = word.strip_suffix(b"s").filter(|stem| !stem.ends_with(b"s")).unwrap_or(word);
    match singular {
        b"pass" | b"pw" | b"passphrase" | b"passcode" | b"passwort" | b"credential" | b"cred" | b"apikey"
        | b"accesskey" | b"secretkey" | b"privatekey" | b"appkey" | b"mima" => Some(Topic::Password),
        b"key" if follows(&["api", "access", "private", "app"]) => Some(Topic::Password),
        b"otp" | b"totp" | b"hotp" | b"mfa" | b"tfa" | b"fa" | b"pin" | b"sm" | b"captcha" | b"kaptcha" | b"yzm"
        | b"verify" | b"verification" | b"ssn" | b"sin" | b"nin" | b"nino" | b"nid" | b"nric" | b"dni" | b"cpf"
        | b"aadhaar" | b"sfz" | b"idno" | b"idnumber" | b"nationalid" | b"identity" | b"kyc" | b"passport"
        | b"taxid" | b"iban" | b"pan" | b"cc" | b"cvv" | b"cvc" | b"cardno" | b"license" | b"licence"
        | b"principal" | b"username" => Some(Topic::Code),
        b"id" | b"no" | b"number" if follows(&["national", "tax", "citizen", "id", "security"]) => Some(Topic::Code),
        b"sess" | b"sid" | b"sessionid" | b"auth" | b"oauth" | b"jwt" | b"csrf" | b"ticket" | b"access" | b"bearer"
        | b"refresh" | b"remember" | b"reset" | b"pwreset" | b"invite" | b"invitation" | b"magic" | b"magiclink"
        | b"confirm" | b"activation" | b"nonce" | b"login" => Some(Topic::Access),
        // These only end like `code` and `card`.
        b"transcode" | b"encode" | b"decode" | b"unicode" | b"geocode" | b"barcode" | b"bytecode" | b"opcode"
        | b"discard" | b"wildcard" | b"scorecard" => None,
        _ if word.len() >= 6 && (word.contains_str("password") || word.contains_str("passwd")) => Some(Topic::Password),
        _ if singular.ends_with(b"secret") || word.starts_with(b"pwd") || word.ends_with(b"pwd") => {
            Some(Topic::Password)
        }
        _ if singular.ends_with(b"code") || singular.ends_with(b"card") => Some(Topic::Code),
        _ if singular.ends_with(b"token") || singular.ends_with(b"session") => Some(Topic::Access),
        _ => None,
    }
}

/// Whether a name with this word, in lower case, is about something that lets its holder in.
pub fn grants_access(word: &str) -> bool {
    let is_about_codes = ["verify", "verification"].contains(&word);
    is_about_codes || topic(b"", word.as_bytes()).is_some_and(|topic| topic != Topic::Code)
}

/// The parts of a name that its words make suspect. They may overlap, and are in no order.
pub fn suspects(name: &[u8]) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    // Only the first word of each topic counts, since it covers all that follows.
    let mut ends: [Option<usize>; 3] = [None; 3];
    let mut previous = 0..0;
    for span in words::spans(name) {
        let word = &name[span.clone()];
        let before = &name[previous.clone()];
        // Text with no spaces between its words can be longer than any listed word.
        let found = words::with_lowercase(word, |word| topic(before, word)).unwrap_or_else(|| topic(before, word));
        if let Some(topic) = found.filter(|_| word.len() > 4 || !is_inside_id(name, &span)) {
            ends[topic as usize].get_or_insert(span.end);
        }
        if is_letter_token(name, &span) {
            spans.push(span.clone());
        }
        if is_full_name(before, &name[previous.end..span.start], word) {
            spans.push(previous.start..span.end);
        }
        previous = span;
    }
    for (topic, end) in [Topic::Access, Topic::Code, Topic::Password].into_iter().zip(ends) {
        match (topic, end) {
            (_, None) => {}
            (Topic::Password, Some(end)) => after_password(name, end, &mut spans),
            (_, Some(end)) => around_word(name, end, topic, &mut spans),
        }
    }
    spans
}

/// Whether a run of letters is long, and made of no known words. A namespace that can be pronounced, as one in pinyin
/// can, is no token.
fn is_letter_token(name: &[u8], span: &Range<usize>) -> bool {
    let word = &name[span.clone()];
    let is_namespace = || {
        let vowels = word.iter().filter(|letter| b"aeiouy".contains(letter)).count();
        span.start == 0 && name.get(span.end) == Some(&b':') && vowels * 10 >= word.len() * 3 && !looks_random(word)
    };
    word.len() >= MIN_LETTER_TOKEN && word.is_ascii() && !words::is_mostly_common(word) && !is_namespace()
}

/// Whether a short word stands amid other letters and digits, as it does by chance in a hash.
fn is_inside_id(name: &[u8], word: &Range<usize>) -> bool {
    let start = name[..word.start].iter().rposition(|byte| !byte.is_ascii_alphanumeric()).map_or(0, |at| at + 1);
    let lead = &name[start.max(word.start.saturating_sub(MIN_LETTER_TOKEN))..word.start];
    let is_hex_word = name[word.clone()].iter().all(u8::is_ascii_hexdigit);
    let goes_on = name.get(word.end).is_some_and(u8::is_ascii_alphanumeric);
    match lead {
        // `2fa`
        [] | [b'2'] => is_hex_word && (goes_on || name[..start].ends_with(b"-")),
        _ => lead.iter().any(u8::is_ascii_digit) || !words::are_common(lead),
    }
}

/// `alice-smith`, `Smith Alice` or `AliceSmith`, but not `mark-read`.
fn is_full_name(first: &[u8], joiner: &[u8], second: &[u8]) -> bool {
    let is_surname = |word: &[u8]| word.len() >= 2 && !words::is_common(word);
    let is_joined = matches!(joiner, [b'-' | b'_' | b'.' | b' ' | b'+']) || (joiner.is_empty() && first.len() > 3);
    is_joined
        && ((words::is_personal_name(first) && is_surname(second))
            || (second.len() > 3 && words::is_personal_name(second) && is_surname(first)))
}

/// The parts of `name[start..]` between the bytes that `is_mark` accepts.
pub fn pieces(name: &[u8], mut start: usize, is_mark: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    name[start..].split(move |&byte| is_mark(byte)).map(move |piece| {
        let span = start..start + piece.len();
        start = span.end + 1;
        span
    })
}

/// The piece without the common words and the punctuation that lead it: the `a1b2` of `_user-a1b2`.
fn without_lead(name: &[u8], piece: Range<usize>) -> Range<usize> {
    let text = &name[piece.clone()];
    let mut start = 0;
    for word in words::spans(text) {
        let is_followed_by_number = || text[word.end..].iter().all(u8::is_ascii_digit);
        let is_whole = text.get(word.end).is_none_or(|next| !next.is_ascii_digit() || is_followed_by_number());
        let has_number_before = text[start..word.start].iter().any(u8::is_ascii_digit);
        if has_number_before || !is_whole || word.len() < 2 || !words::is_common(&text[word.clone()]) {
            break;
        }
        start = word.end;
    }
    let marks = text[start..].iter().take_while(|byte| b"-_+ ./=".contains(byte)).count();
    piece.start + start + marks..piece.end
}

/// Every segment after the word that is not made of common words. Once the name has said whose password it is, a
/// common word may be the password too, so only the likes of `history` are spared.
fn after_password(name: &[u8], word_end: usize, spans: &mut Vec<Range<usize>>) {
    let separator = b":|/".iter().copied().find(|mark| name[word_end..].contains(mark)).unwrap_or(b':');
    let lead = name[..word_end].to_ascii_lowercase();
    // A key for an API is never a word.
    let may_be_word = ["pass", "pw", "mima", "密码", "密碼", "口令"].iter().any(|word| lead.contains_str(word));
    let mut has_owner = lead.iter().any(|byte| byte.is_ascii_digit() || *byte == b'@');
    for (index, segment) in pieces(name, word_end, |byte| byte == separator).enumerate() {
        let (text, rest) = (&name[segment.clone()], without_lead(name, segment.clone()));
        let is_value = !rest.is_empty() && !matches!(name[rest.clone()], [b'v', b'0'..=b'9']);
        let is_weak_password = index > 0 && may_be_word && has_owner && rest.is_empty() && !text.is_empty();
        if is_value || (is_weak_password && !names_attribute(&text.to_ascii_lowercase())) {
            spans.push(match index {
                0 if may_be_word => without_attribute(name, segment, rest),
                0 => rest,
                _ => segment,
            });
            has_owner = true;
        }
    }
}

/// What to hide of the text that is joined to `password`, where `rest` is what follows its common words. Those are
/// spared in `_reset_a1b2`, but not in ` Summer2024`, where they are part of the password.
fn without_attribute(name: &[u8], text: Range<usize>, rest: Range<usize>) -> Range<usize> {
    let lead = &name[text.start..rest.start];
    let Some(first) = words::spans(lead).next() else { return rest };
    let word = lead[first.clone()].to_ascii_lowercase();
    let is_attribute = names_attribute(&word) || (first.end < lead.len() && is_harmless(&word));
    if is_attribute { rest } else { text.start + first.start..text.end }
}

/// Whether it has the form of `2024-11-03`.
pub fn is_date(text: &[u8]) -> bool {
    matches!(text, [b'2', b'0', _, _, b'-', _, _, b'-', _, _])
}

/// The pieces that could be a code or a token, for a word of this topic.
fn around_word(name: &[u8], word_end: usize, topic: Topic, spans: &mut Vec<Range<usize>>) {
    let is_mark = |byte: u8| byte.is_ascii() && !is_token_byte(byte) && byte != b' ';
    let digits = |text: &[u8]| text.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_numbered =
        |text: &[u8]| !is_date(text) && (digits(text) >= MIN_CODE || (digits(text) > 0 && !words::are_common(text)));
    let before = pieces(&name[..word_end], 0, is_mark).filter(|piece| piece.end < word_end);
    let before = before.map(|piece| without_lead(name, piece)).filter(|piece| piece.len() >= MIN_VALUE_BEFORE);
    spans.extend(before.filter(|piece| digits(&name[piece.clone()]) > 1 && is_numbered(&name[piece.clone()])));
    let mut follows_value = false;
    for piece in pieces(name, word_end, is_mark).map(|piece| without_lead(name, piece)) {
        let text = &name[piece.clone()];
        // After a session's id, a word is likelier the name of one of its attributes.
        let may_be_value = piece.end == name.len() && (topic == Topic::Code || !follows_value);
        let is_unknown = || (may_be_value || text.len() >= MIN_ANNOUNCED_TOKEN) && !words::are_common(text);
        let is_suspect =
            words::is_personal_name(text) || (text.len() >= MIN_CODE && (is_numbered(text) || is_unknown()));
        follows_value |= is_suspect || text.first().is_some_and(u8::is_ascii_digit);
        spans.extend(is_suspect.then_some(piece));
    }
}
