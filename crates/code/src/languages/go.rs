//! Go.

use std::sync::LazyLock;

use super::language::{Habits, Language, unchanged};
use super::lower::{Lowerer, unescaped, unquoted};
use super::tree::{Grammar, Node};
use crate::ir::*;
use crate::layout::{self, FileId, Layout};

pub static GO: Language = Language {
    name: "go",
    extensions: &["go"],
    grammar: LazyLock::new(|| Grammar::new(tree_sitter_go::LANGUAGE)),
    translate,
    prepare: unchanged,
    package: |path, _| if path.contains('/') { layout::folder(path) } else { "." },
    find_module,
    habits: Habits {
        has_structural_types: true,
        passes_context: true,
        ttl_follows_value: true,
        has_camel_case: true,
        ..Habits::PLAIN
    },
};

fn find_module(layout: &Layout<'_>, _: &str, path: &str) -> Vec<FileId> {
    let within = |(name, folder): &(String, &str)| {
        let rest = path.strip_prefix(name.as_str()).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        let folder = layout::joined(folder, rest);
        Some(layout.package(if folder.is_empty() { "." } else { &folder })).filter(|files| !files.is_empty())
    };
    // With no go.mod among the files, the last two folders must agree.
    let by_ending = || {
        let ending = &path[path.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1)..];
        let agrees = |folder: &&str| ending.contains('/') && folder.ends_with(ending);
        layout.packages().filter(agrees).min().filter(|_| layout.modules.is_empty()).map(|name| layout.package(name))
    };
    layout.modules.iter().find_map(within).or_else(by_ending).unwrap_or_default().to_vec()
}

fn translate<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    match node.kind() {
        "selector_expression" => to.field(node, "operand").member(node.text_of("field")),
        "qualified_type" => Expr::path(node.text()),
        "call_expression" => call(to, node),
        "type_conversion_expression" => match node.field("type").filter(|callee| callee.kind() == "generic_type") {
            // `load[User](key)` reads the same as a conversion.
            Some(callee) => {
                let arguments =
                    node.field("operand").map(|it| Argument { name: "", value: to.expr(it), span: it.span() });
                to.call(node, Expr::path(callee.text_of("type")), arguments.into_iter().collect())
            }
            None => to.field(node, "operand"),
        },
        "type_assertion_expression" => Expr::Cast(Box::new(to.field(node, "operand")), node.text_of("type")),
        "slice_expression" => to.field(node, "operand"),
        "index_expression" => Expr::Index(Box::new([to.field(node, "operand"), to.field(node, "index")])),
        "variadic_argument" => Expr::Spread(Box::new(to.expr(node.first()))),
        "interpreted_string_literal" | "rune_literal" => Expr::Text(unescaped(unquoted(node.text()))),
        "raw_string_literal" => Expr::text(unquoted(node.text())),
        "composite_literal" => node.field("body").map_or(Expr::Unknown, |body| literal(to, body, node.text_of("type"))),
        "literal_value" => literal(to, node, ""),
        "literal_element" => to.expr(node.first()),
        "expression_list" => values(to, node),
        "short_var_declaration" => Expr::declare(to.field(node, "left"), to.field(node, "right")),
        "assignment_statement" => to.assignment(node),
        "var_spec" | "const_spec" => variables(to, node),
        "for_statement" => for_loop(to, node),
        "expression_switch_statement" => {
            let cases = node.children().filter(|case| case.kind().ends_with("_case")).map(|case| {
                let labels = case.field("value").into_iter().flat_map(Node::children).map(|it| to.expr(it)).collect();
                (labels, Expr::block(case.children().filter(|it| it.role().is_empty()).map(|it| to.expr(it))))
            });
            let cases = cases.collect();
            let subject = node.field("value").map_or(Expr::Bool(true), |subject| to.expr(subject));
            Expr::block([to.field(node, "initializer"), to.switch(subject, cases)])
        }
        "type_case" | "communication_case" | "default_case" => {
            Expr::branch(Expr::Unknown, to.block(node), Expr::Unknown)
        }
        "func_literal" => to.function(Function { is_closure: true, ..head(node) }, |to| body(to, node)),
        "function_declaration" | "method_declaration" | "method_elem" => to.function(head(node), |to| body(to, node)),
        "return_statement" if node.first().is_none() => Expr::Return(Box::new(match &to.results[..] {
            [] => Expr::Null,
            [only] => Expr::Name(only),
            [first, second] if is_status(second) => Expr::Name(first),
            all => Expr::List(all.iter().copied().map(Expr::Name).collect()),
        })),
        "type_spec" | "type_alias" => type_declaration(to, node),
        "import_spec" => {
            let path = unquoted(node.text_of("path"));
            let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
            let last = path.rsplit('/').find(|part| !is_version(part)).unwrap_or(path);
            let usual = last.split('.').next().unwrap_or(last).trim_start_matches("go-").trim_end_matches("-go");
            let alias = node.field("name").map_or(usual, Node::text);
            to.import(if alias == "." { EVERYTHING } else { alias }, path, Vec::new());
            Expr::Unknown
        }
        _ => to.common(node),
    }
}

