//! Python.

use std::sync::LazyLock;

use super::language::{Habits, Language, no_package, unchanged};
use super::lower::Lowerer;
use super::tree::{Grammar, Node};
use crate::ir::*;
use crate::layout::{self, FileId, Layout};

pub static PYTHON: Language = Language {
    name: "python",
    extensions: &["py"],
    grammar: LazyLock::new(|| Grammar::new(tree_sitter_python::LANGUAGE)),
    translate,
    prepare: unchanged,
    package: no_package,
    find_module,
    habits: Habits::PLAIN,
};

fn find_module(layout: &Layout<'_>, from: &str, module: &str) -> Vec<FileId> {
    let name = module.trim_start_matches('.');
    let (dots, mut path) = (module.len() - name.len(), name.replace('.', "/"));
    if dots > 0 {
        path = layout::joined(layout::folder(from), &("../".repeat(dots - 1) + &path));
    }
    let found =
        [format!("{path}/__init__"), path.clone()].into_iter().find_map(|path| layout.find(from, &path, dots > 0));
    // `import redis` does not mean `app/redis.py`, because `app` is a package and not a root.
    let is_at_a_root = |&file: &FileId| {
        let root = layout.path(file).rfind(&path).map_or("", |at| &layout.path(file)[..at]);
        let is_library = ["redis", "valkey"].contains(&name.split('.').next().unwrap_or_default());
        !is_library && (name.contains('.') || layout.find(from, &format!("{root}__init__"), true).is_none())
    };
    found.filter(|file| layout.path(*file).ends_with(".py") && (dots > 0 || is_at_a_root(file))).into_iter().collect()
}

fn translate<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    match node.kind() {
        "attribute" => match node.text_of("attribute") {
            "__init__" => to.field(node, "object").member(CONSTRUCTOR),
            name => to.field(node, "object").member(name),
        },
        "call" if node.text_of("function") == "super" => Expr::Super,
        "call" => {
            let arguments = match node.field("arguments") {
                Some(only) if only.kind() == "generator_expression" => {
                    [Argument { name: "", value: to.expr(only), span: only.span() }].into()
                }
                list => to.arguments(list),
            };
            let callee = match to.field(node, "function") {
                // A task queue calls the function later, with the same arguments.
                Expr::Member(task, "delay") => *task,
                callee => callee,
            };
            to.call(node, callee, arguments)
        }
        "string" => string(to, node),
        "concatenated_string" => Expr::Template(to.all(node)),
        "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern" => Expr::List(to.all(node)),
        "list_splat" | "dictionary_splat" => Expr::Spread(Box::new(to.expr(node.first()))),
        "pair" => Expr::List(to.all(node)),
        "dictionary" => {
            let pairs = node.children().filter(|pair| pair.kind() == "pair");
            let entries = pairs.map(|pair| (to.field(pair, "key"), to.field(pair, "value"))).collect();
            to.record(node, "", entries)
        }
        "list_comprehension" | "set_comprehension" | "generator_expression" => comprehension(to, node),
        "dictionary_comprehension" => {
            let pairs = Argument { name: "", value: comprehension(to, node), span: node.span() };
            to.call(node, Expr::Name("dict"), [pairs].into())
        }
        "subscript" => Expr::Index(Box::new([to.field(node, "value"), to.field(node, "subscript")])),
        "comparison_operator" => to.binary(node, node.first(), node.children().nth(1)),
        "conditional_expression" => {
            let [then, condition, otherwise] = [0, 1, 2].map(|index| to.expr(node.children().nth(index)));
            Expr::branch(condition, then, otherwise)
        }
        "named_expression" => Expr::declare(to.field(node, "name"), to.field(node, "value")),
        "assignment" => assignment(to, node),
        "if_statement" => {
            let (condition, then) = (to.field(node, "condition"), to.field(node, "consequence"));
            let others: Vec<_> = node.fields("alternative").take(100).collect();
            let otherwise = others.into_iter().rev().fold(Expr::Unknown, |rest, clause| match clause.field("body") {
                Some(body) => to.expr(body),
                None => Expr::branch(to.field(clause, "condition"), to.field(clause, "consequence"), rest),
            });
            Expr::branch(condition, then, otherwise)
        }
        "for_statement" => {
            let [target, collection, body] = ["left", "right", "body"].map(|name| to.field(node, name));
            to.each(target, Over::Items, collection, body)
        }
        "case_clause" => Expr::branch(Expr::Unknown, to.field(node, "consequence"), Expr::Unknown),
        "as_pattern" => {
            let value = to.expr(node.first());
            Expr::declare(Expr::Name(node.text_of("alias")), value)
        }
        "yield" => Expr::branch(Expr::Unknown, Expr::Return(Box::new(to.expr(node.first()))), Expr::Unknown),
        "lambda" => {
            let head = Function { parameters: parameters(to, node), is_closure: true, ..Function::default() };
            to.function(Function { span: node.span(), ..head }, |to| {
                Some(Expr::Return(Box::new(to.field(node, "body"))))
            })
        }
        "function_definition" => function(to, node, &[]),
        "decorated_definition" => {
            let decorators: Vec<_> =
                node.children().filter(|it| it.kind() == "decorator").flat_map(Node::first).collect();
            let mut parts: Vec<_> = decorators.iter().map(|&decorator| to.expr(decorator)).collect();
            parts.push(match node.field("definition") {
                Some(definition) if definition.kind() == "function_definition" => function(to, definition, &decorators),
                definition => to.expr(definition),
            });
            Expr::block(parts)
        }
        "class_definition" => {
            let parents = node.field("superclasses").into_iter().flat_map(Node::children);
            let parents: Vec<_> = parents.filter_map(|parent| parent.text().split('[').next()).collect();
            let kind = match parents.iter().any(|parent| parent.ends_with("Enum")) {
                true => ClassKind::Enum,
                false => ClassKind::Concrete,
            };
            let span = node.field("name").unwrap_or(node).span();
            let class = Class { name: node.text_of("name"), parents, kind, span, ..Class::default() };
            to.class(class, |to| to.field(node, "body"))
        }
        "import_statement" | "import_from_statement" => import(to, node),
        _ => to.common(node),
    }
}

