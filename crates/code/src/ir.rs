//! The one small language that every source file is translated into, so that one resolver serves all of them.
//!
//! It keeps what can decide a key's name, type or TTL. Names borrow from the file's text.

use std::borrow::Cow;

use foldhash::HashMap;

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// An expression or a statement. A statement is an expression whose value nobody uses.
#[derive(Debug, Default)]
pub enum Expr<'s> {
    /// Something whose value can't matter to a key, or can't be known.
    #[default]
    Unknown,
    Null,
    Bool(bool),
    Number(f64),
    Text(Cow<'s, str>),
    Name(&'s str),
    This,
    Super,
    /// A string with values in it.
    Template(Box<[Self]>),
    List(Box<[Self]>),
    /// `*items` or `...items`, in a list or among arguments.
    Spread(Box<Self>),
    Record(Box<Record<'s>>),
    Member(Box<Self>, &'s str),
    /// A collection and an index.
    Index(Box<[Self; 2]>),
    Call(Box<Call<'s>>),
    Binary(Operator, Box<[Self; 2]>),
    Not(Box<Self>),
    /// A value and the type that the code says it has.
    Cast(Box<Self>, &'s str),
    /// An index into [`Module::functions`].
    Closure(usize),
    /// Its value is that of the last expression.
    Block(Box<[Self]>),
    /// A condition and two branches.
    If(Box<[Self; 3]>),
    /// The body, the handlers, and what runs after either.
    Try(Box<[Self; 3]>),
    Each(Box<Each<'s>>),
    /// A new local name or several, their value, and their type, which may be empty.
    Declare(Box<[Self; 2]>, &'s str),
    /// A target and a value.
    Assign(Box<[Self; 2]>),
    Return(Box<Self>),
    Throw,
    /// Computes the first value of the entry of [`Module::variables`] with this index.
    Initialize(usize),
}

/// The operators that can matter to a key or a TTL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `%`, which also formats in Python.
    Remainder,
    Equal,
    NotEqual,
    Less,
    Greater,
    AtMost,
    AtLeast,
    And,
    /// `||`, `or` and `??`.
    Or,
    Other,
}

/// A call of a function, method or constructor.
#[derive(Debug)]
pub struct Call<'s> {
    pub callee: Expr<'s>,
    pub arguments: Box<[Argument<'s>]>,
    pub span: Span,
}

/// An argument of a call, or an element of an annotation.
#[derive(Debug)]
pub struct Argument<'s> {
    /// Empty unless it is passed by name.
    pub name: &'s str,
    pub value: Expr<'s>,
    pub span: Span,
}

/// A dictionary, an object literal or a struct literal.
#[derive(Debug)]
pub struct Record<'s> {
    /// Empty unless it is a struct.
    pub type_name: &'s str,
    pub entries: Vec<(Expr<'s>, Expr<'s>)>,
    pub span: Span,
}

/// A loop over a collection. Its value is the list of the body's values, as in a comprehension.
#[derive(Debug)]
pub struct Each<'s> {
    pub target: Expr<'s>,
    pub type_name: &'s str,
    pub over: Over,
    pub collection: Expr<'s>,
    pub body: Expr<'s>,
}

/// What a loop takes from its collection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Over {
    Items,
    /// A list's indexes or a map's keys.
    Keys,
    /// Pairs of a key and an item.
    Entries,
}

/// One source file.
#[derive(Debug, Default)]
pub struct Module<'s> {
    pub imports: Vec<Import<'s>>,
    pub classes: Vec<Class<'s>>,
    /// The first is the code at the top of the file, with the first values of all variables.
    pub functions: Vec<Function<'s>>,
    /// Those at the top of the file, and the fields of its classes.
    pub variables: Vec<Variable<'s>>,
    /// What each name is declared as, in any class of the file.
    pub declared: HashMap<&'s str, Vec<Declared>>,
    /// Whether a syntax error or very deep nesting hid some of the file.
    pub is_partial: bool,
}

/// An index into one of a module's lists.
#[derive(Clone, Copy, Debug)]
pub enum Declared {
    Import(usize),
    Class(usize),
    Function(usize),
    Variable(usize),
}

impl<'s> Module<'s> {
    /// Everything of this name in the file.
    pub fn named(&self, name: &str) -> impl Iterator<Item = Declared> {
        self.declared.get(name).into_iter().flatten().copied()
    }

    /// The functions of this name that belong to the class `owner`, or to no class if that is empty.
    pub fn functions_of(&self, owner: &str, name: &str) -> impl Iterator<Item = &Function<'s>> {
        self.named(name).filter_map(move |declared| match declared {
            Declared::Function(index) => Some(&self.functions[index]).filter(|function| function.owner == owner),
            _ => None,
        })
    }

    /// The variables of this name that belong to the class `owner`, or to no class if that is empty.
    pub fn variables_of(&self, owner: &str, name: &str) -> impl Iterator<Item = &Variable<'s>> {
        self.named(name).filter_map(move |declared| match declared {
            Declared::Variable(index) => Some(&self.variables[index]).filter(|variable| variable.owner == owner),
            _ => None,
        })
    }

    /// The first class of this name, nested or not.
    pub fn class(&self, name: &str) -> Option<&Class<'s>> {
        self.named(name).find_map(|it| if let Declared::Class(index) = it { Some(&self.classes[index]) } else { None })
    }
}

