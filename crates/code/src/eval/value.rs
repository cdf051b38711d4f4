//! What the resolver knows of a value: from all of its text, down to only the name of the variable that holds it.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::text::{Hole, Origin, Piece};
use crate::file::{ClassRef, File, FunctionRef, Site};
use crate::ir::{Annotation, Operator, Span};
use crate::project::Package;
use crate::redis::Client;

/// How many values one [`Value::Choice`] holds. Past this, a value counts as not known.
pub const MAX_CHOICES: usize = 256;

/// A value, as far as it is known without running the program.
#[derive(Clone)]
pub enum Value<'p> {
    Unknown(Rc<Hole<'p>>),
    /// A setting or environment variable that the project's files don't set, so that its default holds.
    Unset(&'p str),
    Null,
    Bool(bool),
    Number(Amount<'p>),
    /// In seconds. A unit of time is the duration of one of it.
    Duration(Amount<'p>),
    Text(Rc<Vec<Piece<'p>>>),
    /// A list, set, stream, tuple or map entry. A loop that fills one leaves a sample of its items.
    List(Rc<RefCell<Vec<Self>>>),
    /// A map, an object literal, or a struct of a library.
    Map(Rc<RefCell<Vec<(Self, Self)>>>),
    Object(Rc<Object<'p>>),
    Class(ClassRef<'p>),
    Package(Arc<Package<'p>>),
    Function(Rc<Closure<'p>>),
    Library(Rc<Library<'p>>),
    Client(Rc<Connection<'p>>),
    /// What an aspect is given: the join point, its signature or its method. All are this method.
    Method(FunctionRef<'p>),
    Annotation(&'p File<'p>, &'p Annotation<'p>),
    /// One of these, depending on something that is not known.
    Choice(Rc<[Self]>),
    /// Not worked out yet. Most values never reach Redis, and working one out may mean parsing more files.
    Lazy(Rc<RefCell<Thunk<'p>>>),
}

/// A number, or the least of a range of random numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount<'p> {
    pub value: f64,
    /// How much may be added at random.
    pub jitter: f64,
    /// The parameter that it was passed as, or empty.
    pub parameter: &'p str,
    /// Whether it is only the default of a setting.
    pub is_default: bool,
}

impl Amount<'_> {
    pub fn of(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, jitter: self.jitter * factor, ..self }
    }
}

/// An instance of one of the project's classes.
#[derive(Clone)]
pub struct Object<'p> {
    pub class: ClassRef<'p>,
    /// Whether it was seen being constructed. If not, it may be of a subclass.
    pub is_exact: bool,
    /// The name and origin of what is not known about it.
    pub hole: Hole<'p>,
    /// What was passed to a library's constructor is kept under the constructor's name.
    pub fields: RefCell<Vec<(&'p str, Value<'p>)>>,
    /// Its name, if it is a constant of an enum.
    pub variant: Cell<&'p str>,
    /// Whether it is a constant of an enum that was passed as an argument, and so one value of a parameter.
    pub is_argument: bool,
    /// The start of the names of the settings that fill it, if settings do.
    pub settings: Option<String>,
}

impl<'p> Object<'p> {
    /// The name of an enum's constant, as a part of a key.
    pub fn variant_name(&self) -> Piece<'p> {
        let name = Piece::literal(self.variant.get());
        if self.is_argument { Piece::Argument(self.class.item.name, vec![name]) } else { name }
    }
}

/// A function as a value.
pub struct Closure<'p> {
    pub function: FunctionRef<'p>,
    pub this: RefCell<Option<Value<'p>>>,
    /// The variables that it sees, if it stands inside another function.
    pub scope: Option<Rc<Scope<'p>>>,
    /// The calls that led to where it stands. Its uses of Redis belong there, whoever calls it.
    pub trail: Vec<Site<'p>>,
    pub has_run: Cell<bool>,
}

/// Something of a library, with the calls that were made on it, such as `SetParams.setParams().ex(5)`.
pub struct Library<'p> {
    pub path: Cow<'p, str>,
    pub calls: Rc<RefCell<Vec<Rc<Invocation<'p>>>>>,
    /// What stands for it in a key.
    pub hole: Hole<'p>,
}

/// A Redis client, or an object through which one key is reached.
#[derive(Clone)]
pub struct Connection<'p> {
    pub client: Client,
    /// What it puts before every key. `None` if it was not seen being constructed.
    pub prefix: Option<Value<'p>>,
    /// The key that it stands for.
    pub key: Option<Value<'p>>,
    /// False where only a name such as `cache` hints at Redis.
    pub is_certain: bool,
}

/// A call, with the values of its receiver and arguments.
#[derive(Clone)]
pub struct Invocation<'p> {
    /// `None` for a call by a bare name.
    pub receiver: Option<Value<'p>>,
    /// Empty if the receiver itself is called.
    pub name: &'p str,
    pub arguments: Vec<Passed<'p>>,
    pub is_super: bool,
    pub span: Span,
    pub scope: Rc<Scope<'p>>,
}

impl<'p> Invocation<'p> {
    /// The argument at this position, or null.
    pub fn argument(&self, index: usize) -> Value<'p> {
        self.positional().nth(index).cloned().unwrap_or(Value::Null)
    }

    pub fn positional(&self) -> impl Iterator<Item = &Value<'p>> {
        self.arguments.iter().filter(|it| it.name.is_empty()).map(|it| &it.value)
    }

    pub fn site(&self) -> Site<'p> {
        Site::new(self.scope.file, self.span)
    }

    /// The last name before the method's, as `cache` in `self.cache.get(key)` and in `cache().get(key)`.
    pub fn receiver_name(&self) -> &'p str {
        let end = self.arguments.first().map(|first| first.span.start).filter(|&start| start > self.span.start);
        let written = self.scope.file.slice(Span { end: end.unwrap_or(self.span.end), ..self.span });
        let words = written.rsplit(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        words.take(8).skip_while(|word| *word != self.name).nth(1).unwrap_or_default()
    }

    /// The first argument that is a function.
    pub fn callback(&self) -> Option<&Rc<Closure<'p>>> {
        self.arguments.iter().find_map(|it| if let Value::Function(closure) = &it.value { Some(closure) } else { None })
    }
}

