//! Hides credentials in text that quotes what the user wrote, such as an error or a line of a schema.

use std::ops::Range;

use crate::Address;

/// What may follow a URL in a sentence or in TOML, and is no part of it.
const CLOSING: [char; 8] = [':', ',', '.', ';', ')', '\'', '"', '`'];

/// The text with passwords and the tokens of webhooks starred out, byte for byte so that spans still fit.
pub fn without_passwords(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let start = bytes.len();
        bytes.extend(line.as_bytes());
        let line = line.trim_end();
        // These overlap, as in `?password=a@b`, so each looks at the line as it was written.
        for secret in in_urls(line).chain(in_settings(line)).chain(credentials(line)) {
            bytes[start..][secret].fill(b'*');
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// All between a scheme and the line's last `@`, since a password may hold any character.
fn credentials(line: &str) -> Option<Range<usize>> {
    Some(line.find("://")? + "://".len()..line.rfind('@')?).filter(|range| !range.is_empty())
}

/// What follows the host of a web URL, and the whole of any other URL that is no valid address or bucket.
fn in_urls(line: &str) -> impl Iterator<Item = Range<usize>> {
    line.match_indices("://").filter_map(|(at, separator)| {
        let scheme =
            &line[line[..at].trim_end_matches(|c: char| c.is_ascii_alphabetic() || matches!(c, '+' | '3')).len()..at];
        let start = at + separator.len();
        let rest = line[start..].split(char::is_whitespace).next()?.trim_end_matches(CLOSING);
        let kept = match &*scheme.to_ascii_lowercase() {
            "http" | "https" => rest.find(['/', '?', '#'])? + 1,
            // A bucket's name has no colon, so this is no `ID:SECRET`.
            "s3" if !rest.split('/').next()?.contains(':') => rest.find('?')? + 1,
            _ if format!("{scheme}://{rest}").parse::<Address>().is_ok() => return None,
            _ => 0,
        };
        Some(start + kept..start + rest.len())
    })
}

/// The rest of the line after `password =`, and after a `url =` unless that is a valid address with no password.
fn in_settings(line: &str) -> impl Iterator<Item = Range<usize>> {
    line.match_indices('=').filter_map(|(at, _)| {
        let before = line[..at].trim_end().trim_end_matches(['"', '\'']);
        let mut words = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
        let (name, value) = (words.next()?, line[at + 1..].trim_start());
        let is_secret = match &*name.to_ascii_lowercase() {
            // `keys.password = …` declares a family.
            "pass" | "password" | "pwd" => !before[..before.len() - name.len()].ends_with("keys."),
            "url" => value.strip_prefix(['"', '\'']).is_some_and(|quoted| {
                let url = quoted.split(&value[..1]).next().unwrap_or_default();
                !url.parse::<Address>().is_ok_and(|address| address.password.is_none())
            }),
            _ => false,
        };
        is_secret.then_some(line.len() - value.len()..line.len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_secret_is_left() {
        for text in [
            "can't read redis://:hunter2 @hunter2@host: no such file",
            "'redis://host?password=é@hunter2' found",
            "redis://host?auth=hunter2",
            "redis://app:hunter2",
            "s3://id:hunter2/bucket",
            "host:6380,password=hunter2,ssl=True",
            "a = 1\r\nenvs.a.url = 'app:hunter2@host'\r\n",
            "url = \"redis://:hunter2\\u0040host\"",
            "https://hooks.slack.com/services/T1/B2/hunter2",
            "https://app:hunter2@host/send?key=a@hunter2",
        ] {
            let shown = without_passwords(text);
            assert!(!shown.contains("hunter2") && shown.len() == text.len(), "{shown}");
        }
    }

    #[test]
    fn what_holds_no_secret_stays() {
        for text in [
            "unix:///run/redis.sock?db=1: can't connect",
            "can't read s3://backups/04:30/dump.rdb: no such bucket",
            "it must start with redis://, rediss:// or unix://",
            "envs.a = { url = 'redis://host/1', prefix = 'a:' }",
            "keys.password = { pattern = 'bypass=:{id}' }",
        ] {
            assert_eq!(without_passwords(text), text);
        }
    }
}