fn call<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let first = node.field("arguments").and_then(Node::first).map_or("", Node::text);
    match to.field(node, "function") {
        Expr::Name("make" | "new") if first.starts_with('[') => Expr::List([].into()),
        Expr::Name("make" | "new") => to.record(node, if first.starts_with("map[") { "" } else { first }, Vec::new()),
        callee => {
            // The index of `load[User](…)` is a type.
            let callee =
                if let Expr::Index(parts) = callee { parts.into_iter().next().unwrap_or_default() } else { callee };
            let arguments = to.arguments(node.field("arguments"));
            to.call(node, callee, arguments)
        }
    }
}

/// Whether a second value with this text only says whether the first is good.
fn is_status(text: &str) -> bool {
    ["nil", "_", "ok", "true", "false"].contains(&text) || text.to_lowercase().contains("err")
}

/// The body of a function, after the declarations of its named results.
fn body<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Option<Expr<'s>> {
    let body = node.field("body")?;
    let groups = node.field("result").filter(|it| it.kind() == "parameter_list").into_iter().flat_map(Node::children);
    let results: Vec<_> =
        groups.flat_map(|group| group.fields("name").map(move |name| (name.text(), group.text_of("type")))).collect();
    let outer = std::mem::replace(&mut to.results, results.iter().map(|(name, _)| *name).collect());
    let body = to.expr(body);
    to.results = outer;
    let declare = |(name, type_name): (_, &'s str)| {
        let zero = if type_name.starts_with("[]") { Expr::List([].into()) } else { Expr::Unknown };
        Expr::Declare(Box::new([Expr::Name(name), zero]), type_name)
    };
    Some(if results.is_empty() { body } else { Expr::block(results.into_iter().map(declare).chain([body])) })
}

/// Several values or targets. A second that only says whether the first is good is left out.
fn values<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let mut values = to.all(node).into_vec();
    match node.children().nth(1) {
        Some(second) if values.len() > 2 || !is_status(second.text()) => Expr::List(values.into()),
        _ if matches!(values.get(1), Some(Expr::Call(_))) => Expr::block(values.into_iter().rev()),
        _ => values.drain(..).next().unwrap_or_default(),
    }
}

fn literal<'s>(to: &mut Lowerer<'s>, body: Node<'_, 's>, type_name: &'s str) -> Expr<'s> {
    let is_map = type_name.starts_with("map[");
    if type_name.starts_with('[') {
        return Expr::List(to.all(body));
    }
    let entry = |element: Node<'_, 's>| match (element.kind(), element.first()) {
        ("keyed_element", Some(key)) => {
            let is_field = !is_map && !key.text().starts_with(['"', '`']);
            (if is_field { Expr::text(key.text()) } else { to.expr(key) }, to.expr(element.children().nth(1)))
        }
        _ => (Expr::Unknown, to.expr(element)),
    };
    let entries = body.children().map(entry).collect();
    to.record(body, if is_map { "" } else { type_name }, entries)
}