/// The alias of an import that brings in every name.
pub const EVERYTHING: &str = "*";
/// The name under which a JavaScript file's default export is declared.
pub const DEFAULT_EXPORT: &str = "default";
/// The name under which constructors are declared.
pub const CONSTRUCTOR: &str = "<new>";

/// A name that is brought in from another file or a library.
#[derive(Debug)]
pub struct Import<'s> {
    /// As the language writes it, such as `a.b` or `../cache`.
    pub module: Cow<'s, str>,
    /// The way to it within that module. Empty for the module itself.
    pub members: Vec<&'s str>,
}

/// A class, interface, struct, enum or annotation type.
#[derive(Debug, Default)]
pub struct Class<'s> {
    pub name: &'s str,
    /// The class around it, or empty.
    pub outer: &'s str,
    /// What it extends, implements or embeds.
    pub parents: Vec<&'s str>,
    pub kind: ClassKind,
    pub annotations: Vec<Annotation<'s>>,
    pub span: Span,
}

/// What sort of type a [`Class`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ClassKind {
    #[default]
    Concrete,
    /// An interface, trait or abstract class.
    Abstract,
    Enum,
    Annotation,
}

/// A function, method or closure.
#[derive(Debug, Default)]
pub struct Function<'s> {
    /// Empty for a closure that is given no name.
    pub name: &'s str,
    /// Its class, or empty.
    pub owner: &'s str,
    /// What it calls its object, where that is not a keyword: `self` in Python, or a Go receiver.
    pub receiver: &'s str,
    pub parameters: Vec<Variable<'s>>,
    /// The type of its result, or empty.
    pub returns: &'s str,
    /// `None` if it is abstract.
    pub body: Option<Expr<'s>>,
    pub annotations: Vec<Annotation<'s>>,
    pub is_static: bool,
    /// Whether it is read like a field.
    pub is_getter: bool,
    /// Whether it stands inside another function, whose variables it sees.
    pub is_closure: bool,
    /// The names that it and its closures call or construct, sorted. They say which functions are worth running.
    pub calls: Vec<&'s str>,
    /// The names of the variables and fields that it assigns to, sorted.
    pub assigns: Vec<&'s str>,
    pub span: Span,
}

impl Function<'_> {
    /// Whether it calls something of this name.
    pub fn calls(&self, name: &str) -> bool {
        self.calls.binary_search(&name).is_ok()
    }
}

/// A global, a field or a parameter.
#[derive(Debug, Default)]
pub struct Variable<'s> {
    pub name: &'s str,
    /// Its class, or empty.
    pub owner: &'s str,
    /// As it is written, or empty.
    pub type_name: &'s str,
    /// Its first value, or a parameter's default.
    pub value: Option<Expr<'s>>,
    pub annotations: Vec<Annotation<'s>>,
    pub is_static: bool,
    /// Whether the first value is meant to stay.
    pub is_constant: bool,
    /// Whether it is a parameter that takes all further arguments.
    pub is_rest: bool,
    pub span: Span,
}

/// A Java annotation, or what stands for one elsewhere, such as a Go struct tag.
#[derive(Debug)]
pub struct Annotation<'s> {
    /// Without its package.
    pub name: &'s str,
    pub arguments: Box<[Argument<'s>]>,
    pub span: Span,
}

impl<'s> Annotation<'s> {
    /// The first of these annotations that has this name.
    pub fn find<'a>(annotations: &'a [Self], name: &str) -> Option<&'a Self> {
        annotations.iter().find(|annotation| annotation.name == name)
    }

    /// The element with one of these names. An element that is written with no name is `value`.
    pub fn element(&self, names: &[&str]) -> Option<&Expr<'s>> {
        let is_wanted = |name: &str| names.contains(&if name.is_empty() { "value" } else { name });
        self.arguments.iter().find(|argument| is_wanted(argument.name)).map(|argument| &argument.value)
    }
}

impl<'s> Expr<'s> {
    /// The last name in `a`, `a.b` or `a.b()`.
    pub fn last_name(&self) -> &'s str {
        match self {
            Self::Name(name) | Self::Member(_, name) => name,
            Self::Call(call) => call.callee.last_name(),
            _ => "",
        }
    }

    /// `self.name`.
    pub fn member(self, name: &'s str) -> Self {
        Self::Member(Box::new(self), name)
    }

    /// A string literal.
    pub fn text(text: &'s str) -> Self {
        Self::Text(Cow::Borrowed(text))
    }

    /// `a.b.c` or `a::b::c`, from its text.
    pub fn path(text: &'s str) -> Self {
        let mut names = text.split(['.', ':']).map(str::trim).filter(|name| !name.is_empty());
        let first = names.next().map_or(Self::Unknown, Self::Name);
        names.fold(first, Self::member)
    }

    /// `if condition { then } else { otherwise }`.
    pub fn branch(condition: Self, then: Self, otherwise: Self) -> Self {
        Self::If(Box::new([condition, then, otherwise]))
    }

    /// `left operator right`.
    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    /// `let target = value`, with no type.
    pub fn declare(target: Self, value: Self) -> Self {
        Self::Declare(Box::new([target, value]), "")
    }

    /// These, one after another.
    pub fn block(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Block(items.into_iter().collect())
    }
}
