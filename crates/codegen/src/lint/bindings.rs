//! One walk over a file: its calls, and what each name stands for where it is used.

use foldhash::HashMap;
use tree_sitter::{Node, Tree};

use super::commands::mentions_redis;
use super::syntax::{Expr, Role, Syntax, children, field, role, unwrapped};
use crate::builders::Language;

/// An index into `File::parents`. Each function has one, and 0 is the file's.
pub type Scope = usize;

#[derive(Clone, Copy)]
pub struct Place<'t> {
    pub node: Node<'t>,
    pub scope: Scope,
}

impl<'t> Place<'t> {
    pub fn at(self, node: Node<'t>) -> Self {
        Self { node, scope: self.scope }
    }
}

#[derive(Clone, Copy)]
pub struct Binding<'t> {
    /// Where it takes effect.
    from: usize,
    pub value: Option<Place<'t>>,
    pub type_name: Option<&'t str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Scope(Scope),
    /// Fields, whatever their class.
    Object,
    /// A function's results.
    Function,
    /// The entries of the object, dictionary or enum with this node id.
    Table(usize),
    /// The results of the functions among those entries.
    TableFunction(usize),
}

type Name<'t> = (Owner, &'t str);

/// Names and entries followed from a use to its table. It ends circles.
const TABLE_DEPTH: u32 = 6;

pub struct File<'t> {
    pub syntax: Syntax<'t>,
    pub calls: Vec<Place<'t>>,
    pub mentions_redis: bool,
    parents: Vec<Scope>,
    /// In the order of the source.
    bindings: HashMap<Name<'t>, Vec<Binding<'t>>>,
    /// The name of each value in a table, by its node id.
    entry_names: HashMap<usize, Name<'t>>,
}

impl<'t> File<'t> {
    pub fn read(syntax: Syntax<'t>, tree: &'t Tree) -> Self {
        let mentions_redis = mentions_redis(syntax.source);
        let mut file = Self {
            syntax,
            calls: Vec::new(),
            mentions_redis,
            parents: vec![0],
            bindings: HashMap::default(),
            entry_names: HashMap::default(),
        };
        let mut roles = vec![None; tree.language().node_kind_count()];
        // The functions that the walk is inside: where each ends, its scope and its name.
        let mut open = vec![(usize::MAX, 0, None)];
        let mut cursor = tree.walk();
        loop {
            let node = cursor.node();
            let find = || if node.is_named() { role(node.kind()) } else { Role::None };
            let role =
                roles.get_mut(usize::from(node.kind_id())).map_or(Role::None, |role| *role.get_or_insert_with(find));
            if role != Role::None {
                while open.pop_if(|&mut (end, ..)| end <= node.start_byte()).is_some() {}
                let (_, scope, name) = open[open.len() - 1];
                let place = Place { node, scope };
                match role {
                    Role::Call => file.calls.push(place),
                    Role::Binding => file.bind(place),
                    Role::Table => file.add_entries(place),
                    Role::Return => file.add_result(name, node.named_child(0).map(|value| place.at(value)), None),
                    Role::Function => open.push(file.enter(place)),
                    Role::None => {}
                }
            }
            if !cursor.goto_first_child() {
                while !cursor.goto_next_sibling() {
                    if !cursor.goto_parent() {
                        return file;
                    }
                }
            }
        }
    }

    fn enter(&mut self, Place { node, scope: parent }: Place<'t>) -> (usize, Scope, Option<Name<'t>>) {
        let scope = self.parents.len();
        self.parents.push(parent);
        let is_arrow = node.kind() == "arrow_function";
        let named =
            if is_arrow { node.parent().filter(|parent| parent.kind() == "variable_declarator") } else { Some(node) };
        let name =
            named.and_then(|named| field(named, &["name"])).map(|name| (Owner::Function, self.syntax.text(name)));
        let name = self.entry_names.get(&node.id()).copied().or(name);
        let body = field(node, &["body"])
            .filter(|body| (is_arrow || node.kind() == "lambda") && body.kind() != "statement_block");
        self.add_result(name, body.map(|node| Place { node, scope }), None);
        if let Some(type_name) = field(node, &["return_type", "result", "type"]) {
            self.add_result(name, None, Some(self.syntax.text(type_name)));
        }
        if self.syntax.language == Language::Rust {
            let tail = field(node, &["body"]).and_then(|body| children(body).pop());
            self.add_result(name, tail.map(|node| Place { node, scope }), None);
        }
        let loose = field(node, &["parameter", "parameters"]).filter(|only| only.kind() == "identifier");
        if let Some(only) = loose {
            self.add(Place { node: only, scope }, only.end_byte(), None, None);
        }
        (node.end_byte(), scope, name)
    }

