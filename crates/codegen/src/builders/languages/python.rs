//! Builders in Python.

use crate::builders::comments::CommentStyle;
use crate::builders::meaning::Grammar;
use crate::builders::names::Case::{Pascal, Private, Shouty, Snake};
use crate::builders::regex::RegexDialect;
use crate::builders::syntax::{
    Cases, Parameter, Piece, Sort, Syntax, Types, escape, interpolate, letter_or_padded_code, padded_code,
};

/// How Python is written.
pub(super) static SYNTAX: Syntax = Syntax {
    names: &["python"],
    template: include_str!("../../../templates/python.jinja"),
    class: |_| Ok("Keys".into()),
    package: None,
    has_spring_caches: false,

    keywords: "False None True and as assert async await break class continue def del elif else except finally for \
        from global if import in is lambda nonlocal not or pass raise return try while with yield",
    taken_names: "built rival self env_prefix int str bytes list type bool len isinstance l",
    cases: Cases {
        method: Snake,
        param: Snake,
        field: Snake,
        helper: Private,
        constant: Shouty,
        type_name: Pascal,
        variant: Shouty,
    },
    ttl_words: "ttl",
    has_global_variants: false,

    comments: CommentStyle {
        starts: &["# ", DOC_QUOTES],
        open: DOC_QUOTES,
        margin: "",
        close: DOC_QUOTES,
        paragraph: "",
        escape: |text| text.replace('\\', r"\\").replace('"', "\\\""),
    },
    regex: RegexDialect { code_point: padded_code, has_lone_surrogates: true, max_count: None },
    grammar: Grammar {
        language: || tree_sitter_python::LANGUAGE.into(),
        imports: &["import_statement", "import_from_statement"],
        is_wrapper: |kind, _| kind == "parenthesized_expression",
        // `values[0,]` and `return key,` have a tuple of one.
        needs_last_mark: |node| {
            matches!((node.kind(), node.named_child_count()), ("subscript", 2) | ("expression_statement", 1))
        },
        is_docstring: |node| {
            let is_statement = node.parent().is_some_and(|parent| parent.kind() == "expression_statement");
            is_statement && node.child(0).is_some_and(|start| start.byte_range().len() == DOC_QUOTES.len())
        },
    },

    quote,
    concatenate,
    prefix_field: "self.env_prefix",
    scan_prefix_field: "self._scan_prefix",
    types: Types { int: "int", date: "dt.date", text: "str" },
    declare: |param| format!("{}: {}", param.name, param.r#type),
    as_text,
    from_text,
    literal_part: |literal| literal.into(),
    param_part: |check| check.into(),
};

const DOC_QUOTES: &str = "\"\"\"";

fn quote(text: &str) -> String {
    format!("\"{}\"", escape(text, '"', letter_or_padded_code))
}

fn concatenate(pieces: &[Piece<'_>]) -> String {
    let fixed = |text: &str| escape(&text.replace('{', "{{").replace('}', "}}"), '"', letter_or_padded_code);
    match pieces {
        [Piece::Text(only)] => quote(only),
        _ => format!("f\"{}\"", interpolate(pieces, fixed, "{")),
    }
}

fn as_text(Parameter { name, sort, is_dashed, .. }: &Parameter) -> String {
    match sort {
        // A date's own text has dashes.
        Sort::Date if !is_dashed => format!("{name}:%Y%m%d"),
        Sort::Int | Sort::Date | Sort::Enum | Sort::Text => name.clone(),
    }
}

fn from_text(Parameter { sort, r#type, .. }: &Parameter, index: usize) -> String {
    match sort {
        Sort::Int => format!("int(values[{index}])"),
        Sort::Date => format!("_date_of_key(values[{index}])"),
        Sort::Enum => format!("cast({type}, values[{index}])"),
        Sort::Text => format!("values[{index}]"),
    }
}
