//! What the translation of every language shares: the module being built, and the syntax that all grammars name alike.

use std::borrow::Cow;

use super::tree::Node;
use crate::ir::*;

/// How deeply expressions may nest. It bounds the recursion here and in the resolver.
const MAX_DEPTH: usize = 300;

/// Translates one node of a language.
pub type Translate = for<'t, 's> fn(&mut Lowerer<'s>, Node<'t, 's>) -> Expr<'s>;

/// Builds a [`Module`] while a language walks its syntax tree.
pub struct Lowerer<'s> {
    pub module: Module<'s>,
    /// The class being read, or empty.
    pub class: &'s str,
    /// The variables that a `return` with no value gives, in Go.
    pub results: Vec<&'s str>,
    translate: Translate,
    /// The functions being read, the outermost first.
    open: Vec<usize>,
    /// How many of `open` stand outside the class being read.
    outside_class: usize,
    depth: usize,
}

impl<'s> Lowerer<'s> {
    /// Translates a whole file.
    pub fn run(translate: Translate, root: Node<'_, 's>) -> Module<'s> {
        let mut this = Self {
            module: Module::default(),
            class: "",
            results: Vec::new(),
            translate,
            open: Vec::new(),
            outside_class: 1,
            depth: 0,
        };
        this.function(Function { span: root.span(), ..Function::default() }, |this| Some(this.block(root)));
        this.module
    }

    pub fn expr<'t>(&mut self, node: impl Into<Option<Node<'t, 's>>>) -> Expr<'s>
    where
        's: 't,
    {
        let Some(node) = node.into() else { return Expr::Unknown };
        if self.depth >= MAX_DEPTH {
            self.module.is_partial = true;
            return Expr::Unknown;
        }
        self.depth += 1;
        let expr = (self.translate)(self, node);
        self.depth -= 1;
        expr
    }

    pub fn field(&mut self, node: Node<'_, 's>, name: &str) -> Expr<'s> {
        self.expr(node.field(name))
    }

    pub fn all(&mut self, node: Node<'_, 's>) -> Box<[Expr<'s>]> {
        node.children().map(|child| self.expr(child)).collect()
    }

    pub fn block(&mut self, node: Node<'_, 's>) -> Expr<'s> {
        Expr::Block(self.all(node))
    }

    /// Whether a declaration here belongs to the file or to a class, and not to a function.
    pub fn is_outside_functions(&self) -> bool {
        self.open.len() == self.outside_class
    }

    /// The syntax that has one name in all grammars. Anything else is run for its effects and has no value.
    pub fn common(&mut self, node: Node<'_, 's>) -> Expr<'s> {
        match node.kind() {
            "identifier" | "type_identifier" => Expr::Name(node.text()),
            "this" | "self" => Expr::This,
            "super" => Expr::Super,
            "true" | "false" | "boolean_literal" => Expr::Bool(node.text().eq_ignore_ascii_case("true")),
            "null" | "null_literal" | "none" | "nil" | "undefined" => Expr::Null,
            "number" | "integer" | "float" | "int_literal" | "integer_literal" | "float_literal" => number(node.text()),
            "decimal_integer_literal" | "decimal_floating_point_literal" => number(node.text()),
            "parenthesized_expression" | "expression_statement" | "await" | "await_expression" | "else_clause" => {
                self.expr(node.first())
            }
            "block" | "statement_block" | "statement_list" | "constructor_body" | "ERROR" => self.block(node),
            "binary_expression" | "binary_operator" | "boolean_operator" => {
                self.binary(node, node.field("left"), node.field("right"))
            }
            "unary_expression" | "unary_operator" | "not_operator" => {
                let operand = self.expr(node.children().last());
                match node.text().as_bytes() {
                    [b'!', ..] | [b'n', b'o', b't', ..] => Expr::Not(Box::new(operand)),
                    [b'-', ..] => Expr::binary(Operator::Subtract, Expr::Number(0.0), operand),
                    [b'&' | b'*' | b'+', ..] => operand,
                    _ => Expr::block([operand, Expr::Unknown]),
                }
            }
            "if_statement" | "if_expression" | "ternary_expression" => {
                let first = self.field(node, "initializer");
                let [condition, then, otherwise] =
                    ["condition", "consequence", "alternative"].map(|name| self.field(node, name));
                let branch = Expr::branch(condition, then, otherwise);
                if matches!(first, Expr::Unknown) { branch } else { Expr::block([first, branch]) }
            }
            "while_statement" | "while_expression" | "do_statement" => {
                let (condition, body) = (self.field(node, "condition"), self.field(node, "body"));
                Expr::block([condition, Expr::branch(Expr::Unknown, body, Expr::Unknown)])
            }
            "try_statement" | "try_with_resources_statement" => {
                let mut parts = [Vec::new(), Vec::new(), Vec::new()];
                for child in node.children() {
                    let part = match child.kind() {
                        "catch_clause" | "except_clause" => 1,
                        "finally_clause" => 2,
                        _ => 0,
                    };
                    parts[part].push(self.expr(child));
                }
                Expr::Try(Box::new(parts.map(Expr::block)))
            }
            "assignment_expression" | "augmented_assignment_expression" => self.assignment(node),
            "augmented_assignment" | "compound_assignment_expr" => self.assignment(node),
            "update_expression" | "inc_statement" | "dec_statement" => {
                let target = self.expr(node.first());
                self.assign(target, Expr::Unknown)
            }
            "return_statement" | "return_expression" => {
                Expr::Return(Box::new(node.first().map_or(Expr::Null, |value| self.expr(value))))
            }
            "throw_statement" | "raise_statement" => Expr::Throw,
            _ if node.first().is_none() => Expr::Unknown,
            _ => Expr::block(self.all(node).into_iter().chain([Expr::Unknown])),
        }
    }

    pub fn binary(&mut self, node: Node<'_, 's>, left: Option<Node<'_, 's>>, right: Option<Node<'_, 's>>) -> Expr<'s> {
        Expr::binary(operator(node.between(left, right)), self.expr(left), self.expr(right))
    }

    /// `left = right` or `left += right`.
    pub fn assignment(&mut self, node: Node<'_, 's>) -> Expr<'s> {
        let (left, right) = (node.field("left"), node.field("right"));
        let mut value = self.expr(right);
        if let Some(sign) = node.between(left, right).strip_suffix('=').filter(|sign| !sign.is_empty()) {
            let is_plain = left.is_some_and(|left| !left.text().contains(['(', '[']));
            value = Expr::binary(operator(sign), if is_plain { self.expr(left) } else { Expr::Unknown }, value);
        }
        let target = self.expr(left);
        self.assign(target, value)
    }

    pub fn assign(&mut self, target: Expr<'s>, value: Expr<'s>) -> Expr<'s> {
        if let (Expr::Name(name) | Expr::Member(_, name), Some(&function)) = (&target, self.open.get(1)) {
            self.module.functions[function].assigns.push(name);
        }
        Expr::Assign(Box::new([target, value]))
    }

    /// Records that the functions being read call or construct `name`.
    pub fn note_call(&mut self, name: &'s str) {
        // The code at the top of the file holds closures, but not the functions that are declared there.
        for &index in self.open.iter().rev() {
            let function = &mut self.module.functions[index];
            function.calls.push(name);
            if !function.is_closure {
                break;
            }
        }
    }

    pub fn call(&mut self, node: Node<'_, 's>, callee: Expr<'s>, arguments: Box<[Argument<'s>]>) -> Expr<'s> {
        self.note_call(callee.last_name());
        Expr::Call(Box::new(Call { callee, arguments, span: node.span() }))
    }

    /// The children of a list of arguments.
    pub fn arguments(&mut self, list: Option<Node<'_, 's>>) -> Box<[Argument<'s>]> {
        let argument = |node: Node<'_, 's>| {
            let (name, value) = match node.kind() {
                "keyword_argument" => (node.text_of("name"), node.field("value")),
                "element_value_pair" => (node.text_of("key"), node.field("value")),
                _ => ("", Some(node)),
            };
            Argument { name, value: self.expr(value), span: value.unwrap_or(node).span() }
        };
        list.into_iter().flat_map(Node::children).map(argument).collect()
    }

    pub fn record(&mut self, node: Node<'_, 's>, type_name: &'s str, entries: Vec<(Expr<'s>, Expr<'s>)>) -> Expr<'s> {
        if let Some(name) = type_name.split(['[', '<']).next().and_then(|path| path.rsplit(['.', ':']).next()) {
            self.note_call(name);
        }
        Expr::Record(Box::new(Record { type_name, entries, span: node.span() }))
    }

    pub fn each(&mut self, target: Expr<'s>, over: Over, collection: Expr<'s>, body: Expr<'s>) -> Expr<'s> {
        Expr::Each(Box::new(Each { target, type_name: "", over, collection, body }))
    }

    /// `for (int i = 0; i < items.length; i++)`, as a loop over the indexes of `items`, or of something unknown.
    pub fn counted_loop(&mut self, node: Node<'_, 's>, start: &str, body: Option<Node<'_, 's>>) -> Expr<'s> {
        let start = self.field(node, start);
        let (counter, collection) = match self.field(node, "condition") {
            Expr::Binary(_, sides) => {
                let [counter, bound] = *sides;
                let is_length = ["length", "size", "len"].contains(&bound.last_name());
                let collection = match bound {
                    Expr::Member(collection, _) if is_length => *collection,
                    Expr::Call(call) if is_length => match call.callee {
                        Expr::Member(collection, _) => *collection,
                        _ => call.arguments.into_iter().next().map_or(Expr::Unknown, |argument| argument.value),
                    },
                    bound => Expr::block([bound, Expr::Unknown]),
                };
                (if matches!(counter, Expr::Name(_)) { counter } else { Expr::Unknown }, collection)
            }
            condition => (Expr::Unknown, Expr::block([condition, Expr::Unknown])),
        };
        let body = self.expr(body);
        Expr::block([start, self.each(counter, Over::Keys, collection, body)])
    }

    /// A switch, as a chain of conditions. A case with no labels is the default.
    pub fn switch(&mut self, subject: Expr<'s>, mut cases: Vec<(Vec<Expr<'s>>, Expr<'s>)>) -> Expr<'s> {
        const SUBJECT: &str = "<switch>";
        let default = cases.iter().position(|(labels, _)| labels.is_empty());
        let mut chain = default.map_or(Expr::Null, |index| cases.remove(index).1);
        let is_long = cases.len() > MAX_DEPTH / 4;
        for (labels, body) in cases.into_iter().rev() {
            let is_it = |label| Expr::binary(Operator::Equal, Expr::Name(SUBJECT), label);
            let any = labels.into_iter().take(16).map(is_it).reduce(|a, b| Expr::binary(Operator::Or, a, b));
            chain = match (is_long, chain) {
                // So long a chain would nest too deeply.
                (true, Expr::Block(others)) => {
                    let mut all = others.into_vec();
                    all.push(Expr::branch(Expr::Unknown, body, Expr::Unknown));
                    Expr::block(all)
                }
                (true, other) => Expr::block([Expr::branch(Expr::Unknown, body, other)]),
                (false, other) => Expr::branch(any.unwrap_or_default(), body, other),
            };
        }
        Expr::block([Expr::declare(Expr::Name(SUBJECT), subject), chain])
    }

    /// Adds a function, and returns the expression that stands where it was written.
    pub fn function(&mut self, head: Function<'s>, body: impl FnOnce(&mut Self) -> Option<Expr<'s>>) -> Expr<'s> {
        let (index, name, is_closure) = (self.module.functions.len(), head.name, head.is_closure);
        let owner = if head.owner.is_empty() { self.class } else { head.owner };
        self.module.functions.push(Function { owner, ..head });
        self.open.push(index);
        let body = body(self);
        self.open.pop();
        let function = &mut self.module.functions[index];
        function.body = body;
        for names in [&mut function.calls, &mut function.assigns] {
            names.sort_unstable();
            names.dedup();
            names.shrink_to_fit();
        }
        if is_closure {
            return Expr::Closure(index);
        }
        self.declare(name, Declared::Function(index));
        Expr::Unknown
    }

    /// Adds a function that is written as a statement. Inside another function it is a local variable.
    pub fn named_function(&mut self, head: Function<'s>, body: impl FnOnce(&mut Self) -> Option<Expr<'s>>) -> Expr<'s> {
        let (name, is_closure) = (head.name, !self.is_outside_functions());
        let function = self.function(Function { is_closure, ..head }, body);
        if is_closure { Expr::declare(Expr::Name(name), function) } else { function }
    }

    /// Adds a class, whose members `body` reads.
    pub fn class(&mut self, class: Class<'s>, body: impl FnOnce(&mut Self) -> Expr<'s>) -> Expr<'s> {
        let name = class.name;
        self.declare(name, Declared::Class(self.module.classes.len()));
        self.module.classes.push(Class { outer: self.class, ..class });
        self.within(name, body)
    }

    /// Reads members of the class `name`.
    pub fn within(&mut self, name: &'s str, body: impl FnOnce(&mut Self) -> Expr<'s>) -> Expr<'s> {
        let before = (self.class, self.outside_class);
        (self.class, self.outside_class) = (name, self.open.len());
        let members = body(self);
        (self.class, self.outside_class) = before;
        members
    }

    /// Adds a global or a field, or inside a function, declares a local.
    pub fn variable(&mut self, variable: Variable<'s>) -> Expr<'s> {
        if self.is_outside_functions() {
            return self.global(variable);
        }
        Expr::Declare(Box::new([Expr::Name(variable.name), variable.value.unwrap_or_default()]), variable.type_name)
    }

    /// Adds a global or a field, wherever it is written.
    pub fn global(&mut self, variable: Variable<'s>) -> Expr<'s> {
        let index = self.module.variables.len();
        self.declare(variable.name, Declared::Variable(index));
        self.module.variables.push(Variable { owner: self.class, ..variable });
        Expr::Initialize(index)
    }

    pub fn import(&mut self, alias: &'s str, module: impl Into<Cow<'s, str>>, members: Vec<&'s str>) {
        self.declare(alias, Declared::Import(self.module.imports.len()));
        self.module.imports.push(Import { module: module.into(), members });
    }

    fn declare(&mut self, name: &'s str, declared: Declared) {
        self.module.declared.entry(name).or_default().push(declared);
    }

    /// A string literal whose parts are children of `node`. `value_of` gives the expression of an interpolation.
    pub fn string<'t>(&mut self, node: Node<'t, 's>, value_of: fn(Node<'t, 's>) -> Option<Node<'t, 's>>) -> Expr<'s> {
        let part = |part: Node<'t, 's>| match part.kind() {
            "string_start" | "string_end" => None,
            "interpolation" | "template_substitution" => Some(self.expr(value_of(part))),
            _ => Some(Expr::Text(unescaped(part.text()))),
        };
        let mut parts: Vec<_> = node.children().filter_map(part).collect();
        match &parts[..] {
            [Expr::Text(_)] => parts.remove(0),
            _ => Expr::Template(parts.into()),
        }
    }
}

/// The text of a literal, with the escapes that keys and scripts use. Others stay as they are written.
pub fn unescaped(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return Cow::Borrowed(text);
    }
    let plain = |part: &str| part.replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t").replace("\\\n", "");
    let parts: Vec<_> = text.split("\\\\").map(|part| plain(part).replace("\\\"", "\"").replace("\\'", "'")).collect();
    Cow::Owned(parts.join("\\"))
}

/// The inside of a literal with one quote at each end.
pub fn unquoted(text: &str) -> &str {
    text.get(1..text.len().saturating_sub(1)).unwrap_or_default()
}

fn number(text: &str) -> Expr<'static> {
    let digits = text.split(['u', 'i']).next().unwrap_or(text).trim_end_matches(['L', 'l', 'f', 'F', 'd', 'D', 'n']);
    digits.parse().or_else(|_| digits.replace('_', "").parse()).map_or(Expr::Unknown, Expr::Number)
}

fn operator(sign: &str) -> Operator {
    match sign {
        "+" | ".." => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" | "//" => Operator::Divide,
        "%" => Operator::Remainder,
        "==" | "===" | "is" => Operator::Equal,
        "!=" | "!==" | "~=" | "is not" => Operator::NotEqual,
        "<" => Operator::Less,
        ">" => Operator::Greater,
        "<=" => Operator::AtMost,
        ">=" => Operator::AtLeast,
        "&&" | "and" => Operator::And,
        "||" | "or" | "??" => Operator::Or,
        _ => Operator::Other,
    }
}