    fn add_entries(&mut self, table: Place<'t>) {
        for entry in children(table.node) {
            let Some(name) = field(entry, &["key", "name"]).and_then(|name| self.syntax.label(name)) else { continue };
            let value = field(entry, &["value"]);
            self.entry_names.extend(value.map(|value| (value.id(), (Owner::TableFunction(table.node.id()), name))));
            let binding = Binding { from: 0, value: value.map(|value| table.at(value)), type_name: None };
            self.bindings.entry((Owner::Table(table.node.id()), name)).or_default().push(binding);
        }
    }

    fn add_result(&mut self, name: Option<Name<'t>>, value: Option<Place<'t>>, type_name: Option<&'t str>) {
        let first = |value: Place<'t>| match value.node.kind() {
            "expression_list" => value.at(value.node.named_child(0).unwrap_or(value.node)),
            _ => value,
        };
        if let Some(name) = name.filter(|_| value.is_some() || type_name.is_some()) {
            let binding = Binding { from: 0, value: value.map(first), type_name };
            self.bindings.entry(name).or_default().push(binding);
        }
    }

    fn bind(&mut self, place: Place<'t>) {
        let (node, kind) = (place.node, place.node.kind());
        let listed = |node: Node<'t>| match node.kind() {
            "expression_list" | "pattern_list" | "tuple_pattern" | "array_pattern" => children(node),
            _ => vec![node],
        };
        let (targets, values) = match kind {
            "parameters" | "formal_parameters" | "lambda_parameters" => (children(node), Vec::new()),
            "typed_parameter" => (node.named_child(0).into_iter().collect(), Vec::new()),
            "enum_declaration" => {
                (field(node, &["name"]).into_iter().collect(), field(node, &["body"]).into_iter().collect())
            }
            "as_pattern" => (field(node, &["alias"]).into_iter().collect(), node.named_child(0).into_iter().collect()),
            _ => {
                // A loop's variable is not its collection, a default is not the argument, and `+=` is not `=`.
                let is_plain = !["for", "range", "param", "augmented"].iter().any(|word| kind.contains(word))
                    && field(node, &["operator"]).is_none_or(|operator| self.syntax.text(operator) == "=");
                let values = field(node, &["right", "value"]).filter(|_| is_plain).map(listed);
                (field(node, &["left", "name", "pattern"]).map(listed).unwrap_or_default(), values.unwrap_or_default())
            }
        };
        let declaration =
            || node.parent().filter(|_| self.syntax.language == Language::Java && kind == "variable_declarator");
        let type_name =
            field(node, &["type"]).or_else(|| field(declaration()?, &["type"])).map(|name| self.syntax.text(name));
        // Go's `key, err := build()` gives its first result to `key`.
        let is_paired = targets.len() == values.len() || self.syntax.language == Language::Go;
        for (index, target) in targets.into_iter().enumerate() {
            let value = values.get(index).filter(|_| is_paired).map(|&value| place.at(value));
            let from = value.map_or(target, |value| value.node).end_byte();
            // A comprehension uses its variable before it names it.
            let whole = (kind == "for_in_clause").then(|| node.parent()).flatten();
            self.add(place.at(target), whole.map_or(from, |whole| whole.start_byte()), value, type_name);
            // TypeScript declares fields in its constructors' parameters.
            if kind.ends_with("_parameter")
                && self
                    .syntax
                    .text(node)
                    .split_whitespace()
                    .any(|word| ["private", "protected", "public", "readonly"].contains(&word))
            {
                let binding = Binding { from, value, type_name };
                self.bindings.entry((Owner::Object, self.syntax.text(target))).or_default().push(binding);
            }
        }
    }

    fn add(&mut self, target: Place<'t>, from: usize, value: Option<Place<'t>>, type_name: Option<&'t str>) {
        let binding = Binding { from, value, type_name };
        let mut add = |owner, name| self.bindings.entry((owner, name)).or_default().push(binding);
        match self.syntax.expr(target.node) {
            Expr::Member { name, .. } | Expr::Index { name, .. } => add(Owner::Object, name),
            Expr::Name(name) => {
                add(Owner::Scope(target.scope), name);
                // In TypeScript, a parameter that is a client often ends up in a field of the same name.
                if target.scope == 0
                    || (self.syntax.language == Language::TypeScript && type_name.is_some_and(mentions_redis))
                {
                    add(Owner::Object, name);
                }
            }
            _ => {}
        }
    }

    /// What a name, a field or a call of one of the file's functions may stand for. For a variable of the function
    /// that uses it, that is its last binding before the use.
    pub fn bindings_of(&self, place: Place<'t>) -> &[Binding<'t>] {
        self.bindings_within(place, TABLE_DEPTH)
    }

    /// The node id of the table that `place` stands for.
    fn table(&self, place: Place<'t>, depth: u32) -> Option<usize> {
        let (node, depth) = (unwrapped(place.node), depth.checked_sub(1)?);
        match self.syntax.expr(node) {
            Expr::Call(call) if call.name == "freeze" => self.table(place.at(*call.arguments().first()?), depth),
            Expr::Other => (role(node.kind()) == Role::Table).then(|| node.id()),
            _ => match self.bindings_within(place, depth) {
                [only] => self.table(only.value?, depth),
                _ => None,
            },
        }
    }

    fn bindings_within(&self, place: Place<'t>, depth: u32) -> &[Binding<'t>] {
        let get = |owner, name| self.bindings.get(&(owner, name)).map(Vec::as_slice);
        let is_own = |object: Node<'t>| {
            let Expr::Name(name) = self.syntax.expr(object) else { return false };
            ["self", "this", "cls"].contains(&name)
                || name.starts_with(char::is_uppercase)
                || self.syntax.language == Language::Go
        };
        let expr = self.syntax.expr(place.node);
        let entry = match expr {
            // An entry that is assigned to anywhere is no constant.
            Expr::Member { object, name } | Expr::Index { object, name } if get(Owner::Object, name).is_none() => {
                self.table(place.at(object), depth).and_then(|table| get(Owner::Table(table), name))
            }
            Expr::Call(ref call) => {
                call.receiver.and_then(|object| self.table(place.at(object), depth)).and_then(|table| {
                    let is_method = get(Owner::Table(table), call.name)?[0].value.is_none();
                    get(if is_method { Owner::Function } else { Owner::TableFunction(table) }, call.name)
                })
            }
            _ => None,
        };
        let found = match expr {
            _ if entry.is_some() => entry,
            Expr::Name(name) => {
                let mut outer =
                    std::iter::successors(Some(place.scope), |&scope| (scope > 0).then(|| self.parents[scope]));
                outer.find_map(|scope| {
                    let all = get(Owner::Scope(scope), name)?;
                    let before = all.partition_point(|binding| binding.from <= place.node.start_byte());
                    match before {
                        _ if scope != place.scope => Some(all),
                        0 => (scope == 0).then_some(all),
                        _ => Some(&all[before - 1..before]),
                    }
                })
            }
            Expr::Member { object, name } if is_own(object) => get(Owner::Object, name).or(get(Owner::Function, name)),
            Expr::Call(call) if call.receiver.is_none_or(is_own) => get(Owner::Function, call.name),
            _ => None,
        };
        found.unwrap_or_default()
    }

    /// The value of a name that is bound once, outside every function.
    pub fn constant(&self, name: &str) -> Option<Place<'t>> {
        let bindings: &HashMap<(Owner, &str), Vec<Binding<'t>>> = &self.bindings;
        if let [only] = bindings.get(&(Owner::Scope(0), name))?[..] { only.value } else { None }
    }

    /// The value that `place` stands for, if it can have only one.
    pub fn value_of(&self, place: Place<'t>) -> Option<Place<'t>> {
        let bindings = self.bindings_of(place).iter();
        let mut values = bindings.filter(|binding| binding.value.is_some() || binding.type_name.is_none());
        values.next()?.value.filter(|_| values.next().is_none())
    }
}