fn string<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let mut string = to.string(node, |interpolation| interpolation.field("expression"));
    if node.first().is_some_and(|start| start.text().contains(['f', 'F'])) {
        let parts = if let Expr::Template(parts) = &mut string { parts } else { std::slice::from_mut(&mut string) };
        for part in parts {
            if let Expr::Text(text) = part {
                *text = text.replace("{{", "{").replace("}}", "}").into();
            }
        }
    }
    string
}

fn comprehension<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let clauses: Vec<_> = node.children().skip(1).take(16).collect();
    let body = to.field(node, "body");
    clauses.into_iter().rev().fold(body, |body, clause| match clause.kind() {
        "for_in_clause" => {
            let (target, collection) = (to.field(clause, "left"), to.field(clause, "right"));
            to.each(target, Over::Items, collection, body)
        }
        _ => Expr::block([to.expr(clause), body]),
    })
}

fn assignment<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let (target, type_name) = (to.field(node, "left"), node.text_of("type"));
    let value = node.field("right").map(|value| to.expr(value));
    match target {
        Expr::Name(name) if to.is_outside_functions() => {
            to.global(Variable { name, type_name, value, is_constant: true, span: node.span(), ..Variable::default() })
        }
        Expr::Name(_) | Expr::List(_) => {
            // It may have been declared `global`.
            to.assign(Expr::Name(target.last_name()), Expr::Unknown);
            Expr::Declare(Box::new([target, value.unwrap_or_default()]), type_name)
        }
        _ if type_name.is_empty() => to.assign(target, value.unwrap_or_default()),
        _ => to.assign(target, Expr::Cast(Box::new(value.unwrap_or_default()), type_name)),
    }
}

fn parameters<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Vec<Variable<'s>> {
    let list = node.field("parameters").into_iter().flat_map(Node::children);
    let parameter = |node: Node<'_, 's>| {
        let written = node.field("name").or(node.first().filter(|_| node.kind() == "typed_parameter")).unwrap_or(node);
        Variable {
            name: written.text().trim_start_matches('*'),
            type_name: node.text_of("type"),
            value: node.field("value").map(|value| to.expr(value)),
            is_rest: written.kind().ends_with("splat_pattern"),
            span: node.span(),
            ..Variable::default()
        }
    };
    list.filter(|node| !node.kind().ends_with("separator")).map(parameter).collect()
}

fn function<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>, decorators: &[Node<'_, 's>]) -> Expr<'s> {
    let has = |name: &str| decorators.iter().any(|decorator| decorator.text().ends_with(name));
    let mut parameters = parameters(to, node);
    let is_method = !to.class.is_empty() && to.is_outside_functions() && !has("staticmethod") && !parameters.is_empty();
    let head = Function {
        name: if node.text_of("name") == "__init__" { CONSTRUCTOR } else { node.text_of("name") },
        receiver: if is_method { parameters.remove(0).name } else { "" },
        parameters,
        returns: node.text_of("return_type"),
        is_static: has("staticmethod"),
        is_getter: has("property"),
        span: node.span(),
        ..Function::default()
    };
    let is_abstract = has("abstractmethod") || node.text_of("body").contains("raise NotImplementedError");
    let is_short = node.field("body").is_some_and(|body| body.children().count() <= 2);
    to.named_function(head, |to| (!(is_abstract && is_short)).then(|| to.field(node, "body")))
}

fn import<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let from = node.text_of("module_name");
    if node.child("wildcard_import").is_some() {
        to.import(EVERYTHING, from, Vec::new());
    }
    for item in node.fields("name") {
        let (name, alias) = (item.field("name").unwrap_or(item).text(), item.field("alias").map(Node::text));
        match (from, alias) {
            ("", Some(alias)) => to.import(alias, name, Vec::new()),
            ("", None) => {
                let root = name.split('.').next().unwrap_or(name);
                to.import(root, root, Vec::new());
            }
            _ => to.import(alias.unwrap_or(name), from, vec![name]),
        }
    }
    Expr::Unknown
}
