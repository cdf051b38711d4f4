//! Rust.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::language::{Habits, Language, no_package};
use super::lower::{Lowerer, unescaped, unquoted};
use super::tree::{Grammar, Node};
use crate::ir::*;
use crate::layout::{self, FileId, Layout};

pub static RUST: Language = Language {
    name: "rust",
    extensions: &["rs"],
    grammar: LazyLock::new(|| Grammar::new(tree_sitter_rust::LANGUAGE)),
    translate,
    prepare: macros_as_calls,
    package: no_package,
    find_module,
    habits: Habits { ttl_follows_value: true, ..Habits::PLAIN },
};

/// The grammar leaves a macro's arguments unparsed, so the macros that build text are made to look like calls.
fn macros_as_calls(text: &str) -> Cow<'_, [u8]> {
    static MACROS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\b(?:(format|write|concat|include_str|assert|assert_eq|try_join|join)!\(|vec!\[)")
            .expect("the expression is valid")
    });
    MACROS.replace_all(text.as_bytes(), |found: &Captures<'_>| match found.get(1) {
        Some(name) => [name.as_bytes(), b" ("].concat(),
        None => b"    [".to_vec(),
    })
}

fn find_module(layout: &Layout<'_>, from: &str, module: &str) -> Vec<FileId> {
    let is_folder = ["mod", "lib", "main"].contains(&layout::stem(from));
    let own = if is_folder { layout::folder(from) } else { from.trim_end_matches(".rs") };
    let (first, rest) = module.split_once("::").unwrap_or((module, ""));
    let rest = rest.replace("super", "..").replace("::", "/");
    let path = match first {
        "crate" => layout::joined(from.rfind("src/").map_or(layout::folder(from), |at| &from[..at + 3]), &rest),
        "self" => layout::joined(own, &rest),
        "super" => layout::joined(own, &format!("../{rest}")),
        _ => layout::joined(own, &format!("{first}/{rest}")),
    };
    let find = |path: &str, is_whole| {
        let within = ["mod", "lib", "main"].map(|name| layout::joined(path, name));
        [path].into_iter().chain(within.iter().map(String::as_str)).find_map(|path| layout.find(from, path, is_whole))
    };
    let in_other_crate = || {
        let (_, folder) = layout.modules.iter().find(|(name, _)| name == first)?;
        find(&layout::joined(folder, &format!("src/{rest}")), true)
    };
    find(&path, true).or_else(in_other_crate).filter(|_| first != "redis").into_iter().collect()
}

fn translate<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    match node.kind() {
        "identifier" if node.text() == "Self" => Expr::Name(to.class),
        "identifier" if node.text() == "None" => Expr::Null,
        "field_expression" => to.field(node, "value").member(node.text_of("field")),
        "scoped_identifier" => to.field(node, "path").member(node.text_of("name")),
        "crate" | "super" => {
            to.import(node.text(), node.text(), Vec::new());
            Expr::Name(node.text())
        }
        "generic_function" => to.field(node, "function"),
        "generic_type" => to.field(node, "type"),
        "call_expression" => call(to, node),
        "string_literal" => Expr::Text(unescaped(unquoted(node.text().trim_start_matches('b')))),
        "char_literal" => Expr::Text(unescaped(unquoted(node.text()))),
        "raw_string_literal" => Expr::text(node.first().map_or("", Node::text)),
        "reference_expression" | "type_cast_expression" => to.field(node, "value"),
        "try_expression" | "async_block" | "unsafe_block" => to.expr(node.first()),
        "mut_pattern" | "ref_pattern" | "reference_pattern" => to.expr(node.children().last()),
        "tuple_struct_pattern" => to.expr(node.children().nth(1)),
        "array_expression" | "tuple_expression" | "tuple_pattern" => Expr::List(to.all(node)),
        "index_expression" => Expr::Index(Box::new([0, 1].map(|index| to.expr(node.children().nth(index))))),
        "struct_expression" => {
            let entry = |field: Node<'_, 's>| match field.field("field") {
                Some(name) => (Expr::text(name.text()), to.field(field, "value")),
                None => (Expr::text(field.text()), to.expr(field.first())),
            };
            let entries = node.field("body").into_iter().flat_map(Node::children).map(entry).collect();
            let name = node.text_of("name");
            to.record(node, if name == "Self" { to.class } else { name }, entries)
        }
        "let_declaration" | "let_condition" => {
            let sides = [to.field(node, "pattern"), to.field(node, "value")];
            Expr::block([Expr::Declare(Box::new(sides), node.text_of("type")), Expr::Unknown])
        }
        "for_expression" => {
            let [target, collection, body] = ["pattern", "value", "body"].map(|name| to.field(node, name));
            to.each(target, Over::Items, collection, body)
        }
        "match_expression" => match_expression(to, node),
        "const_item" | "static_item" | "field_declaration" | "enum_variant" => {
            let (name, type_name) = (node.text_of("name"), node.text_of("type"));
            let is_static = node.kind() != "field_declaration";
            let value = match node.kind() {
                "enum_variant" => Some(to.record(node, to.class, Vec::new())),
                _ => node.field("value").map(|value| to.expr(value)),
            };
            let span = node.span();
            to.variable(Variable { name, type_name, value, is_static, is_constant: true, span, ..Variable::default() })
        }
        "closure_expression" | "function_item" | "function_signature_item" => function(to, node),
        "struct_item" | "enum_item" | "trait_item" => {
            let kind = match node.kind() {
                "enum_item" => ClassKind::Enum,
                "trait_item" => ClassKind::Abstract,
                _ => ClassKind::Concrete,
            };
            let class = Class { name: node.text_of("name"), kind, span: node.span(), ..Class::default() };
            to.class(class, |to| to.field(node, "body"))
        }
        "impl_item" => {
            let [name, parent] =
                ["type", "trait"].map(|field| node.text_of(field).split('<').next().unwrap_or_default());
            let class = to.module.classes.iter_mut().rev().take(64).find(|class| class.name == name);
            class.into_iter().filter(|_| !parent.is_empty()).for_each(|class| class.parents.push(parent));
            to.within(name, |to| to.field(node, "body"))
        }
        "mod_item" if node.field("body").is_none() => {
            to.import(node.text_of("name"), format!("self::{}", node.text_of("name")), Vec::new());
            Expr::Unknown
        }
        "use_declaration" => {
            node.field("argument").into_iter().for_each(|tree| import(to, tree, ""));
            Expr::Unknown
        }
        "macro_invocation" | "macro_definition" | "attribute_item" => Expr::Unknown,
        _ => to.common(node),
    }
}

