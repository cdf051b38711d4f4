//! Which of a call's arguments are keys.

use tree_sitter::Node;

use super::calls::Use;
use super::commands::{Effect, plain};
use super::syntax::{Expr, Syntax, children, field, unwrapped};

const JAVA_COLLECTIONS: [&str; 3] = ["List", "Set", "Collections"];

impl<'t> Syntax<'t> {
    /// A command whose key does not come first becomes one use for each key.
    pub fn by_key(self, usage: Use<'t>) -> Vec<Use<'t>> {
        let arguments = &usage.arguments[..];
        let keys = match (&*plain(&usage.name), arguments) {
            ("mset" | "msetnx", &[only]) => table_keys(only).unwrap_or_else(|| self.of_pairs(&self.items(only))),
            ("mset" | "msetnx", _) => self.of_pairs(arguments),
            ("xread" | "xreadgroup", _) => {
                let dictionaries = arguments.iter().filter(|&&node| unwrapped(node).kind().starts_with("dictionary"));
                dictionaries.filter_map(|&node| table_keys(node)).flatten().collect()
            }
            ("eval" | "evalsha", &[_, second, ref rest @ ..]) => {
                match self.text(second).trim_matches(['"', '\'']).parse() {
                    Ok(count) => rest.iter().copied().take_while(|&key| !is_spread(key)).take(count).collect(),
                    Err(_) => {
                        let list = self.option(second, &["keys"]).unwrap_or(second);
                        self.items(list).into_iter().filter(|&key| key != list).collect()
                    }
                }
            }
            ("eval" | "evalsha", _) => Vec::new(),
            ("xadd", &[only]) => self.option(only, &["Stream"]).into_iter().collect(),
            _ => return vec![usage],
        };
        keys.into_iter().map(|key| Use { arguments: vec![key], name: usage.name.clone(), ..usage }).collect()
    }

    pub fn keys_of(self, usage: &Use<'t>) -> Vec<Node<'t>> {
        let count = if usage.effect == Effect::UseAll { usize::MAX } else { 1 };
        usage.arguments.iter().take(count).flat_map(|&argument| self.items(argument)).collect()
    }

    /// Of `key, value, key, value` or `[key, value], [key, value]`.
    fn of_pairs(self, items: &[Node<'t>]) -> Vec<Node<'t>> {
        let is_nested = items.first().is_some_and(|&first| matches!(self.expr(first), Expr::List { .. }));
        let known = items.iter().take_while(|&&item| !is_spread(item));
        known.step_by(if is_nested { 1 } else { 2 }).filter_map(|&item| self.items(item).first().copied()).collect()
    }

    /// What a list that is written in place holds, or else the argument itself.
    fn items(self, argument: Node<'t>) -> Vec<Node<'t>> {
        let node = unwrapped(argument.named_child(0).filter(|_| is_spread(argument)).unwrap_or(argument));
        let is_slice = || field(node, &["type"]).is_some_and(|name| name.kind() == "slice_type");
        match (self.expr(node), field(node, &["body"])) {
            (Expr::List { items, is_joined: false }, _) => items,
            (Expr::Call(call), _)
                if call.name == "asList"
                    || call.receiver.is_some_and(|class| {
                        JAVA_COLLECTIONS.contains(&self.text(class))
                            && (call.name == "of" || call.name.starts_with("singleton"))
                    }) =>
            {
                call.arguments()
            }
            (_, Some(body)) if ["list_comprehension", "generator_expression"].contains(&node.kind()) => vec![body],
            (_, Some(body)) if is_slice() => children(body),
            _ => vec![argument],
        }
    }
}

pub fn is_spread(argument: Node<'_>) -> bool {
    ["splat", "spread", "variadic"].iter().any(|kind| argument.kind().contains(kind))
}

fn table_keys(argument: Node<'_>) -> Option<Vec<Node<'_>>> {
    let table = unwrapped(argument);
    ["object", "dictionary", "dictionary_comprehension"].contains(&table.kind()).then(|| {
        let keys = children(table).into_iter().filter_map(|pair| field(pair, &["key"]));
        // A bare property is not the variable of that name.
        keys.filter(|key| key.kind() != "property_identifier").collect()
    })
}
