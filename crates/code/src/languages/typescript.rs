//! TypeScript and JavaScript.

use std::sync::LazyLock;

use super::language::{Habits, Language, no_package, unchanged};
use super::lower::{Lowerer, unquoted};
use super::tree::{Grammar, Node};
use crate::ir::*;
use crate::layout::{self, FileId, Layout};

pub static TYPESCRIPT: Language =
    dialect(&["ts", "mts", "cts"], || Grammar::new(tree_sitter_typescript::LANGUAGE_TYPESCRIPT));

/// The files that may hold JSX, which rules out casts written as `<T>value`.
pub static WITH_MARKUP: Language =
    dialect(&["tsx", "js", "jsx", "mjs", "cjs"], || Grammar::new(tree_sitter_typescript::LANGUAGE_TSX));

const fn dialect(extensions: &'static [&'static str], grammar: fn() -> Grammar) -> Language {
    Language {
        name: "typescript",
        extensions,
        grammar: LazyLock::new(grammar),
        translate,
        prepare: unchanged,
        package: no_package,
        find_module,
        habits: Habits { has_camel_case: true, ..Habits::PLAIN },
    }
}

fn find_module(layout: &Layout<'_>, from: &str, module: &str) -> Vec<FileId> {
    let module = [".js", ".ts", ".mjs", ".cjs"].iter().find_map(|end| module.strip_suffix(end)).unwrap_or(module);
    let find = |path: &str, is_whole| {
        let index = layout::joined(path, "index");
        layout.find(from, path, is_whole).or_else(|| layout.find(from, &index, is_whole))
    };
    if module.starts_with('.') {
        return find(&layout::joined(layout::folder(from), module), true).into_iter().collect();
    }
    let in_own_package = layout.modules.iter().find_map(|(name, folder)| {
        let rest = module.strip_prefix(name.as_str()).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        ["src", ""].iter().find_map(|root| find(&layout::joined(folder, &format!("{root}{rest}")), true))
    });
    // An alias such as `@/cache/keys` or `@server/cache` stands for some folder of the project.
    let through_alias = || {
        let (alias, rest) = module.split_once('/')?;
        let is_library = alias.contains("redis") || ["@nestjs", "@keyv", "@upstash", "@types"].contains(&alias);
        let is_alias = alias.starts_with(['@', '~', '#', '$']) && (alias.len() == 1 || rest.contains('/'));
        let path = module.trim_start_matches(['@', '~', '#', '$', '/']);
        find(path, false).or_else(|| find(rest, false).filter(|_| is_alias)).filter(|_| !is_library)
    };
    in_own_package.or_else(through_alias).into_iter().collect()
}

fn translate<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    match node.kind() {
        "identifier" | "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
            Expr::Name(node.text())
        }
        "member_expression" => to.field(node, "object").member(node.text_of("property")),
        "subscript_expression" => Expr::Index(Box::new([to.field(node, "object"), to.field(node, "index")])),
        "call_expression" if node.text_of("function") == "require" => {
            // The call's own text serves as the name under which the module is imported.
            let module = node.field("arguments").and_then(Node::first).map_or("", |name| unquoted(name.text()));
            to.import(node.text(), module, Vec::new());
            Expr::Name(node.text())
        }
        "call_expression" | "new_expression" => {
            let callee = match to.expr(node.field("function").or(node.field("constructor"))) {
                Expr::Super => Expr::Super.member(CONSTRUCTOR),
                Expr::This => Expr::Name(to.class),
                callee => callee,
            };
            let arguments = to.arguments(node.field("arguments"));
            to.call(node, callee, arguments)
        }
        "string" | "template_string" => to.string(node, Node::first),
        "array" | "array_pattern" => Expr::List(to.all(node)),
        "spread_element" => Expr::Spread(Box::new(to.expr(node.first()))),
        "object" | "object_pattern" => object(to, node),
        "assignment_pattern" | "object_assignment_pattern" => to.field(node, "left"),
        "non_null_expression" | "satisfies_expression" => to.expr(node.first()),
        "as_expression" => Expr::Cast(Box::new(to.expr(node.first())), node.children().nth(1).map_or("", Node::text)),
        "arrow_function" | "function_expression" | "generator_function" => closure(to, node, ""),
        "function_declaration" | "generator_function_declaration" | "method_definition" => {
            function(to, node, node.text_of("name"))
        }
        "abstract_method_signature" => function(to, node, node.text_of("name")),
        "variable_declarator" | "public_field_definition" | "property_signature" => variable(to, node),
        "assignment_expression" if to.is_outside_functions() => exported_by_assignment(to, node),
        "for_in_statement" => {
            let is_of = node.between(node.field("left"), node.field("right")) == "of";
            let [target, collection, body] = ["left", "right", "body"].map(|name| to.field(node, name));
            to.each(target, if is_of { Over::Items } else { Over::Keys }, collection, body)
        }
        "for_statement" => to.counted_loop(node, "initializer", node.field("body")),
        "switch_statement" => {
            let mut case = |case: Node<'_, 's>| {
                let labels = case.fields("value").map(|label| to.expr(label)).collect();
                (labels, Expr::block(case.fields("body").map(|statement| to.expr(statement))))
            };
            let cases = node.field("body").into_iter().flat_map(Node::children).map(&mut case).collect();
            let subject = to.field(node, "value");
            to.switch(subject, cases)
        }
        "class_declaration" | "abstract_class_declaration" | "class" | "interface_declaration" => class(to, node),
        "enum_declaration" | "internal_module" => class(to, node),
        "enum_assignment" => {
            let value = Some(to.field(node, "value"));
            to.global(Variable { value, is_static: true, ..constant(node.text_of("name"), node) })
        }
        "import_statement" => import(to, node),
        "export_statement" => export(to, node),
        "type_annotation" | "type_arguments" | "type_alias_declaration" | "method_signature" => Expr::Unknown,
        _ => to.common(node),
    }
}

