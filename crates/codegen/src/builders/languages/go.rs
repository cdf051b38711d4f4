//! Builders in Go.

use crate::builders::comments::CommentStyle;
use crate::builders::meaning::Grammar;
use crate::builders::names::Case::{Camel, Exported};
use crate::builders::regex::RegexDialect;
use crate::builders::syntax::{Cases, Parameter, Sort, Syntax, Types, escape, join, letter_or_padded_code};

/// How Go is written.
pub(super) static SYNTAX: Syntax = Syntax {
    names: &["go"],
    template: include_str!("../../../templates/go.jinja"),
    class: |_| Ok("Keys".into()),
    // Not the folder's name: a checkout may have any, and the same command must give the same file.
    package: Some(|_, given| match given.unwrap_or("keys") {
        name if SYNTAX.is_identifier(name) => Ok(name.into()),
        name => Err(format!("`{name}` is not a package name")),
    }),
    has_spring_caches: false,

    keywords: "break case chan const continue default defer else fallthrough for func go goto if import interface \
        map package range return select struct switch type var",
    taken_names: "built builtKey buildErr rival k nil string int64 error append EnvPrefix Format GobDecode GobEncode \
        ReadByte ReadFrom ReadRune Scan Seek String UnreadByte UnreadRune WriteByte WriteTo",
    cases: Cases {
        method: Exported,
        param: Camel,
        field: Exported,
        helper: Camel,
        constant: Camel,
        type_name: Exported,
        variant: Exported,
    },
    ttl_words: "ttl",
    has_global_variants: true,

    comments: CommentStyle {
        starts: &["//"],
        open: "",
        margin: "// ",
        close: "",
        paragraph: "",
        escape: |text| text.replace('`', "").replace("''", "' '").replace("+build", "+ build"),
    },
    regex: RegexDialect {
        code_point: |code| format!(r"\x{{{code:x}}}"),
        has_lone_surrogates: false,
        max_count: Some(1000),
    },
    grammar: Grammar {
        language: || tree_sitter_go::LANGUAGE.into(),
        imports: &["import_spec"],
        is_wrapper: |kind, _| kind == "parenthesized_expression",
        needs_last_mark: |node| node.kind() == "for_clause",
        is_docstring: |_| false,
    },

    quote,
    concatenate: |pieces| join(pieces, quote, " + "),
    prefix_field: "k.prefix",
    scan_prefix_field: "k.scanPrefix",
    types: Types { int: "int64", date: "time.Time", text: "string" },
    declare: |param| format!("{} {}", param.name, param.r#type),
    as_text,
    from_text,
    literal_part: |literal| format!("literal({literal})"),
    param_part: |check| format!("param({check})"),
};

fn quote(text: &str) -> String {
    format!("\"{}\"", escape(text, '"', letter_or_padded_code))
}

fn as_text(Parameter { name, sort, is_dashed, .. }: &Parameter) -> String {
    match sort {
        Sort::Int => format!("strconv.FormatInt({name}, 10)"),
        Sort::Date => format!("dateInKey({name}, {is_dashed})"),
        Sort::Enum => format!("string({name})"),
        Sort::Text => name.clone(),
    }
}

fn from_text(Parameter { sort, r#type, .. }: &Parameter, index: usize) -> String {
    match sort {
        Sort::Int => format!("toInt(values[{index}])"),
        Sort::Date => format!("dateOfKey(values[{index}])"),
        Sort::Enum => format!("{type}(values[{index}])"),
        Sort::Text => format!("values[{index}]"),
    }
}