/// An argument's value.
#[derive(Clone)]
pub struct Passed<'p> {
    /// Empty unless it is passed by name.
    pub name: &'p str,
    pub value: Value<'p>,
    pub is_spread: bool,
    pub span: Span,
}

impl<'p> From<Value<'p>> for Passed<'p> {
    fn from(value: Value<'p>) -> Self {
        Self { name: "", value, is_spread: false, span: Span::default() }
    }
}

/// The state of one function while it is being run.
pub struct Scope<'p> {
    pub file: &'p File<'p>,
    /// The name of the class that the code stands in, or empty.
    pub owner: &'p str,
    pub this: Option<Value<'p>>,
    pub parent: Option<Rc<Self>>,
    pub variables: RefCell<Vec<(&'p str, Value<'p>)>>,
    pub results: RefCell<Vec<Value<'p>>>,
    /// Whether it has returned or thrown on every path so far.
    pub is_done: Cell<bool>,
    /// Whether a condition that is known picks one branch. Not where a function is run with no caller.
    pub decides: bool,
}

impl<'p> Scope<'p> {
    pub fn new(file: &'p File<'p>, owner: &'p str, this: Option<Value<'p>>) -> Self {
        let (variables, results, is_done) = Default::default();
        Self { file, owner, this, parent: None, variables, results, is_done, decides: true }
    }

    /// This scope, and those around it.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    pub fn get(&self, name: &str) -> Option<Value<'p>> {
        self.chain().find_map(|scope| scope.variables.borrow().iter().rfind(|it| it.0 == name).map(|it| it.1.clone()))
    }
}

