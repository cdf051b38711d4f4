//! Builders in TypeScript.

use crate::builders::comments::CommentStyle;
use crate::builders::meaning::Grammar;
use crate::builders::names::Case::{Camel, Pascal, Shouty};
use crate::builders::regex::RegexDialect;
use crate::builders::syntax::{
    Cases, Parameter, Piece, Sort, Syntax, Types, escape, interpolate, letter_or_braced_code,
};

/// How TypeScript is written.
pub(super) static SYNTAX: Syntax = Syntax {
    names: &["typescript", "ts"],
    template: include_str!("../../../templates/typescript.jinja"),
    class: |_| Ok("Keys".into()),
    package: None,
    has_spring_caches: false,

    keywords: "arguments await break case catch class const continue debugger default delete do else enum eval \
        export extends false finally for function if implements import in instanceof interface let new null \
        package private protected public return static super switch this throw true try typeof undefined var \
        void while with yield",
    taken_names: "built rival constructor envPrefix scanPrefix then toString valueOf",
    cases: Cases {
        method: Camel,
        param: Camel,
        field: Camel,
        helper: Camel,
        constant: Shouty,
        type_name: Pascal,
        variant: Shouty,
    },
    ttl_words: "ttl ms",
    has_global_variants: false,

    comments: CommentStyle {
        starts: &["//", "/*", "* "],
        open: "/**",
        margin: " * ",
        close: " */",
        paragraph: "",
        escape: |text| text.replace("*/", r"*\/").replace(" @", r" \@").trim_start_matches('@').into(),
    },
    regex: RegexDialect { code_point: |code| format!(r"\u{{{code:x}}}"), has_lone_surrogates: true, max_count: None },
    grammar: Grammar {
        language: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        imports: &[],
        is_wrapper: |kind, _| matches!(kind, "parenthesized_expression" | "parenthesized_type" | "union_type"),
        needs_last_mark: |_| false,
        is_docstring: |_| false,
    },

    quote,
    concatenate,
    prefix_field: "this.envPrefix",
    scan_prefix_field: "this.scanPrefix",
    types: Types { int: "number | bigint", date: "CalendarDate", text: "string" },
    declare: |param| format!("{}: {}", param.name, param.r#type),
    as_text,
    from_text,
    literal_part: |literal| literal.into(),
    param_part: |check| check.into(),
};

fn quote(text: &str) -> String {
    format!("\"{}\"", escape(text, '"', letter_or_braced_code))
}

fn concatenate(pieces: &[Piece<'_>]) -> String {
    let fixed = |text: &str| {
        text.split("${").map(|run| escape(run, '`', letter_or_braced_code)).collect::<Vec<_>>().join(r"\${")
    };
    match pieces {
        [Piece::Text(only)] => quote(only),
        [Piece::Code(only)] => only.clone(),
        _ => format!("`{}`", interpolate(pieces, fixed, "${")),
    }
}

fn as_text(Parameter { name, sort, is_dashed, .. }: &Parameter) -> String {
    match sort {
        Sort::Int => format!("String({name})"),
        Sort::Date => format!("dateInKey({name}, {is_dashed})"),
        Sort::Enum | Sort::Text => name.clone(),
    }
}

fn from_text(Parameter { sort, r#type, .. }: &Parameter, index: usize) -> String {
    match sort {
        Sort::Int => format!("toInt(at(values, {index}))"),
        Sort::Date => format!("dateOfKey(at(values, {index}))"),
        Sort::Enum => format!("at(values, {index}) as {type}"),
        Sort::Text => format!("at(values, {index})"),
    }
}
