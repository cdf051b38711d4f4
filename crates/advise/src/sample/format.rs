//! Tells what a value is from its first bytes.

/// How many bytes are looked at.
const HEAD_LEN: usize = 512;

/// What wrote a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueFormat(&'static str);

/// The formats that open with fixed bytes.
const SIGNATURES: [(&[u8], &str); 20] = [
    (b"\xac\xed\x00\x05", "Java serialisation"),
    (b"\x80\x02", "pickle"),
    (b"\x80\x03", "pickle"),
    (b"\x80\x04", "pickle"),
    (b"\x80\x05", "pickle"),
    (b"\x04\x08", "Ruby Marshal"),
    (b"\x00\x00\x00\x02\x14", "PHP igbinary"),
    (b"\x1f\x8b", "compressed (gzip)"),
    (b"\x28\xb5\x2f\xfd", "compressed (zstd)"),
    (b"\x04\x22\x4d\x18", "compressed (LZ4)"),
    (b"\x78\x01", "compressed (zlib)"),
    (b"\x78\x9c", "compressed (zlib)"),
    (b"\x78\xda", "compressed (zlib)"),
    (b"\xff\x06\x00\x00sNaPpY", "compressed (Snappy)"),
    (b"\x82SNAPPY\x00", "compressed (Snappy)"),
    (b"\x89PNG", "image"),
    (b"\xff\xd8\xff", "image"),
    (b"GIF8", "image"),
    (b"RIFF", "image"),
    (b"HYLL", ValueFormat::HYPER_LOG_LOG.0),
];

impl ValueFormat {
    const HYPER_LOG_LOG: Self = Self("HyperLogLog");
    /// Bytes with little text in them, which may well be a bitmap.
    const BINARY: Self = Self("binary");

    /// Judges a value by its start.
    pub fn of(value: &[u8]) -> Self {
        let head = &value[..value.len().min(HEAD_LEN)];
        if let Some((_, name)) = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
            return Self(name);
        }
        // The head may end in the middle of a character.
        let is_utf8 = str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none() && head.len() > 3);
        let is_text = is_utf8 && head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
        Self(match head.trim_ascii_start() {
            [b'a' | b'O' | b's', b':', b'0'..=b'9', ..] if head.ends_with(b";") || head.contains(&b'"') => {
                "PHP serialisation"
            }
            [0x81..=0x8f, 0xa1..=0xbf, ..] | [0xde, _, _, 0xa1..=0xbf, ..] => "MessagePack",
            _ if !is_text && head.iter().filter(|byte| byte.is_ascii_graphic()).count() * 2 > head.len() => {
                "binary with text"
            }
            _ if !is_text => Self::BINARY.0,
            [b'{' | b'[' | b'"', ..] => "JSON",
            [b'<', ..] => "HTML or XML",
            [b'-' | b'0'..=b'9', ..] if str::from_utf8(head).is_ok_and(|text| text.parse::<f64>().is_ok()) => "number",
            _ => "text",
        })
    }

    /// Its name in a report.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// Whether commands such as PFADD or SETBIT may work on the bytes, so that they can't be compressed.
    pub fn may_be_edited_in_place(self) -> bool {
        self == Self::HYPER_LOG_LOG || self == Self::BINARY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_usual_formats() {
        let cases: [(&[u8], &str); 11] = [
            (b" {\"a\":1}", "JSON"),
            (b"\xac\xed\x00\x05sr", "Java serialisation"),
            (b"\x80\x05\x95", "pickle"),
            (b"\x1f\x8b\x08", "compressed (gzip)"),
            (b"a:1:{s:1:\"a\";i:1;}", "PHP serialisation"),
            (b"\x82\xa2id\x01", "MessagePack"),
            (b"<p>", "HTML or XML"),
            (b"-1.5", "number"),
            ("商品 1".as_bytes(), "text"),
            (b"\x00\x00\x10\x00\x80", "binary"),
            (b"", "text"),
        ];
        for (value, name) in cases {
            assert_eq!(ValueFormat::of(value).name(), name);
        }
        assert_eq!(ValueFormat::of("商".repeat(300).as_bytes()).name(), "text");
    }
}
