//! Tells phone numbers and email addresses from what only looks like them.

use std::ops::Range;

use bstr::ByteSlice;

const PHONE_WORDS: [&str; 7] = ["otp", "phone", "mobile", "sms", "tel", "msisdn", "whatsapp"];
const CHINESE_PHONE_WORDS: [&str; 4] = ["电话", "電話", "手机", "手機"];

/// The whole address, given the span from its `@` on.
pub fn email(name: &[u8], domain: Range<usize>) -> Option<Range<usize>> {
    let is_local = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._%+'-".contains(byte) || !byte.is_ascii();
    let local = name[..domain.start].iter().rev().take_while(is_local).count();
    (local > 0 && is_domain(&name[domain.clone()])).then_some(domain.start - local..domain.end)
}

/// Not the `@2x.png` of an image, or the `@18.2.0.tgz` of a package.
fn is_domain(after_name: &[u8]) -> bool {
    const FILES: [&str; 16] = [
        "png", "jpg", "jpeg", "gif", "webp", "svg", "avif", "js", "mjs", "css", "json", "tgz", "gz", "zip", "html",
        "map",
    ];
    let is_file_ending = |label: &[u8]| FILES.iter().any(|ending| label.eq_ignore_ascii_case(ending.as_bytes()));
    after_name.split(|&byte| byte == b'.').skip(1).any(|label| !is_file_ending(label) && !label[0].is_ascii_digit())
}

/// Ids and timestamps are digits too, so it takes a `+`, a telling word, or the form of a Chinese mobile number.
pub fn is_phone(name: &[u8], span: Range<usize>) -> bool {
    let digits = name[span.clone()].strip_prefix(b"+").unwrap_or(&name[span.clone()]);
    let is_chinese_mobile =
        matches!(digits.strip_prefix(b"86").unwrap_or(digits), [b'1', b'3'..=b'9', rest @ ..] if rest.len() == 9);
    let in_longer_id = || {
        let is_id_byte = |byte: &&u8| byte.is_ascii_hexdigit() || **byte == b'-';
        let before = name[..span.start].iter().rev().take_while(is_id_byte).count();
        name.get(span.end).is_some_and(u8::is_ascii_alphanumeric)
            || before + span.len() + name[span.end..].iter().take_while(is_id_byte).count() >= 24
    };
    let is_announced = || {
        let is_time = matches!((digits, digits.len()), ([b'1', b'5'..=b'9', ..], 10 | 13));
        !is_time && mentions_phone(&name[..span.start])
    };
    digits.len() <= 15 && !in_longer_id() && (digits.len() < span.len() || is_chinese_mobile || is_announced())
}

pub fn mentions_phone(text: &[u8]) -> bool {
    let text = text.to_ascii_lowercase();
    let mut words = text.split(|byte| !byte.is_ascii_alphabetic());
    (!text.is_ascii() && CHINESE_PHONE_WORDS.iter().any(|word| text.contains_str(word)))
        || words.any(|word| {
            PHONE_WORDS
                .iter()
                .any(|known| word.starts_with_str(known) && (known.len() > 3 || word.len() == 3 || *known == "sms"))
        })
}
