//! TOML values with their places, and the forgiving ways of reading them.

use keyward_core::nearest;
use toml::Spanned;
use toml::de::DeValue;

use super::Loader;
use crate::Span;

#[derive(Debug)]
pub struct Node {
    pub value: Value,
    pub span: Span,
}

#[derive(Debug)]
pub enum Value {
    /// A string, or a number as it was written: `600` and `"600"` mean the same everywhere.
    Text(String),
    Flag(bool),
    List(Vec<Node>),
    Table(Vec<Field>),
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub span: Span,
    pub node: Node,
}

impl Node {
    pub fn new(spanned: Spanned<DeValue<'_>>, file: usize) -> Self {
        let span = Span { file, range: spanned.span() };
        let value = match spanned.into_inner() {
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Integer(number) => Value::Text(number.to_string()),
            DeValue::Float(number) => Value::Text(number.to_string()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Boolean(flag) => Value::Flag(flag),
            DeValue::Array(items) => Value::List(items.into_iter().map(|item| Self::new(item, file)).collect()),
            DeValue::Table(table) => Value::Table(
                (table.into_iter())
                    .map(|(name, value)| Field {
                        span: Span { file, range: name.span() },
                        name: name.into_inner().into_owned(),
                        node: Self::new(value, file),
                    })
                    .collect(),
            ),
        };
        Self { value, span }
    }

    /// The items of a list; anything else is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn get(&self, field: &str) -> Option<&Node> {
        let Value::Table(entries) = &self.value else { return None };
        entries.iter().find(|entry| is_spelling_of(&entry.name, field)).map(|entry| &entry.node)
    }
}

/// Letter case, and `-` for `_`, don't matter in our own words.
pub fn is_spelling_of(written: &str, word: &str) -> bool {
    let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    written.trim().bytes().map(fold).eq(word.bytes().map(fold))
}

#[cfg(test)]
thread_local! {
    /// What each table of a root file is called and the fields that it may have, for the tests of the JSON Schema.
    pub static TABLES_READ: std::cell::RefCell<Vec<(String, std::collections::BTreeSet<String>)>> = Default::default();
}

/// The known fields of a table.
pub struct Fields<'n>(Vec<(&'n str, &'n Field)>);

impl<'n> Fields<'n> {
    pub fn get(&self, field: &str) -> Option<&'n Node> {
        self.0.iter().find(|(name, _)| *name == field).map(|(_, entry)| &entry.node)
    }
}

impl Loader {
    pub(super) fn entries<'n>(&mut self, node: &'n Node, what: &str) -> &'n [Field] {
        if let Value::Table(entries) = &node.value {
            return entries;
        }
        self.error(&node.span, format!("{what} must be a table"));
        &[]
    }

    pub(super) fn fields<'n>(&mut self, node: &'n Node, what: &str, known: &[&'n str]) -> Fields<'n> {
        #[cfg(test)]
        if node.span.file == 0 {
            TABLES_READ
                .with_borrow_mut(|tables| tables.push((what.into(), known.iter().map(|&it| it.into()).collect())));
        }
        let mut fields = Fields(Vec::new());
        for entry in self.entries(node, what) {
            match known.iter().find(|field| is_spelling_of(&entry.name, field)) {
                Some(field) if fields.get(field).is_some() => {
                    _ = self.error(&entry.span, format!("`{field}` is set twice"))
                }
                Some(field) => fields.0.push((field, entry)),
                None => {
                    self.error(&entry.span, format!("unknown field `{}` in {what}", entry.name))
                        .help(nearest(&entry.name, known.iter().copied()));
                }
            }
        }
        fields
    }

    /// The text exactly as written.
    pub(super) fn exact_text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        if let Value::Text(text) = &node.value {
            return Some(text);
        }
        self.error(&node.span, "expected text in quotes");
        None
    }

    pub(super) fn text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        self.exact_text(node).map(str::trim)
    }

    pub(super) fn texts<'n>(&mut self, node: Option<&'n Node>) -> Vec<(&'n str, &'n Span)> {
        let items = node.map(Node::items).unwrap_or_default();
        items.iter().filter_map(|item| Some((self.text(item)?, &item.span))).collect()
    }

    pub(super) fn strings(&mut self, node: Option<&Node>) -> Vec<String> {
        self.texts(node).into_iter().map(|(text, _)| text.to_owned()).collect()
    }

    pub(super) fn parsed<T, E: ToString>(&mut self, node: &Node, parse: impl Fn(&str) -> Result<T, E>) -> Option<T> {
        let text = self.text(node)?;
        self.or_report(&node.span, parse(text))
    }

    pub(super) fn flag(&mut self, node: &Node) -> bool {
        match &node.value {
            Value::Flag(flag) => *flag,
            Value::Text(text) if is_spelling_of(text, "true") => true,
            Value::Text(text) if is_spelling_of(text, "false") => false,
            _ => {
                self.error(&node.span, "expected true or false");
                false
            }
        }
    }

    pub(super) fn choice<T: Copy>(&mut self, node: &Node, what: &str, choices: &[(&str, T)]) -> Option<T> {
        let text = self.text(node)?;
        let found = choices.iter().find(|(name, _)| is_spelling_of(text, name));
        if found.is_none() {
            let help = nearest(text, choices.iter().map(|(name, _)| *name));
            self.error(&node.span, format!("unknown {what} `{text}`")).help(help);
        }
        found.map(|&(_, value)| value)
    }
}