fn variables<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let mut values = node.field("value").into_iter().flat_map(Node::children);
    let type_name = node.text_of("type");
    let variable = |name: Node<'_, 's>| {
        let empty = || match type_name {
            "strings.Builder" | "bytes.Buffer" => Some(Expr::text("")),
            _ => type_name.starts_with("[]").then(|| Expr::List([].into())),
        };
        let value = values.next().map(|value| to.expr(value)).or_else(empty);
        let span = node.span();
        to.variable(Variable { name: name.text(), type_name, value, is_constant: true, span, ..Variable::default() })
    };
    Expr::block(node.fields("name").map(variable))
}

fn for_loop<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let Some(range) = node.child("range_clause") else {
        return to.counted_loop(node.child("for_clause").unwrap_or(node), "initializer", node.field("body"));
    };
    let mut targets = range.field("left").map(|list| to.all(list)).unwrap_or_default().into_vec();
    let (collection, body) = (to.field(range, "right"), to.field(node, "body"));
    match targets.len() {
        2 => to.each(Expr::List(targets.into()), Over::Entries, collection, body),
        _ => to.each(targets.pop().unwrap_or_default(), Over::Keys, collection, body),
    }
}

/// `Cache` of `*Cache[T]`.
fn bare(type_name: &str) -> &str {
    type_name.trim_start_matches('*').split('[').next().unwrap_or_default()
}

fn head<'s>(node: Node<'_, 's>) -> Function<'s> {
    let mut parameters = Vec::new();
    for group in node.field("parameters").into_iter().flat_map(Node::children) {
        let (type_name, is_rest) = (group.text_of("type"), group.kind().starts_with("variadic"));
        let names = group.fields("name").map(Node::text).chain(group.field("name").is_none().then_some("_"));
        parameters.extend(names.map(|name| Variable {
            name,
            type_name,
            is_rest,
            span: group.span(),
            ..Variable::default()
        }));
    }
    let receiver = node.field("receiver").and_then(Node::first);
    let result = node.field("result");
    Function {
        name: node.text_of("name"),
        owner: receiver.map_or("", |receiver| bare(receiver.text_of("type"))),
        receiver: receiver.map_or("", |receiver| receiver.text_of("name")),
        parameters,
        returns: match result.filter(|result| result.kind() == "parameter_list") {
            Some(list) => list.first().map_or("", |first| first.text_of("type")),
            None => result.map_or("", Node::text),
        },
        span: node.span(),
        ..Function::default()
    }
}

fn type_declaration<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let Some(definition) = node.field("type") else { return Expr::Unknown };
    let fields = || definition.child("field_declaration_list").into_iter().flat_map(Node::children);
    let embedded = || fields().filter(|field| field.field("name").is_none()).map(|field| bare(field.text_of("type")));
    let (kind, parents) = match definition.kind() {
        "struct_type" => (ClassKind::Concrete, embedded().collect()),
        "interface_type" => {
            let embedded = definition.children().filter(|element| element.kind() == "type_elem");
            (ClassKind::Abstract, embedded.map(|element| bare(element.text())).collect())
        }
        _ => (ClassKind::Concrete, vec![bare(definition.text())]),
    };
    to.class(Class { name: node.text_of("name"), parents, kind, span: node.span(), ..Class::default() }, |to| {
        definition.children().filter(|it| it.kind() == "method_elem").for_each(|method| _ = to.expr(method));
        for field in fields() {
            let type_name = field.text_of("type");
            let own_name = bare(type_name).rsplit('.').next().filter(|_| field.field("name").is_none());
            for name in field.fields("name").map(Node::text).chain(own_name) {
                let annotations = tags(field);
                to.global(Variable { name, type_name, annotations, span: field.span(), ..Variable::default() });
            }
        }
        Expr::Unknown
    })
}

/// The tags of a field, such as `yaml:"prefix"`, as annotations.
fn tags<'s>(field: Node<'_, 's>) -> Vec<Annotation<'s>> {
    let tag = |tag: &'s str| {
        let (name, value) = tag.split_once(':')?;
        let argument = Argument { name: "", value: Expr::text(value.trim_matches('"')), span: field.span() };
        Some(Annotation { name, arguments: [argument].into(), span: field.span() })
    };
    unquoted(field.text_of("tag")).split_whitespace().filter_map(tag).collect()
}
