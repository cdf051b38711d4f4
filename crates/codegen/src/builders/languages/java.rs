//! Builders in Java.

use std::path::Path;

use crate::builders::comments::CommentStyle;
use crate::builders::meaning::Grammar;
use crate::builders::names::Case::{Camel, Pascal, Shouty};
use crate::builders::regex::RegexDialect;
use crate::builders::syntax::{Cases, Parameter, Piece, Sort, Syntax, Types, escape, join};

/// How Java is written.
pub(super) static SYNTAX: Syntax = Syntax {
    names: &["java"],
    template: include_str!("../../../templates/java.jinja"),
    class,
    package: Some(package),
    has_spring_caches: true,

    keywords: "_ abstract assert boolean break byte case catch char class const continue default do double else \
        enum extends false final finally float for goto if implements import instanceof int interface long \
        native new null package private protected public return short static strictfp super switch \
        synchronized this throw throws transient true try void volatile while yield",
    taken_names: "built rival forEnv envPrefix clone equals finalize getClass hashCode notify notifyAll toString wait",
    cases: Cases {
        method: Camel,
        param: Camel,
        field: Camel,
        helper: Camel,
        constant: Shouty,
        type_name: Pascal,
        variant: Shouty,
    },
    ttl_words: "ttl",
    has_global_variants: false,

    comments: CommentStyle {
        starts: &["//", "/*", "* "],
        open: "/**",
        margin: " * ",
        close: " */",
        paragraph: "<p>",
        escape: escape_javadoc,
    },
    regex: RegexDialect { code_point: |code| format!(r"\x{{{code:x}}}"), has_lone_surrogates: true, max_count: None },
    grammar: Grammar {
        language: || tree_sitter_java::LANGUAGE.into(),
        imports: &["import_declaration"],
        is_wrapper: |kind, _| kind == "parenthesized_expression",
        needs_last_mark: |_| false,
        is_docstring: |_| false,
    },

    quote,
    concatenate,
    prefix_field: "this.prefix",
    scan_prefix_field: "this.scanPrefix",
    types: Types { int: "long", date: "LocalDate", text: "String" },
    declare: |param| format!("{} {}", param.r#type, param.name),
    as_text,
    from_text,
    literal_part: |literal| format!("literal({literal})"),
    param_part: |check| format!("param(Kinds::{check})"),
};

/// The class is named after its file.
fn class(path: Option<&Path>) -> Result<String, String> {
    let Some(stem) = path.and_then(Path::file_stem).map(|stem| stem.to_string_lossy()) else {
        return Ok("Keys".into());
    };
    let shadows = stem.starts_with(char::is_uppercase) && SYNTAX.template_words().any(|word| word == stem);
    if !SYNTAX.is_identifier(&stem) || shadows {
        return Err(format!("the class is named after the file, and can't be `{stem}`; try Keys.java"));
    }
    Ok(stem.into())
}

/// By default, the folders below `src/*/java`. Empty for the unnamed package.
fn package(path: Option<&Path>, given: Option<&str>) -> Result<String, String> {
    let is_valid = |name: &str| name.split('.').all(|part| SYNTAX.is_identifier(part));
    if let Some(name) = given {
        return if is_valid(name) { Ok(name.into()) } else { Err(format!("`{name}` is not a package name")) };
    }
    let folder = path.and_then(|path| Some(std::path::absolute(path).ok()?.parent()?.to_owned()));
    let folders: Vec<_> = folder.iter().flatten().map(|name| name.to_string_lossy()).collect();
    let root = folders.windows(3).rposition(|three| three[0] == "src" && three[2] == "java");
    Ok(root.map(|root| folders[root + 3..].join(".")).filter(|name| is_valid(name)).unwrap_or_default())
}

/// Literals are ASCII, so that compiling under the wrong encoding can't change a key.
fn quote(text: &str) -> String {
    let units =
        |character: char| character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\u{unit:04x}")).collect();
    format!("\"{}\"", escape(text, '"', units))
}

fn concatenate(pieces: &[Piece<'_>]) -> String {
    match pieces {
        // It may be a number.
        [Piece::Code(only)] => format!("String.valueOf({only})"),
        _ => join(pieces, quote, " + "),
    }
}

fn as_text(Parameter { name, sort, is_dashed, .. }: &Parameter) -> String {
    match sort {
        Sort::Date => format!("dateInKey({name}, {is_dashed})"),
        Sort::Enum => format!("{name}.value"),
        Sort::Int | Sort::Text => name.clone(),
    }
}

fn from_text(Parameter { sort, r#type, .. }: &Parameter, index: usize) -> String {
    match sort {
        Sort::Int => format!("Long.parseLong(values[{index}])"),
        Sort::Date => format!("dateOfKey(values[{index}])"),
        Sort::Enum => format!("{type}.parse(values[{index}]).get()"),
        Sort::Text => format!("values[{index}]"),
    }
}

fn escape_javadoc(text: &str) -> String {
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "&#64;"), ("\\", "&#92;"), ("*/", "*&#47;")];
    entities.iter().fold(text.replace('`', ""), |text, (raw, entity)| text.replace(raw, entity))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_from_the_path() {
        let path = Some(Path::new("src/main/java/com/shop/ShopKeys.java"));
        assert_eq!(class(path).unwrap(), "ShopKeys");
        assert_eq!(package(path, None).unwrap(), "com.shop");
        for name in ["my-keys.java", "String.java", "class.java"] {
            assert!(class(Some(Path::new(name))).is_err(), "{name}");
        }
    }
}
