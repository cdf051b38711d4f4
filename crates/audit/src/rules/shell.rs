//! Quotes the words of a suggested command, so that it can be pasted into the shell of this platform.

use std::borrow::Cow;

/// The words as one line: for PowerShell on Windows, and for a POSIX shell elsewhere.
pub fn join<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    if cfg!(windows) {
        words.into_iter().map(quote_for_windows).collect::<Vec<_>>().join(" ")
    } else {
        shlex::Quoter::new().allow_nul(true).join(words).expect("quoting fails only on NUL")
    }
}

/// Prefers the spellings that cmd.exe reads as PowerShell does: no quotes, and then double quotes.
fn quote_for_windows(word: &str) -> Cow<'_, str> {
    // PowerShell splits a word such as `-a.b`, and takes typographic quotes for plain ones.
    let is_split = word.starts_with('-') && word.contains(['.', ':']);
    let is_plain = |character: char| character.is_alphanumeric() || r"_-./\:=+".contains(character);
    if !word.is_empty() && !is_split && word.chars().all(is_plain) {
        return word.into();
    }
    if !word.contains(['"', '“', '”', '„', '$', '`', '%', '!']) && !word.ends_with('\\') {
        return format!("\"{word}\"").into();
    }
    let doubled = |character| std::iter::repeat_n(character, if "'‘’‚‛".contains(character) { 2 } else { 1 });
    format!("'{}'", word.chars().flat_map(doubled).collect::<String>()).into()
}

#[cfg(test)]
mod tests {
    use super::quote_for_windows;

    #[test]
    fn words_stay_text_in_powershell() {
        for (word, quoted) in [
            ("--family", "--family"),
            (r"C:\备份\dump.rdb", r"C:\备份\dump.rdb"),
            ("redis://host:6379/0", "redis://host:6379/0"),
            ("", r#""""#),
            ("-a.b", r#""-a.b""#),
            (r"C:\Ann's dumps\a&b.rdb", r#""C:\Ann's dumps\a&b.rdb""#),
            ("@a,b;{c}(d)|e#", r#""@a,b;{c}(d)|e#""#),
            (r"my dumps\", r"'my dumps\'"),
            ("$(calc)'’", "'$(calc)''’’'"),
            ("a”;calc", "'a”;calc'"),
            ("%PATH%", "'%PATH%'"),
        ] {
            assert_eq!(quote_for_windows(word), quoted);
        }
    }
}