fn call<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let mut arguments = to.arguments(node.field("arguments")).into_vec();
    let callee = match to.field(node, "function") {
        Expr::Name(name @ ("format" | "write")) => {
            arguments.drain(..usize::from(name == "write").min(arguments.len()));
            name_format_arguments(&mut arguments);
            Expr::Name("format")
        }
        callee => callee,
    };
    to.call(node, callee, arguments.into())
}

/// Turns `name = value`, and each variable that the format captures, into an argument that is passed by name.
fn name_format_arguments(arguments: &mut Vec<Argument<'_>>) {
    for argument in arguments.iter_mut() {
        if let Expr::Assign(sides) = &mut argument.value {
            (argument.name, argument.value) = (sides[0].last_name(), std::mem::take(&mut sides[1]));
        }
    }
    if let Some(&Argument { value: Expr::Text(Cow::Borrowed(format)), span, .. }) = arguments.first() {
        let names = format.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
        let names = names.filter(|name| name.starts_with(char::is_alphabetic));
        arguments.extend(names.map(|name| Argument { name, value: Expr::Name(name), span }));
    }
}

fn match_expression<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let mut subject = to.field(node, "value");
    let mut cases = Vec::new();
    for arm in node.field("body").into_iter().flat_map(Node::children) {
        let pattern = arm.field("pattern").and_then(Node::first);
        let label = pattern.map(|pattern| pattern.field("type").unwrap_or(pattern));
        let mut body = vec![to.field(arm, "value")];
        if label.is_some_and(|label| ["Ok", "Some"].contains(&label.text())) {
            body.insert(0, Expr::declare(to.expr(pattern), Expr::Name("<matched>")));
        }
        let is_variant = label.is_some_and(|label| label.kind().starts_with("scoped"));
        cases.push((
            vec![if is_variant { Expr::path(label.map_or("", Node::text)) } else { Expr::Unknown }],
            Expr::block(body),
        ));
    }
    subject = Expr::declare(Expr::Name("<matched>"), subject);
    to.switch(subject, cases)
}

fn function<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let list = || node.field("parameters").into_iter().flat_map(Node::children);
    let parameter = |node: Node<'_, 's>| Variable {
        name: node.field("pattern").unwrap_or(node).text().trim_start_matches('&'),
        type_name: node.text_of("type"),
        span: node.span(),
        ..Variable::default()
    };
    let head = Function {
        name: node.text_of("name"),
        parameters: list().filter(|node| node.kind() != "self_parameter").map(parameter).collect(),
        returns: node.text_of("return_type"),
        is_static: list().all(|node| node.kind() != "self_parameter"),
        is_closure: node.kind() == "closure_expression",
        span: node.span(),
        ..Function::default()
    };
    to.function(head, |to| node.field("body").map(|body| Expr::Return(Box::new(to.expr(body)))))
}

fn import<'s>(to: &mut Lowerer<'s>, tree: Node<'_, 's>, prefix: &str) {
    let under =
        |path: &str| [prefix, path].iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join("::");
    match tree.kind() {
        _ if prefix.len() > 500 => {}
        "scoped_use_list" => {
            tree.field("list").into_iter().for_each(|list| import(to, list, &under(tree.text_of("path"))))
        }
        "use_list" => tree.children().for_each(|item| import(to, item, prefix)),
        "use_wildcard" => to.import(EVERYTHING, under(tree.first().map_or("", Node::text)), Vec::new()),
        _ => {
            let path = if tree.kind() == "use_as_clause" { tree.text_of("path") } else { tree.text() };
            let (module, name) = path.rsplit_once("::").unwrap_or(("", path));
            let alias = tree.field("alias").map_or(name, Node::text);
            match under(module) {
                module if module.is_empty() => to.import(alias, name, Vec::new()),
                module => to.import(alias, module, vec![name]),
            }
        }
    }
}
