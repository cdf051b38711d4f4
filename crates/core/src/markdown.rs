//! The pieces of Markdown that reports and the key catalogue share. Input always stays text.

use crate::text::safe;

/// Text that no renderer takes for markup, a link or a mention, on one line.
pub fn prose(text: &str) -> String {
    let characters: Vec<char> = safe(&text.split_whitespace().collect::<Vec<_>>().join(" ")).chars().collect();
    let escaped = characters.iter().enumerate().map(|(at, &character)| {
        let is_letter = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
        match character {
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            '&' => "&amp;".into(),
            // An entity would still be a mention on GitHub; a joiner after it is not.
            '@' => "@&#8288;".into(),
            '_' if at > 0 && is_letter(at - 1) && is_letter(at + 1) => "_".into(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => format!("\\{character}"),
            _ => character.to_string(),
        }
    });
    escaped.collect()
}

/// A code span that is safe in a table.
pub fn code(text: &str) -> String {
    // Renderers disagree on a backslash before a bar in a code span, and some look for HTML first.
    if text.is_empty() || text.contains(['`', '<']) || text.contains(r"\|") {
        return prose(text);
    }
    format!("`{}`", safe(text).replace('|', r"\|"))
}

/// A column that is empty throughout is left out. A title that ends in `:` is that of a column of numbers.
pub fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let used: Vec<usize> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let line = |cell: &dyn Fn(usize) -> String| {
        format!("| {} |\n", used.iter().map(|&column| cell(column)).collect::<Vec<_>>().join(" | "))
    };
    let heading = line(&|column| titles[column].trim_end_matches(':').into());
    let rule = line(&|column| if titles[column].ends_with(':') { "--:" } else { "---" }.into());
    [heading, rule].into_iter().chain(rows.iter().map(|row| line(&|column| row[column].clone()))).collect()
}