fn type_of<'s>(node: Node<'_, 's>, field: &str) -> &'s str {
    node.field(field).and_then(Node::first).map_or("", Node::text)
}

fn constant<'s>(name: &'s str, node: Node<'_, 's>) -> Variable<'s> {
    Variable { name, is_constant: true, span: node.span(), ..Variable::default() }
}

fn is_function(node: &Node<'_, '_>) -> bool {
    ["arrow_function", "function_expression"].contains(&node.kind())
}

fn object<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let entry = |entry: Node<'_, 's>| match (entry.kind(), entry.field("key").or(entry.field("name"))) {
        ("method_definition", Some(name)) => (Expr::text(name.text()), closure(to, entry, name.text())),
        ("pair" | "pair_pattern", Some(key)) => {
            let value = match entry.field("value").filter(is_function) {
                Some(function) => closure(to, function, key.text()),
                None => to.field(entry, "value"),
            };
            match key.kind() {
                "property_identifier" => (Expr::text(key.text()), value),
                "computed_property_name" => (to.expr(key.first()), value),
                _ => (to.expr(key), value),
            }
        }
        _ => {
            let value = to.expr(entry);
            (Expr::text(value.last_name()), value)
        }
    };
    let entries = node.children().map(entry).collect();
    to.record(node, "", entries)
}

/// The head of a function, and the statements that take its parameters apart or make fields of them.
fn head<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>, name: &'s str) -> (Function<'s>, Vec<Expr<'s>>) {
    let (mut parameters, mut prologue) = (Vec::new(), Vec::new());
    for parameter in
        node.field("parameter").into_iter().chain(node.field("parameters").into_iter().flat_map(Node::children))
    {
        let pattern = parameter.field("pattern").unwrap_or(parameter);
        let (name, type_name) = (pattern.text().trim_start_matches('.'), type_of(parameter, "type"));
        if ["object_pattern", "array_pattern"].contains(&pattern.kind()) {
            prologue.push(Expr::declare(to.expr(pattern), Expr::Name(name)));
        }
        if ["private", "protected", "public", "readonly"].iter().any(|word| parameter.says(word, "pattern")) {
            to.global(Variable { type_name, ..constant(name, parameter) });
            prologue.push(Expr::Assign(Box::new([Expr::This.member(name), Expr::Name(name)])));
        }
        let value = parameter.field("value").map(|value| to.expr(value));
        parameters.push(Variable {
            type_name,
            value,
            is_rest: pattern.kind() == "rest_pattern",
            ..constant(name, parameter)
        });
    }
    let head = Function {
        name: if name == "constructor" { CONSTRUCTOR } else { name },
        parameters,
        returns: type_of(node, "return_type"),
        is_static: node.says("static", "name"),
        is_getter: node.says("get", "name"),
        span: node.span(),
        ..Function::default()
    };
    (head, prologue)
}

fn body<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>, mut statements: Vec<Expr<'s>>) -> Option<Expr<'s>> {
    for statement in &statements {
        if let Expr::Assign(sides) = statement {
            to.assign(Expr::Name(sides[0].last_name()), Expr::Unknown);
        }
    }
    let is_block = node.field("body")?.kind() == "statement_block";
    let body = to.field(node, "body");
    statements.push(if is_block { body } else { Expr::Return(Box::new(body)) });
    Some(Expr::block(statements))
}

fn closure<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>, name: &'s str) -> Expr<'s> {
    let (head, prologue) = head(to, node, name);
    to.function(Function { is_closure: true, ..head }, |to| body(to, node, prologue))
}

fn function<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>, name: &'s str) -> Expr<'s> {
    let (head, prologue) = head(to, node, name);
    to.named_function(head, |to| body(to, node, prologue))
}

