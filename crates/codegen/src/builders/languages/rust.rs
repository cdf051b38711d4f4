//! Builders in Rust.

use crate::builders::comments::{CommentStyle, is_marker};
use crate::builders::meaning::Grammar;
use crate::builders::names::Case::{Pascal, Shouty, Snake};
use crate::builders::regex::RegexDialect;
use crate::builders::syntax::{Cases, Parameter, Sort, Syntax, Types, escape, join, letter_or_braced_code};

/// How Rust is written.
pub(super) static SYNTAX: Syntax = Syntax {
    names: &["rust"],
    template: include_str!("../../../templates/rust.jinja"),
    class: |_| Ok("Keys".into()),
    package: None,
    has_spring_caches: false,

    keywords: "abstract as async await become box break const continue crate do dyn else enum extern false final fn \
        for gen if impl in let loop macro match mod move mut override priv pub ref return self Self static \
        struct super trait true try type typeof unsafe unsized use virtual where while yield",
    taken_names: "built rival pieces new with for_env env_prefix clone eq ne cmp hash drop borrow into from to_string",
    cases: Cases {
        method: Snake,
        param: Snake,
        field: Snake,
        helper: Snake,
        constant: Shouty,
        type_name: Pascal,
        variant: Pascal,
    },
    ttl_words: "ttl",
    has_global_variants: false,

    comments: CommentStyle {
        starts: &["//"],
        open: "",
        margin: "/// ",
        close: "",
        paragraph: "",
        escape: escape_markdown,
    },
    regex: RegexDialect { code_point: |code| format!(r"\x{{{code:x}}}"), has_lone_surrogates: false, max_count: None },
    grammar: Grammar {
        language: || tree_sitter_rust::LANGUAGE.into(),
        imports: &["use_declaration"],
        is_wrapper: |kind, parent| {
            matches!((kind, parent), ("parenthesized_expression", _) | ("block", "match_arm" | "closure_expression"))
        },
        needs_last_mark: |node| node.kind() == "expression_statement",
        is_docstring: |_| false,
    },

    quote,
    concatenate: |pieces| format!("[{}].concat()", join(pieces, quote, ", ")),
    prefix_field: "self.prefix",
    scan_prefix_field: "self.scan_prefix",
    types: Types { int: "u64", date: "CalendarDate", text: "&str" },
    declare: |param| format!("{}: {}", param.name, param.r#type),
    as_text,
    from_text,
    literal_part: |literal| format!("Part::Text({literal})"),
    param_part: |check| format!("Part::Param({check})"),
};

fn quote(text: &str) -> String {
    format!("\"{}\"", escape(text, '"', letter_or_braced_code))
}

fn as_text(Parameter { name, sort, is_dashed, .. }: &Parameter) -> String {
    match sort {
        Sort::Int => format!("Decimal::new({name}).as_str()"),
        Sort::Date => format!("{name}.in_key({is_dashed}).as_str()"),
        Sort::Enum => format!("{name}.as_str()"),
        Sort::Text => name.clone(),
    }
}

fn from_text(Parameter { field, sort, r#type, .. }: &Parameter, index: usize) -> String {
    match sort {
        Sort::Int => format!("{field}: parse_int(values[{index}])?"),
        Sort::Date | Sort::Enum => format!("{field}: {type}::parse(values[{index}])?"),
        Sort::Text => format!("{field}: values[{index}]"),
    }
}

/// Markdown could start a doctest or a list, and link or hide what follows. Code between backticks stays as it is.
fn escape_markdown(text: &str) -> String {
    let is_balanced = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let (mut escaped, mut is_code) = (String::new(), false);
    for character in text.chars() {
        if character == '`' && is_balanced {
            is_code = !is_code;
        } else if !is_code && r"\[]<>*~#`".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    match escaped.split_once(' ') {
        Some((first, rest)) if is_marker(first) => format!("`{first}` {rest}"),
        _ => escaped,
    }
}
