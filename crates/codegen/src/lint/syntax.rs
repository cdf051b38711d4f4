//! Reads the trees of six grammars as one small set of expressions.

use std::path::Path;

use tree_sitter::Node;

use crate::builders::Language;

#[derive(Clone, Copy)]
pub enum Grammar {
    Plain(Language),
    /// TypeScript with JSX, which also reads JavaScript.
    Tsx,
}

impl Grammar {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "rs" => Self::Plain(Language::Rust),
            "java" => Self::Plain(Language::Java),
            "py" => Self::Plain(Language::Python),
            "go" => Self::Plain(Language::Go),
            "ts" | "mts" | "cts" => Self::Plain(Language::TypeScript),
            "tsx" | "js" | "jsx" | "mjs" | "cjs" => Self::Tsx,
            _ => return None,
        })
    }

    pub fn language(self) -> Language {
        if let Self::Plain(language) = self { language } else { Language::TypeScript }
    }

    pub fn tree_sitter(self) -> tree_sitter::Language {
        match self {
            Self::Plain(Language::Rust) => tree_sitter_rust::LANGUAGE,
            Self::Plain(Language::Java) => tree_sitter_java::LANGUAGE,
            Self::Plain(Language::Python) => tree_sitter_python::LANGUAGE,
            Self::Plain(Language::Go) => tree_sitter_go::LANGUAGE,
            Self::Plain(Language::TypeScript) => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        }
        .into()
    }
}

pub enum Expr<'t> {
    String(Node<'t>),
    Name(&'t str),
    Member {
        object: Node<'t>,
        name: &'t str,
    },
    /// `object["name"]`.
    Index {
        object: Node<'t>,
        name: &'t str,
    },
    Call(Call<'t>),
    Binary {
        left: Node<'t>,
        operator: &'t str,
        right: Node<'t>,
    },
    /// An array, or strings side by side.
    List {
        items: Vec<Node<'t>>,
        is_joined: bool,
    },
    Other,
}

pub struct Call<'t> {
    pub receiver: Option<Node<'t>>,
    /// Of the function, method, macro or class.
    pub name: &'t str,
    arguments: Option<Node<'t>>,
}

/// What a node means to a walk over the whole tree.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Function,
    Call,
    Binding,
    /// An object, a dictionary or an enum.
    Table,
    Return,
    None,
}

pub fn role(kind: &str) -> Role {
    match kind {
        "function_definition"
        | "function_declaration"
        | "function_item"
        | "function_expression"
        | "method_definition"
        | "method_declaration"
        | "constructor_declaration"
        | "arrow_function"
        | "lambda"
        | "lambda_expression"
        | "func_literal"
        | "closure_expression"
        | "generator_function_declaration" => Role::Function,
        "call" | "call_expression" | "method_invocation" | "new_expression" | "composite_literal" => Role::Call,
        "object" | "dictionary" | "enum_body" => Role::Table,
        "assignment"
        | "augmented_assignment"
        | "assignment_expression"
        | "augmented_assignment_expression"
        | "assignment_statement"
        | "short_var_declaration"
        | "var_spec"
        | "const_spec"
        | "variable_declarator"
        | "let_declaration"
        | "enum_declaration"
        | "const_item"
        | "static_item"
        | "field_declaration"
        | "public_field_definition"
        | "property_signature"
        | "parameter"
        | "parameter_declaration"
        | "formal_parameter"
        | "required_parameter"
        | "optional_parameter"
        | "typed_parameter"
        | "default_parameter"
        | "typed_default_parameter"
        | "resource"
        | "as_pattern"
        | "for_statement"
        | "for_in_statement"
        | "for_in_clause"
        | "for_expression"
        | "range_clause"
        | "enhanced_for_statement"
        | "parameters"
        | "formal_parameters"
        | "lambda_parameters" => Role::Binding,
        "return_statement" => Role::Return,
        _ => Role::None,
    }
}

/// The named children, less the comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub fn field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

/// Through brackets, `await`, `&`, `?`, casts and the like.
pub fn unwrapped(mut node: Node<'_>) -> Node<'_> {
    loop {
        let inner = match node.kind() {
            "reference_expression" | "cast_expression" | "keyword_argument" => field(node, &["value"]),
            "generic_function" => field(node, &["function"]),
            "unary_expression" => field(node, &["operand"]),
            "parenthesized_expression"
            | "await"
            | "await_expression"
            | "try_expression"
            | "non_null_expression"
            | "as_expression"
            | "satisfies_expression"
            | "literal_element"
            | "computed_property_name"
            | "as_pattern_target"
            | "mut_pattern" => node.named_child(0),
            _ => None,
        };
        let Some(inner) = inner else { return node };
        node = inner;
    }
}

#[derive(Clone, Copy)]
pub struct Syntax<'t> {
    pub source: &'t str,
    pub language: Language,
}