/// A computation that is put off.
pub enum Thunk<'p> {
    Done(Value<'p>),
    /// A name that is no local variable.
    Name(&'p str, Rc<Scope<'p>>),
    Member(Value<'p>, &'p str, &'p File<'p>),
    Index(Value<'p>, Value<'p>, &'p File<'p>),
    Call(Rc<Invocation<'p>>),
    /// The receiver of this call to a setter, after the call.
    After(Rc<Invocation<'p>>),
    Binary(Operator, Value<'p>, Value<'p>),
    Not(Value<'p>),
    Template(Vec<Value<'p>>),
    Branch(Value<'p>, Value<'p>, Value<'p>),
    /// One of these.
    Any(Vec<Value<'p>>),
    /// The list of the items of these lists.
    Flattened(Vec<Value<'p>>),
    /// A struct of this type with these fields.
    Struct(&'p File<'p>, &'p str, Vec<(Value<'p>, Value<'p>)>),
    /// A value as the variable with this name and type holds it.
    Held {
        value: Value<'p>,
        name: &'p str,
        type_name: &'p str,
        file: &'p File<'p>,
        is_parameter: bool,
    },
}

impl<'p> From<Thunk<'p>> for Value<'p> {
    fn from(thunk: Thunk<'p>) -> Self {
        Self::Lazy(Rc::new(RefCell::new(thunk)))
    }
}

impl<'p> From<Hole<'p>> for Value<'p> {
    fn from(hole: Hole<'p>) -> Self {
        Self::Unknown(Rc::new(hole))
    }
}

impl<'p> Value<'p> {
    pub fn unknown() -> Self {
        Hole::default().into()
    }

    /// Stands in where there is no value at all.
    pub fn filler() -> Self {
        Hole { is_filler: true, ..Hole::default() }.into()
    }

    pub fn named(name: &'p str) -> Self {
        Hole { name, ..Hole::default() }.into()
    }

    pub fn number(value: f64) -> Self {
        Self::Number(Amount::of(value))
    }

    pub fn text(text: impl Into<Cow<'p, str>>) -> Self {
        Self::Text(Rc::new(vec![Piece::literal(text)]))
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::List(Rc::new(RefCell::new(items)))
    }

    pub fn map(entries: Vec<(Self, Self)>) -> Self {
        Self::Map(Rc::new(RefCell::new(entries)))
    }

    /// A client that was not seen being constructed.
    pub fn client(client: Client, is_certain: bool) -> Self {
        Self::Client(Rc::new(Connection { client, prefix: None, key: None, is_certain }))
    }

    pub fn library(path: impl Into<Cow<'p, str>>) -> Self {
        let path = path.into();
        let name = if let Cow::Borrowed(name) = path { name } else { "" };
        Self::Library(Rc::new(Library { path, calls: Rc::default(), hole: Hole { name, ..Hole::default() } }))
    }

    /// One of these, which have been worked out.
    pub fn any_of(values: impl IntoIterator<Item = Self>) -> Self {
        let mut distinct: Vec<Self> = Vec::new();
        for value in values {
            for choice in value.choices() {
                if !distinct.iter().any(|known| known.is_same(choice)) {
                    distinct.push(choice.clone());
                }
            }
            if distinct.len() > MAX_CHOICES {
                return Self::unknown();
            }
        }
        if distinct.len() > 1 { Self::Choice(distinct.into()) } else { distinct.pop().unwrap_or_else(Self::filler) }
    }

    /// Each value that it may be.
    pub fn choices(&self) -> &[Self] {
        if let Self::Choice(choices) = self { choices } else { std::slice::from_ref(self) }
    }

    /// Whether keeping both would tell nothing more than keeping one.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) | (Self::Unset(_), Self::Unset(_)) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) | (Self::Duration(a), Self::Duration(b)) => a == b,
            (Self::Unknown(a), Self::Unknown(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => Rc::ptr_eq(a, b),
            (Self::Map(a), Self::Map(b)) => Rc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => {
                Rc::ptr_eq(a, b) || (a.class == b.class && !a.is_exact && !b.is_exact && a.hole.origin == b.hole.origin)
            }
            (Self::Class(a), Self::Class(b)) => a == b,
            (Self::Function(a), Self::Function(b)) => Rc::ptr_eq(a, b),
            (Self::Library(a), Self::Library(b)) => {
                let spans =
                    |library: &Library<'p>| library.calls.borrow().iter().map(|call| call.span).collect::<Vec<_>>();
                Rc::ptr_eq(a, b) || (a.path == b.path && a.hole == b.hole && spans(a) == spans(b))
            }
            (Self::Client(a), Self::Client(b)) => {
                let both = |a: &Option<Self>, b: &Option<Self>| {
                    a.as_ref().zip(b.as_ref()).map_or(a.is_none() && b.is_none(), |(a, b)| a.is_same(b))
                };
                a.client == b.client && both(&a.prefix, &b.prefix) && both(&a.key, &b.key)
            }
            (Self::Lazy(a), Self::Lazy(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Its text, if all of that is known.
    pub fn constant(&self) -> Option<String> {
        if let Self::Text(pieces) = self { Piece::constant(pieces) } else { None }
    }

    /// What stands for it in a key if its text is not known.
    pub fn hole(&self) -> Hole<'p> {
        match self {
            Self::Unknown(hole) => **hole,
            Self::Object(object) => object.hole,
            Self::Unset(name) => Hole { name, ..Hole::default() },
            Self::Text(pieces) => Piece::holes(pieces).first().copied().unwrap_or_default(),
            Self::Library(library) => library.hole,
            Self::Choice(choices) => {
                let holes = || choices.iter().map(Self::hole);
                holes()
                    .find(|hole| hole.origin != Origin::Elsewhere)
                    .or(holes().find(|it| !it.name.is_empty()))
                    .unwrap_or_default()
            }
            _ => Hole::default(),
        }
    }

    /// Something unknown that was computed from it, and is called `name`.
    pub fn derived(&self, name: &'p str) -> Self {
        Hole { name, origin: self.hole().origin, is_filler: self.hole().is_filler, ..Hole::default() }.into()
    }
}
