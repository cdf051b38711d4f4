//! A syntax tree, copied from tree-sitter's into one flat list.
//!
//! Asking tree-sitter for a node's field walks its children again, so one pass that copies them is much faster.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::ir::Span;

/// How long one file may take to parse. Error recovery can take quadratic time on text that is not code.
const MAX_PARSE_TIME: Duration = Duration::from_secs(20);

/// A tree-sitter grammar, with the names of its kinds and fields by number.
pub struct Grammar {
    language: tree_sitter::Language,
    /// `None` for punctuation and keywords.
    kinds: Vec<Option<String>>,
    fields: Vec<String>,
}

impl Grammar {
    pub fn new(language: impl Into<tree_sitter::Language>) -> Self {
        let language = language.into();
        let kind = |id| language.node_kind_for_id(id).filter(|_| language.node_kind_is_named(id)).map(String::from);
        let field = |id| language.field_name_for_id(id).unwrap_or_default().to_owned();
        let kinds = (0..language.node_kind_count() as u16).map(kind).collect();
        let fields = (0..=language.field_count() as u16).map(field).collect();
        Self { language, kinds, fields }
    }
}

struct Entry {
    kind: &'static str,
    field: &'static str,
    span: Span,
    /// The index after its last descendant.
    end: u32,
}

/// The named nodes of a file, with each node before its children.
pub struct Tree<'s> {
    source: &'s str,
    entries: Vec<Entry>,
    pub has_error: bool,
}

impl<'s> Tree<'s> {
    /// Parses `parsed`, which is `source` or a copy of it with some bytes blanked. `None` if that takes too long.
    pub fn parse(grammar: &'static Grammar, source: &'s str, parsed: &[u8]) -> Option<Self> {
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&grammar.language).ok()?;
        let deadline = Instant::now() + MAX_PARSE_TIME;
        let mut progress = |_: &tree_sitter::ParseState| match Instant::now() < deadline {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let options = tree_sitter::ParseOptions::new().progress_callback(&mut progress);
        let tree = parser.parse_with_options(&mut |at, _| parsed.get(at..).unwrap_or_default(), None, Some(options))?;

        let mut entries: Vec<Entry> = Vec::with_capacity(source.len() / 8);
        let (mut cursor, mut open) = (tree.walk(), Vec::new());
        loop {
            let node = cursor.node();
            let kind = grammar.kinds.get(usize::from(node.kind_id())).map_or(Some("ERROR"), Option::as_deref);
            if kind.is_some_and(|kind| !kind.ends_with("comment")) || open.is_empty() {
                let field = cursor.field_id().map_or("", |id| &grammar.fields[usize::from(id.get())]);
                let span = Span { start: node.start_byte() as u32, end: node.end_byte() as u32 };
                let end = entries.len() as u32 + 1;
                entries.push(Entry { kind: kind.unwrap_or_default(), field, span, end });
                if node.named_child_count() > 0 && cursor.goto_first_child() {
                    open.push(entries.len() - 1);
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                let Some(parent) = open.pop() else {
                    return Some(Self { source, entries, has_error: tree.root_node().has_error() });
                };
                entries[parent].end = entries.len() as u32;
                cursor.goto_parent();
            }
        }
    }

    pub fn root(&self) -> Node<'_, 's> {
        Node { tree: self, index: 0 }
    }
}

/// A named node of a [`Tree`].
#[derive(Clone, Copy)]
pub struct Node<'t, 's> {
    tree: &'t Tree<'s>,
    index: u32,
}

impl<'t, 's> Node<'t, 's> {
    fn entry(self) -> &'t Entry {
        &self.tree.entries[self.index as usize]
    }

    fn slice(self, start: u32, end: u32) -> &'s str {
        self.tree.source.get(start as usize..end as usize).unwrap_or_default()
    }

    pub fn kind(self) -> &'static str {
        self.entry().kind
    }

    pub fn span(self) -> Span {
        self.entry().span
    }

    pub fn text(self) -> &'s str {
        self.slice(self.span().start, self.span().end)
    }

    /// The name of the field that it fills in its parent, or empty.
    pub fn role(self) -> &'static str {
        self.entry().field
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let within = move |index| (index < self.entry().end).then_some(Self { index, ..self });
        std::iter::successors(within(self.index + 1), move |child| within(child.entry().end))
    }

    pub fn first(self) -> Option<Self> {
        self.children().next()
    }

    /// The first child of this kind.
    pub fn child(self, kind: &str) -> Option<Self> {
        self.children().find(|child| child.kind() == kind)
    }

    pub fn fields(self, name: &str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.role() == name)
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.fields(name).next()
    }

    /// The text of a field, or empty.
    pub fn text_of(self, name: &str) -> &'s str {
        self.field(name).map_or("", Self::text)
    }

    /// The keywords and signs before the field `name`, such as `static async` or `-`.
    pub fn before(self, name: &str) -> &'s str {
        self.field(name).map_or("", |field| self.slice(self.span().start, field.span().start))
    }

    /// The operator between the fields `left` and `right`.
    pub fn between(self, left: Option<Self>, right: Option<Self>) -> &'s str {
        let text = left.zip(right).map_or("", |(left, right)| self.slice(left.span().end, right.span().start));
        // A comment or a line continuation may stand there too.
        let is_code = |line: &&str| !line.is_empty() && !line.starts_with(['#', '\\']) && !line.starts_with("// ");
        text.lines().map(str::trim).find(is_code).and_then(|line| line.split(" //").next()).unwrap_or_default()
    }

    /// Whether this keyword stands before the field `name`.
    pub fn says(self, keyword: &str, name: &str) -> bool {
        self.before(name).split(|c: char| !c.is_alphanumeric()).any(|word| word == keyword)
    }
}
