//! Values as they are written in a TOML file.

/// A string, with its quotes and escapes.
pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A list of strings, on one line.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(|item| quoted(item.as_ref())).collect::<Vec<_>>().join(", "))
}