fn variable<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let (name, value) = (node.text_of("name"), node.field("value"));
    if let Some(value) = value.filter(is_function) {
        return function(to, value, name);
    }
    let pattern = node.field("name").filter(|name| name.kind().ends_with("pattern")).map(|pattern| to.expr(pattern));
    let variable = Variable {
        type_name: type_of(node, "type"),
        value: value.map(|value| to.expr(value)),
        is_static: node.says("static", "name"),
        ..constant(name, node)
    };
    // What is taken apart is kept under the pattern's text, and each part is read from there.
    let mut statements = vec![to.variable(variable)];
    match pattern {
        Some(Expr::Record(record)) if to.is_outside_functions() => {
            for (key, target) in record.entries {
                let value = Some(Expr::Index(Box::new([Expr::Name(name), key])));
                statements.push(to.global(Variable { value, ..constant(target.last_name(), node) }));
            }
        }
        Some(pattern) => statements.push(Expr::declare(pattern, Expr::Name(name))),
        None => {}
    }
    Expr::block(statements)
}

/// `module.exports = value` and `exports.name = value`.
fn exported_by_assignment<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let target = node.text_of("left");
    let name = match target.strip_prefix("module.").unwrap_or(target).strip_prefix("exports") {
        Some("") => DEFAULT_EXPORT,
        Some(member) if member.starts_with('.') => &member[1..],
        _ if node.field("left").is_some_and(|left| left.kind() == "identifier") => target,
        _ => return added_method(to, node).unwrap_or_else(|| to.assignment(node)),
    };
    if let Some(value) = node.field("right").filter(is_function) {
        return function(to, value, name);
    }
    let value = Some(to.field(node, "right"));
    to.global(Variable { value, ..constant(name, node) })
}

/// `Store.prototype.name = function`, or the same on an instance that the file has made, as a method of that class.
fn added_method<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Option<Expr<'s>> {
    let value = node.field("right").filter(|value| value.kind() == "function_expression")?;
    let (owner, name) = node.text_of("left").rsplit_once('.')?;
    let made_by = |variable: &Variable<'s>| variable.value.as_ref().map(Expr::last_name);
    let class = owner.strip_suffix(".prototype").or_else(|| to.module.variables_of("", owner).find_map(made_by))?;
    to.module.class(class)?;
    Some(to.within(class, |to| function(to, value, name)))
}

fn class<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let clauses =
        node.child("class_heritage").into_iter().flat_map(Node::children).chain(node.child("extends_type_clause"));
    let parents = clauses.flat_map(Node::children).filter(|parent| parent.kind() != "type_arguments");
    let is_abstract = ["abstract_class_declaration", "interface_declaration"].contains(&node.kind());
    let name = node.field("name").map_or(DEFAULT_EXPORT, Node::text);
    let class = Class {
        name,
        parents: parents.filter_map(|parent| parent.text().split('<').next()).collect(),
        kind: if is_abstract { ClassKind::Abstract } else { ClassKind::Concrete },
        span: node.field("name").unwrap_or(node).span(),
        ..Class::default()
    };
    let decorators: Vec<_> = node.fields("decorator").map(|decorator| to.expr(decorator)).collect();
    let members = to.class(class, |to| to.field(node, "body"));
    Expr::block(decorators.into_iter().chain([members, Expr::Name(name)]))
}

fn import<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let module = unquoted(node.text_of("source"));
    for part in node.child("import_clause").into_iter().flat_map(Node::children) {
        match part.kind() {
            "identifier" => to.import(part.text(), module, vec![DEFAULT_EXPORT]),
            "namespace_import" => to.import(part.first().map_or("", Node::text), module, Vec::new()),
            _ => import_each(to, part, module),
        }
    }
    Expr::Unknown
}

fn import_each<'s>(to: &mut Lowerer<'s>, list: Node<'_, 's>, module: &'s str) {
    for item in list.children() {
        let name = item.text_of("name");
        to.import(item.field("alias").map_or(name, Node::text), module, vec![name]);
    }
}

/// Every declaration can be imported, so only exports that give a new name matter.
fn export<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    let (module, list) = (unquoted(node.text_of("source")), node.child("export_clause"));
    let alias = |to: &mut Lowerer<'s>, name, value| to.global(Variable { value: Some(value), ..constant(name, node) });
    match (module, list, node.field("declaration"), node.field("value")) {
        ("", Some(list), ..) => {
            for item in list.children().filter(|item| item.field("alias").is_some()) {
                alias(to, item.text_of("alias"), Expr::Name(item.text_of("name")));
            }
        }
        ("", _, Some(declaration), _) => {
            if node.says("default", "declaration") {
                alias(to, DEFAULT_EXPORT, Expr::Name(declaration.text_of("name")));
            }
            return to.block(node);
        }
        ("", _, _, Some(value)) if is_function(&value) => return function(to, value, DEFAULT_EXPORT),
        ("", _, _, value) => {
            let value = to.expr(value);
            return alias(to, DEFAULT_EXPORT, value);
        }
        (_, Some(list), ..) => import_each(to, list, module),
        _ => {
            let name = node.child("namespace_export").and_then(Node::first);
            to.import(name.map_or(EVERYTHING, Node::text), module, Vec::new());
        }
    }
    Expr::Unknown
}
