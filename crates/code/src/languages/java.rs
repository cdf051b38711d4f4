//! Java.

use std::sync::LazyLock;

use super::language::{Habits, Language, unchanged};
use super::lower::{Lowerer, unescaped, unquoted};
use super::tree::{Grammar, Node};
use crate::ir::*;

pub static JAVA: Language = Language {
    name: "java",
    extensions: &["java"],
    grammar: LazyLock::new(|| Grammar::new(tree_sitter_java::LANGUAGE)),
    translate,
    prepare: unchanged,
    package: |_, text| {
        let declared = text.lines().find_map(|line| line.trim_start().strip_prefix("package "));
        declared.and_then(|rest| rest.split(';').next()).map_or("<default>", str::trim)
    },
    find_module: |layout, _, package| layout.package(package).to_vec(),
    habits: Habits { has_implicit_this: true, declares_only_types: true, has_camel_case: true, ..Habits::PLAIN },
};

fn translate<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    match node.kind() {
        "identifier" => Expr::Name(node.text()),
        "method_invocation" => {
            let name = node.text_of("name");
            let callee = node.field("object").map_or(Expr::Name(name), |object| to.expr(object).member(name));
            let arguments = to.arguments(node.field("arguments"));
            to.call(node, callee, arguments)
        }
        "field_access" => to.field(node, "object").member(node.text_of("field")),
        "string_literal" => to.string(node, Node::first),
        "character_literal" => Expr::Text(unescaped(unquoted(node.text()))),
        "local_variable_declaration" | "field_declaration" | "constant_declaration" => variables(to, node),
        "resource" if node.field("name").is_some() => {
            let value = to.field(node, "value");
            Expr::Declare(Box::new([Expr::Name(node.text_of("name")), value]), node.text_of("type"))
        }
        "object_creation_expression" => {
            let arguments = to.arguments(node.field("arguments"));
            match node.child("class_body") {
                Some(body) => anonymous_class(to, body, arguments),
                None => to.call(node, Expr::path(without_arguments(node.text_of("type"))), arguments),
            }
        }
        "explicit_constructor_invocation" => {
            let (callee, arguments) = (to.field(node, "constructor"), to.arguments(node.field("arguments")));
            to.call(node, callee.member(CONSTRUCTOR), arguments)
        }
        "array_creation_expression" => node.field("value").map_or(Expr::List([].into()), |items| to.expr(items)),
        "array_initializer" | "element_value_array_initializer" => Expr::List(to.all(node)),
        "array_access" => Expr::Index(Box::new([to.field(node, "array"), to.field(node, "index")])),
        "cast_expression" => Expr::Cast(Box::new(to.field(node, "value")), node.text_of("type")),
        "class_literal" => Expr::path(node.first().map_or("", Node::text)),
        "method_reference" => {
            let (name, span) = (node.text().rsplit("::").next().unwrap_or_default().trim(), node.span());
            let parameters = vec![Variable { name: "it", ..Variable::default() }];
            to.function(Function { parameters, is_closure: true, span, ..Function::default() }, |to| {
                let callee = to.expr(node.first());
                let callee = if name == "new" { callee } else { callee.member(name) };
                let call = to.call(node, callee, [Argument { name: "", value: Expr::Name("it"), span }].into());
                Some(Expr::Return(Box::new(call)))
            })
        }
        "lambda_expression" => {
            let head = Function { is_closure: true, ..head(to, node) };
            to.function(head, |to| {
                let is_block = node.field("body")?.kind() == "block";
                let body = to.field(node, "body");
                Some(if is_block { body } else { Expr::Return(Box::new(body)) })
            })
        }
        "enhanced_for_statement" => Expr::Each(Box::new(Each {
            target: Expr::Name(node.text_of("name")),
            type_name: node.text_of("type"),
            over: Over::Items,
            collection: to.field(node, "value"),
            body: to.field(node, "body"),
        })),
        "for_statement" => to.counted_loop(node, "init", node.field("body")),
        "switch_expression" => switch(to, node),
        "yield_statement" => to.expr(node.first()),
        "method_declaration" | "constructor_declaration" | "static_initializer" => {
            let head = head(to, node);
            to.named_function(head, |to| node.field("body").or(node.child("block")).map(|body| to.expr(body)))
        }
        "class_declaration" | "interface_declaration" | "enum_declaration" | "record_declaration" => class(to, node),
        "annotation_type_declaration" => class(to, node),
        "annotation_type_element_declaration" => {
            let value = node.field("value").map(|value| to.expr(value));
            to.global(Variable { value, is_constant: true, ..parameter(node) })
        }
        "enum_constant" => {
            let arguments = to.arguments(node.field("arguments"));
            let value = Some(to.call(node, Expr::Name(to.class), arguments));
            to.global(Variable { value, is_static: true, is_constant: true, type_name: to.class, ..parameter(node) })
        }
        "import_declaration" => import(to, node),
        "package_declaration" | "modifiers" => Expr::Unknown,
        _ => to.common(node),
    }
}

/// `Map` of `Map<String, User>`.
fn without_arguments(type_name: &str) -> &str {
    type_name.split('<').next().unwrap_or_default()
}

fn has_modifier(node: Node<'_, '_>, keyword: &str) -> bool {
    node.child("modifiers").is_some_and(|modifiers| modifiers.text().split_whitespace().any(|word| word == keyword))
}

