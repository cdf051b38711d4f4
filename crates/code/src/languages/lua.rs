//! Lua, in which scripts for the server are written.

use std::sync::LazyLock;

use super::language::{Habits, Language, no_package, unchanged};
use super::lower::{Lowerer, unescaped};
use super::tree::{Grammar, Node};
use crate::ir::*;

pub static LUA: Language = Language {
    name: "lua",
    extensions: &["lua"],
    grammar: LazyLock::new(|| Grammar::new(tree_sitter_lua::LANGUAGE)),
    translate,
    prepare: unchanged,
    package: no_package,
    find_module: |_, _, _| Vec::new(),
    habits: Habits { first_index: 1, ..Habits::PLAIN },
};

fn translate<'s>(to: &mut Lowerer<'s>, node: Node<'_, 's>) -> Expr<'s> {
    match node.kind() {
        "string" => Expr::Text(unescaped(node.text_of("content"))),
        "dot_index_expression" => to.field(node, "table").member(node.text_of("field")),
        "method_index_expression" => to.field(node, "table").member(node.text_of("method")),
        "bracket_index_expression" => Expr::Index(Box::new([to.field(node, "table"), to.field(node, "field")])),
        "function_call" => {
            let (callee, arguments) = (to.field(node, "name"), to.arguments(node.field("arguments")));
            to.call(node, callee, arguments)
        }
        "table_constructor" => Expr::List(node.children().map(|field| to.field(field, "value")).collect()),
        "expression_list" => to.expr(node.first()),
        "assignment_statement" => {
            let [targets, values] = [0, 1].map(|index| node.children().nth(index).into_iter().flat_map(Node::children));
            Expr::block(targets.zip(values).map(|(target, value)| Expr::declare(to.expr(target), to.expr(value))))
        }
        "elseif_statement" => Expr::branch(to.field(node, "condition"), to.field(node, "consequence"), Expr::Unknown),
        "if_statement" => {
            let (condition, then) = (to.field(node, "condition"), to.field(node, "consequence"));
            let others = node.fields("alternative").map(|it| Expr::branch(Expr::Unknown, to.expr(it), Expr::Unknown));
            Expr::branch(condition, then, Expr::block(others))
        }
        "for_statement" => {
            let (clause, body) = (node.field("clause"), to.field(node, "body"));
            match clause.filter(|clause| clause.kind() == "for_generic_clause") {
                Some(clause) => {
                    let targets = clause.first().map_or(Expr::Unknown, |names| Expr::List(to.all(names)));
                    let collection = to.expr(clause.children().nth(1));
                    to.each(targets, Over::Entries, collection, body)
                }
                None => {
                    to.each(Expr::Name(clause.map_or("", |it| it.text_of("name"))), Over::Keys, Expr::Unknown, body)
                }
            }
        }
        "function_declaration" | "function_definition" => {
            let names = node.field("parameters").into_iter().flat_map(Node::children);
            let parameters = names.map(|name| Variable { name: name.text(), ..Variable::default() }).collect();
            let head = Function { parameters, is_closure: true, span: node.span(), ..Function::default() };
            let closure = to.function(head, |to| Some(to.field(node, "body")));
            Expr::declare(Expr::Name(node.text_of("name")), closure)
        }
        _ => to.common(node),
    }
}
