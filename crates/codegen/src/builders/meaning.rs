//! Tells whether two source files differ only in layout, by comparing their syntax trees.
//!
//! A formatter moves white space, wraps comments, sorts imports, swaps quotes, and adds or removes trailing commas,
//! semicolons and brackets that change nothing. Everything else counts, the words of comments included.

use bstr::ByteSlice;
use tree_sitter::{Node, Parser};

/// Far deeper than any generated file, and well within the stack.
const MAX_DEPTH: usize = 200;

/// A language's parser, and the nodes of its trees that formatters rearrange. Nodes are named by their kind.
pub(super) struct Grammar {
    pub language: fn() -> tree_sitter::Language,
    /// Nodes that may be sorted among their neighbours.
    pub imports: &'static [&'static str],
    /// Whether a node that has one named child means just what that child does, given its kind and its parent's.
    pub is_wrapper: fn(&str, &str) -> bool,
    /// Whether a comma or semicolon that ends this node's children changes what the node means.
    pub needs_last_mark: fn(Node<'_>) -> bool,
    /// Whether this string is documentation.
    pub is_docstring: fn(Node<'_>) -> bool,
}

/// Whether both files are valid and mean the same.
pub(super) fn is_same(found: &[u8], generated: &str, grammar: &Grammar) -> bool {
    let found = str::from_utf8(found).ok().and_then(|found| outline(found, grammar));
    found.is_some() && found == outline(generated, grammar)
}

/// A file's code without its layout, and the text of its comments. `None` if it has a syntax error.
fn outline(source: &str, grammar: &Grammar) -> Option<(String, String)> {
    let source = &source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut parser = Parser::new();
    parser.set_language(&(grammar.language)()).expect("the grammar suits this version of tree-sitter");
    let tree = parser.parse(source, None).filter(|tree| !tree.root_node().has_error())?;
    let mut reader = Reader { source, grammar, comments: String::new() };
    Some((reader.code(tree.root_node(), "", 0)?, reader.comments))
}

struct Reader<'r> {
    source: &'r str,
    grammar: &'r Grammar,
    comments: String,
}

impl Reader<'_> {
    /// The node as nested lists of tokens. `None` if it is too deep.
    fn code(&mut self, node: Node<'_>, parent: &str, depth: usize) -> Option<String> {
        let (kind, text) = (node.kind(), &self.source[node.byte_range()]);
        if depth > MAX_DEPTH {
            return None;
        } else if kind == "string" && (self.grammar.is_docstring)(node) {
            self.add_comment(text);
            return Some(String::new());
        } else if kind == "string" {
            return Some(format!("{:?}", without_quotes(text).as_bstr()));
        } else if node.child_count() == 0 || kind.ends_with("string_literal") || kind == "template_string" {
            return Some(format!("{text:?}"));
        }
        let all: Vec<_> = node.children(&mut node.walk()).collect();
        let mut children = all.clone();
        children.retain(|child| !child.is_extra());
        let mut named = children.iter().filter(|child| child.is_named());
        let is_wrapper = named.next().is_some() && named.next().is_none() && (self.grammar.is_wrapper)(kind, parent);
        let last_mark = match children[..] {
            _ if (self.grammar.needs_last_mark)(node) => None,
            [.., mark, closer] if [")", "]", "}", ">"].contains(&closer.kind()) => Some(mark),
            [.., mark] => Some(mark),
            [] => None,
        };
        let mut parts = Vec::new();
        for child in all {
            // Between statements or members, the tree shows where each ends.
            let is_optional = match child.kind() {
                "," => Some(child) == last_mark,
                ";" => Some(child) == last_mark || kind.ends_with("body"),
                _ => is_wrapper && !child.is_named(),
            };
            if child.kind().ends_with("comment") {
                self.add_comment(&self.source[child.byte_range()]);
            } else if !is_optional && !child.is_extra() {
                parts.push((self.grammar.imports.contains(&child.kind()), self.code(child, kind, depth + 1)?));
            }
        }
        parts.chunk_by_mut(|one, next| one.0 && next.0).for_each(<[_]>::sort);
        let inside: String = parts.into_iter().map(|(_, code)| code).collect();
        Some(if is_wrapper { inside } else { format!("({kind}{inside})") })
    }

    /// Wrapping a comment moves its white space and repeats its margin.
    fn add_comment(&mut self, text: &str) {
        self.comments.extend(text.chars().filter(|&c| !c.is_whitespace() && !"/*#\"'".contains(c)));
    }
}

/// A string that either sort of quote may enclose, in one form for both.
fn without_quotes(literal: &str) -> Vec<u8> {
    let (prefix, quoted) = literal.split_at(literal.find(['"', '\'']).unwrap_or(0));
    let mut inside = quoted.as_bytes().get(1..quoted.len().saturating_sub(1)).unwrap_or_default().iter().copied();
    let mut plain = format!("{prefix}\"").into_bytes();
    while let Some(byte) = inside.next() {
        match (byte == b'\\').then(|| inside.next()).flatten() {
            Some(quote @ (b'"' | b'\'')) => plain.push(quote),
            Some(escaped) => plain.extend([byte, escaped]),
            None => plain.push(byte),
        }
    }
    plain
}