fn annotations<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Vec<Annotation<'s>> {
    let mut found = Vec::new();
    let mut waiting: Vec<_> = node.child("modifiers").into_iter().flat_map(Node::children).collect();
    waiting.reverse();
    while let Some(node) = waiting.pop() {
        if node.kind().ends_with("annotation") {
            let name = node.text_of("name").rsplit('.').next().unwrap_or_default();
            found.push(Annotation { name, arguments: to.arguments(node.field("arguments")), span: node.span() });
        }
        // Annotations that stand inside another, as in `@Caching`, count as the declaration's own.
        let inner: Vec<_> = node.children().collect();
        waiting.extend(inner.into_iter().rev());
    }
    found
}

fn parameter<'s>(node: Node<'_, 's>) -> Variable<'s> {
    let (name, type_name) = match node.kind() {
        "identifier" => (node.text(), ""),
        "spread_parameter" => (node.child("variable_declarator").map_or("", |it| it.text_of("name")), ""),
        _ => (node.text_of("name"), node.text_of("type")),
    };
    Variable { name, type_name, is_rest: node.kind() == "spread_parameter", span: node.span(), ..Variable::default() }
}

fn head<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Function<'s> {
    let parameters = match node.field("parameters") {
        Some(only) if only.kind() == "identifier" => vec![parameter(only)],
        list => {
            let list = list.into_iter().flat_map(Node::children);
            list.map(|node| Variable { annotations: annotations(to, node), ..parameter(node) }).collect()
        }
    };
    Function {
        name: if node.kind() == "constructor_declaration" { CONSTRUCTOR } else { node.text_of("name") },
        parameters,
        returns: node.text_of("type"),
        annotations: annotations(to, node),
        is_static: has_modifier(node, "static") || node.kind() == "static_initializer",
        span: node.span(),
        ..Function::default()
    }
}

fn variables<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let is_in_interface = node.kind() == "constant_declaration";
    let variable = |declarator: Node<'_, 's>| {
        let variable = Variable {
            name: declarator.text_of("name"),
            type_name: node.text_of("type"),
            value: declarator.field("value").map(|value| to.expr(value)),
            annotations: annotations(to, node),
            is_static: is_in_interface || has_modifier(node, "static"),
            is_constant: is_in_interface || has_modifier(node, "final"),
            span: node.span(),
            ..Variable::default()
        };
        to.variable(variable)
    };
    Expr::block(node.fields("declarator").map(variable))
}

fn class<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let kind = match node.kind() {
        "enum_declaration" => ClassKind::Enum,
        "annotation_type_declaration" => ClassKind::Annotation,
        "interface_declaration" => ClassKind::Abstract,
        _ if has_modifier(node, "abstract") => ClassKind::Abstract,
        _ => ClassKind::Concrete,
    };
    let interfaces =
        ["super_interfaces", "extends_interfaces"].into_iter().filter_map(|kind| node.child(kind)?.first());
    let parents = node.field("superclass").into_iter().chain(interfaces).flat_map(Node::children);
    let class = Class {
        name: node.text_of("name"),
        parents: parents.map(|parent| without_arguments(parent.text())).collect(),
        kind,
        annotations: annotations(to, node),
        span: node.field("name").unwrap_or(node).span(),
        ..Class::default()
    };
    let is_utility = Annotation::find(&class.annotations, "UtilityClass").is_some();
    let (functions, variables) = (to.module.functions.len(), to.module.variables.len());
    let members = to.class(class, |to| {
        for component in node.field("parameters").into_iter().flat_map(Node::children) {
            to.global(Variable { is_constant: true, ..parameter(component) });
        }
        to.field(node, "body")
    });
    // Lombok makes every member of such a class static.
    if is_utility {
        let name = node.text_of("name");
        to.module.functions[functions..].iter_mut().for_each(|method| method.is_static |= method.owner == name);
        to.module.variables[variables..].iter_mut().for_each(|field| field.is_static |= field.owner == name);
    }
    members
}

/// An anonymous class is nearly always a callback, so it stands for its methods, as closures.
fn anonymous_class<'s>(to: &mut Lowerer<'s>, body: Node<'_, 's>, arguments: Box<[Argument<'s>]>) -> Expr<'s> {
    let member = |member: Node<'_, 's>| match member.kind() {
        "method_declaration" => {
            let head = Function { is_closure: true, name: "", ..head(to, member) };
            to.function(head, |to| member.field("body").map(|body| to.expr(body)))
        }
        _ => to.expr(member),
    };
    Expr::block(arguments.into_iter().map(|argument| argument.value).chain(body.children().map(member)))
}

fn switch<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let (mut cases, mut labels) = (Vec::new(), Vec::new());
    for case in node.field("body").into_iter().flat_map(Node::children) {
        let (own, body): (Vec<_>, Vec<_>) = case.children().partition(|part| part.kind() == "switch_label");
        // A bare name there is a constant of the subject's enum, which equals its name.
        labels.extend(own.into_iter().flat_map(Node::children).map(|label| to.expr(label)));
        if !body.is_empty() {
            cases.push((std::mem::take(&mut labels), Expr::block(body.into_iter().map(|part| to.expr(part)))));
        }
    }
    let subject = to.field(node, "condition");
    to.switch(subject, cases)
}

fn import<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let path = node.first().map_or("", Node::text);
    // By convention a package's names start in lower case, and a class's in upper case.
    let class_at = path.match_indices('.').map(|(at, _)| at).find(|&at| path[at + 1..].starts_with(char::is_uppercase));
    let (package, members) =
        class_at.map_or((path, Vec::new()), |at| (&path[..at], path[at + 1..].split('.').collect()));
    let alias = if node.child("asterisk").is_some() { EVERYTHING } else { members.last().copied().unwrap_or_default() };
    to.import(alias, package, members);
    Expr::Unknown
}