impl<'t> Syntax<'t> {
    pub fn text(self, node: Node<'_>) -> &'t str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    pub fn expr(self, node: Node<'t>) -> Expr<'t> {
        self.known(unwrapped(node)).unwrap_or(Expr::Other)
    }

    /// A property's or an entry's name, with no quotes. `None` if it is computed.
    pub fn label(self, node: Node<'t>) -> Option<&'t str> {
        let is_variable = node.kind() == "computed_property_name" || node.kind() == "identifier";
        (!is_variable).then(|| self.text(node).trim_matches(['"', '\'']))
    }

    /// The value of one of these names in a keyword argument, an object or a Go struct.
    pub fn option(self, argument: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
        let inner = unwrapped(argument);
        let entries = match inner.kind() {
            _ if argument.kind() == "keyword_argument" => vec![argument],
            "object" => children(inner),
            "composite_literal" => children(field(inner, &["body"])?),
            _ => return None,
        };
        entries.into_iter().find_map(|entry| {
            let [name, value] = children(entry)[..] else { return None };
            names.contains(&self.text(name)).then(|| unwrapped(value))
        })
    }

    fn known(self, node: Node<'t>) -> Option<Expr<'t>> {
        let text_of = |names| Some(self.text(field(node, names)?));
        Some(match node.kind() {
            "string"
            | "string_literal"
            | "raw_string_literal"
            | "interpreted_string_literal"
            | "template_string"
            | "character_literal" => Expr::String(node),
            "identifier"
            | "this"
            | "self"
            | "field_identifier"
            | "property_identifier"
            | "type_identifier"
            | "private_property_identifier" => Expr::Name(self.text(node)),
            "attribute"
            | "member_expression"
            | "field_access"
            | "selector_expression"
            | "field_expression"
            | "scoped_identifier" => Expr::Member {
                object: field(node, &["object", "operand", "value", "path"])?,
                name: text_of(&["attribute", "property", "field", "name"])?,
            },
            "subscript" | "subscript_expression" => Expr::Index {
                object: field(node, &["value", "object"])?,
                name: self.label(field(node, &["subscript", "index"])?)?,
            },
            "method_invocation" => {
                let (receiver, arguments) = (field(node, &["object"]), field(node, &["arguments"]));
                Expr::Call(Call { receiver, name: text_of(&["name"])?, arguments })
            }
            "call" | "call_expression" | "new_expression" | "object_creation_expression" | "macro_invocation" => {
                // What a call returns has no name, and `f()()()` could go deep.
                let callee = field(node, &["function", "constructor", "type", "macro"])?;
                field(unwrapped(callee), &["arguments"]).is_none().then_some(())?;
                let (receiver, name) = match self.expr(callee) {
                    Expr::Name(name) => (None, name),
                    Expr::Member { object, name } => (Some(object), name),
                    _ => return None,
                };
                Expr::Call(Call {
                    receiver,
                    name,
                    arguments: field(node, &["arguments"]).or_else(|| node.named_child(1)),
                })
            }
            "binary_operator" | "binary_expression" | "boolean_operator" => Expr::Binary {
                left: field(node, &["left"])?,
                operator: text_of(&["operator"])?,
                right: field(node, &["right"])?,
            },
            "concatenated_string" => Expr::List { items: children(node), is_joined: true },
            "list" | "tuple" | "array" | "array_expression" => Expr::List { items: children(node), is_joined: false },
            _ => return None,
        })
    }
}

impl<'t> Call<'t> {
    /// A Rust macro's arguments are loose tokens: each is stood for by its only token, or else by the whole list.
    pub fn arguments(&self) -> Vec<Node<'t>> {
        let Some(list) = self.arguments else { return Vec::new() };
        if list.kind() != "token_tree" {
            return children(list);
        }
        let tokens: Vec<_> = list.children(&mut list.walk()).filter(|token| !token.is_extra()).collect();
        let inner = tokens.get(1..tokens.len().saturating_sub(1)).unwrap_or_default();
        let groups = inner.split(|token| token.kind() == ",").filter(|group| !group.is_empty());
        groups.map(|group| if let [only] = group { *only } else { list }).collect()
    }
}
