//! What names and types stand for: globals, static fields, members and settings.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use heck::ToSnakeCase;

use super::machine::{Machine, Search};
use super::text::{Hole, Kind, Origin, Piece, may_name_key};
use super::value::{Amount, Closure, Invocation, Library, Scope, Thunk, Value};
use crate::file::{ClassRef, File, FunctionRef, InFile, VariableRef};
use crate::ir::{Annotation, ClassKind, DEFAULT_EXPORT};
use crate::project::Symbol;
use crate::redis;
use crate::settings::Values;
use crate::word_list::WordList;

/// How many of the functions that assign to one variable are run.
const MAX_ASSIGNERS: usize = 6;

static INTEGER_TYPES: WordList =
    WordList::new("int long short Integer Long int32 int64 uint uint32 uint64 i32 i64 u32 u64 usize bigint");
static PLAIN_TYPES: WordList = WordList::new("String string str bool boolean Boolean number float double error void");
/// Types that stand for the type inside them.
static BOXES: WordList = WordList::new(
    "Optional Option Arc Rc Mutex RwLock Box Promise Result RedisResult Lazy LazyLock OnceCell OnceLock mut impl dyn \
     readonly Readonly Awaitable State Data ClassVar Final Annotated",
);
/// Types that say nothing about a value.
static ANY_TYPES: WordList = WordList::new("any Any unknown object Object interface var Self");
/// The last words of types that leave open whether a value is a client.
static OPEN_TYPES: WordList = WordList::new(
    "client conn connection pool manager commands cmdable pipeline pipeliner cluster template operations type",
);

/// The names in a type, the outermost first: `Map`, `String`, `a.User` for `Map<String, a.User>`.
fn names_in(type_name: &str) -> impl DoubleEndedIterator<Item = &str> {
    let names = type_name.split(|c: char| !c.is_alphanumeric() && !"_.:'".contains(c));
    names
        .map(|name| name.trim_matches(['.', ':']))
        .filter(|name| !name.is_empty() && !name.starts_with('\'') && !BOXES.has(name))
}

impl<'p> Machine<'_, 'p> {
    /// The classes whose members the code in `scope` can name with no `this`, the innermost first.
    pub(super) fn classes_around(&self, scope: &Scope<'p>) -> Vec<ClassRef<'p>> {
        let own = self.project.owner(scope.file, scope.owner).filter(|_| scope.file.language.habits.has_implicit_this);
        std::iter::successors(own, |class| self.project.owner(class.file, class.item.outer)).take(8).collect()
    }

    /// The object or class on which a member of `class` is reached from `scope`.
    pub(super) fn receiver_for(&mut self, class: ClassRef<'p>, scope: &Scope<'p>) -> Value<'p> {
        match &scope.this {
            Some(this @ Value::Object(_)) if scope.owner == class.name => this.clone(),
            _ => self.some_instance(class, Hole::default()),
        }
    }

    /// A name that is no local variable.
    pub(super) fn look_up(&mut self, name: &'p str, scope: &Rc<Scope<'p>>) -> Value<'p> {
        if let Some(class) =
            self.classes_around(scope).into_iter().find(|&class| self.project.field(class, name).is_some())
        {
            let receiver = self.receiver_for(class, scope);
            return self.member(&receiver, name, scope.file);
        }
        // The body of a Python class sees its own attributes.
        let is_class_body = !scope.owner.is_empty() && scope.variables.borrow().is_empty() && scope.parent.is_none();
        match self.project.resolve(scope.file, name) {
            Some(symbol) => self.symbol(symbol),
            None if is_class_body && scope.file.module().variables_of(scope.owner, name).next().is_some() => {
                self.shared_variable(scope.file, scope.owner, name)
            }
            None => Value::library(name),
        }
    }

    pub(super) fn symbol(&mut self, symbol: Symbol<'p>) -> Value<'p> {
        match symbol {
            Symbol::Class(class) => Value::Class(class),
            Symbol::Function(function) => function_value(function, None),
            Symbol::Global(file, name) => self.shared_variable(file, "", name),
            Symbol::Static(class, name) => self.member(&Value::Class(class), name, class.file),
            Symbol::Package(package) => Value::Package(package),
            Symbol::Library(path) => {
                super::library::constant(&path).unwrap_or_else(|| Value::library(self.project.keep(&path)))
            }
        }
    }

    /// `owner.name`, in the code of `file`.
    pub(super) fn member(&mut self, owner: &Value<'p>, name: &'p str, file: &'p File<'p>) -> Value<'p> {
        match owner {
            Value::Object(object) => self.object_member(object, name),
            Value::Class(class) => self.class_member(*class, name),
            Value::Package(package) => {
                let package = Symbol::Package(package.clone());
                match (self.project.member(&package, name), self.project.member(&package, DEFAULT_EXPORT)) {
                    (Some(symbol), _) => self.symbol(symbol),
                    (None, Some(default)) => Thunk::Member(self.symbol(default), name, file).into(),
                    (None, None) => Value::named(name),
                }
            }
            Value::Map(_) => self.index(owner, &Value::text(name), file),
            Value::List(_) if name == "length" => self.length(owner),
            // The names in a reply of SCAN.
            Value::List(_) if name == "keys" => owner.clone(),
            Value::Text(_) | Value::Number(_) if name == "value" => owner.clone(),
            Value::Client(_) if redis::is_connector(&redis::plain(name)) || redis::of_name(name).is_some() => {
                owner.clone()
            }
            Value::Library(library) if library.calls.borrow().is_empty() => self.library_member(library, name, file),
            Value::Duration(amount) if name == "seconds" => Value::Number(*amount),
            Value::Unknown(hole) if hole.declared.is_none() && may_name_key(name) => {
                self.only_constant(name, file).unwrap_or_else(|| owner.derived(name))
            }
            _ => owner.derived(name),
        }
    }

    /// The text of the only class attribute of this name, for a member of something whose type is not known.
    fn only_constant(&mut self, name: &'p str, from: &'p File<'p>) -> Option<Value<'p>> {
        let files =
            Some(self.project.words.mentioning(name)).filter(|files| files.len() <= MAX_ASSIGNERS && name.len() > 6)?;
        let declared = self
            .project
            .akin(from, files)
            .flat_map(|file| file.module().variables.iter().map(move |item| InFile { file, item }));
        let [only] = declared.filter(|it| it.name == name && !it.owner.is_empty()).collect::<Vec<_>>()[..] else {
            return None;
        };
        self.first_value(only, None).filter(|value| only.is_constant && matches!(value, Value::Text(_)))
    }

    fn library_member(&mut self, library: &Library<'p>, name: &'p str, file: &'p File<'p>) -> Value<'p> {
        if library.path.ends_with("process.env") {
            return self.setting(file, name, None);
        }
        if library.path == "django.conf.settings" {
            return self.django_setting(file, name);
        }
        let path = format!("{}.{name}", library.path);
        let hole = Hole { name, ..Hole::default() };
        super::library::constant(&path)
            .unwrap_or_else(|| Value::Library(Rc::new(Library { path: path.into(), calls: Rc::default(), hole })))
    }

    fn class_member(&mut self, class: ClassRef<'p>, name: &'p str) -> Value<'p> {
        if let Some(nested) = self.project.nested_class(class, name) {
            return Value::Class(nested);
        }
        if let Some((owner, _)) = self.project.field(class, name) {
            return self.shared_variable(owner.file, owner.item.name, name);
        }
        match self.project.methods(&self.project.lineage(class).classes, name).first() {
            Some(&getter) if getter.is_getter => self.invoke_with(getter, Some(Value::Class(class)), Vec::new()),
            Some(&method) => function_value(method, Some(Value::Class(class))),
            None if ["name", "__name__"].contains(&name) => Value::text(class.item.name),
            None => {
                let mut parents = self.project.lineage(class).libraries.iter();
                parents
                    .find_map(|path| super::library::constant(&format!("{path}.{name}")))
                    .unwrap_or(Value::named(name))
            }
        }
    }

    /// A global, or a static field of the class `owner`: its first value and whatever its own file assigns to it.
    pub(super) fn shared_variable(&mut self, file: &'p File<'p>, owner: &'p str, name: &'p str) -> Value<'p> {
        if let Some(known) = self.variables.get(&(file.id, owner, name)) {
            return known.clone();
        }
        self.variables.insert((file.id, owner, name), Value::named(name));
        let this = self.project.owner(file, owner).map(Value::Class);
        let declarations: Vec<_> =
            file.module().variables_of(owner, name).take(MAX_ASSIGNERS).map(|item| InFile { file, item }).collect();
        let mut values: Vec<_> = declarations.iter().filter_map(|&it| self.first_value(it, this.clone())).collect();
        let is_settled = |value: &Value<'p>| {
            matches!(value, Value::Object(_) | Value::Client(_) | Value::Map(_))
                || name.chars().all(|c| !c.is_lowercase()) && matches!(value, Value::Text(_) | Value::Number(_))
        };
        if !values.iter().any(is_settled) && self.spend(file.module().functions.len() / 16) {
            let functions = file.module().functions.iter().filter(|it| owner.is_empty() || it.owner == owner);
            values.extend(self.assigned(functions.map(|item| InFile { file, item }), name, None, Origin::Elsewhere));
        }
        let value = self.declared_as(values, Hole { name, ..Hole::default() }, declarations.first().copied());
        // What was cut short is not remembered.
        match self.spend(0) {
            true => self.variables.insert((file.id, owner, name), value.clone()),
            false => self.variables.remove(&(file.id, owner, name)),
        };
        value
    }

    /// One of `values`, as the variable holds it. With none, only its name and type are known.
    pub(super) fn declared_as(
        &mut self,
        mut values: Vec<Value<'p>>,
        hole: Hole<'p>,
        variable: Option<VariableRef<'p>>,
    ) -> Value<'p> {
        values.retain(|value| !matches!(value, Value::Null));
        let value = if values.is_empty() { hole.into() } else { Value::any_of(values) };
        let Some(InFile { file, item }) = variable else { return value };
        self.force(&Thunk::Held { value, name: hole.name, type_name: item.type_name, file, is_parameter: false }.into())
    }

    /// The value that a variable is declared with, or that a setting gives it.
    pub(super) fn first_value(&mut self, variable: VariableRef<'p>, this: Option<Value<'p>>) -> Option<Value<'p>> {
        let InFile { file, item } = variable;
        if let Some(setting) = self.injected_setting(file, item.owner, &item.annotations) {
            return Some(setting);
        }
        let Some(expr) = &item.value else {
            let embedded = file.line(file.position(item.span.start).0 - 1).trim().strip_prefix("//go:embed ");
            return embedded.map(Value::text);
        };
        let scope = self.enter(Scope::new(file, item.owner, this));
        let value = self.compute(expr, &scope);
        let named = |value: &Value<'p>| match value {
            Value::Text(pieces) => {
                let mut name = |text: &str, constant: Option<_>| {
                    vec![Piece::Literal(text.to_owned().into(), constant.or(Some(variable)))]
                };
                Value::Text(Rc::new(Piece::map_literals(pieces, &mut name)))
            }
            Value::Object(object) if object.class.kind == ClassKind::Enum && object.class.name == item.owner => {
                object.variant.set(item.name);
                value.clone()
            }
            _ => value.clone(),
        };
        Some(Value::any_of(value.choices().iter().map(named)))
    }

    /// The value of Spring's `@Value("${name:default}")`, if that is among these annotations.
    pub(super) fn injected_setting(
        &mut self,
        file: &'p File<'p>,
        owner: &'p str,
        annotations: &'p [Annotation<'p>],
    ) -> Option<Value<'p>> {
        let expr = Annotation::find(annotations, "Value")?.element(&["value"])?;
        let scope = self.enter(Scope::new(file, owner, None));
        let text = self.compute(expr, &scope).constant()?;
        Some(self.with_placeholders(file, &text))
    }

    /// A text in which Spring fills in each `${name}`.
    pub fn with_placeholders(&self, file: &'p File<'p>, text: &str) -> Value<'p> {
        match self.project.settings.fill(file.path, text).filter(|text| !text.contains("#{")) {
            Some(filled) => setting_value(vec![filled]),
            None => {
                Value::named(self.project.keep(text.rsplit(['.', '{']).next().unwrap_or(text).trim_end_matches('}')))
            }
        }
    }

    /// A setting or environment variable, or else `default`.
    pub fn setting(&mut self, file: &'p File<'p>, name: &str, default: Option<&Value<'p>>) -> Value<'p> {
        match (self.project.settings.get(file.path, name), default.map(|default| self.force(default))) {
            (Some(values), _) => setting_value(values),
            (None, Some(Value::Number(amount))) => Value::Number(Amount { is_default: true, ..amount }),
            (None, Some(Value::Null) | None) => Value::Unset(self.project.keep(name)),
            (None, Some(default)) => default,
        }
    }

    /// A method of Spring's `Environment`.
    pub(super) fn environment_call(&mut self, call: &Invocation<'p>) -> Option<Value<'p>> {
        let file = call.scope.file;
        match call.name {
            "getProperty" | "getRequiredProperty" => {
                let name = self.force(&call.argument(0)).constant()?;
                // The type of the result may stand before the default.
                let default = call.arguments[1..].iter().rfind(|it| !file.slice(it.span).ends_with(".class"));
                Some(self.setting(file, &name, default.map(|it| &it.value)))
            }
            "resolvePlaceholders" | "resolveRequiredPlaceholders" => {
                Some(self.for_each(&call.argument(0), |machine, text| {
                    let Value::Text(pieces) = text else { return text.clone() };
                    let mut fill = |text: &str, constant| match machine.project.settings.fill(file.path, text) {
                        Some(filled) => vec![Piece::Literal(filled.into(), constant)],
                        None => vec![Piece::Hole(Hole::default())],
                    };
                    Value::Text(Rc::new(Piece::map_literals(pieces, &mut fill)))
                }))
            }
            _ => None,
        }
    }

    /// What these functions assign to the variable or field `name`, when their parameters have this origin.
    pub(super) fn assigned(
        &mut self,
        functions: impl Iterator<Item = FunctionRef<'p>>,
        name: &'p str,
        this: Option<&Value<'p>>,
        origin: Origin<'p>,
    ) -> Vec<Value<'p>> {
        let functions: Vec<_> =
            functions.filter(|it| it.assigns.binary_search(&name).is_ok()).take(MAX_ASSIGNERS).collect();
        let found = self.searching(Search { assigned: name, ..Search::default() }, |machine| {
            for function in functions {
                let this =
                    this.cloned().or_else(|| machine.this_for(function.file, function.item.owner, function.is_static));
                machine.run_uncalled(&closure(function, this), Some(origin));
            }
        });
        found.iter().map(|(value, _)| self.force(value)).collect()
    }

    /// What is known of an unknown value from its declared type.
    pub fn typed(&mut self, hole: Hole<'p>, type_name: &'p str, file: &'p File<'p>) -> Value<'p> {
        let declared = Hole { declared: Some((file, type_name)), ..hole };
        let Some(name) = names_in(type_name).next() else { return hole.into() };
        if type_name.starts_with('[')
            || type_name.ends_with("[]")
            || type_name.starts_with("map[")
            || PLAIN_TYPES.has(name)
        {
            return declared.into();
        }
        if INTEGER_TYPES.has(name) {
            return Hole { kind: hole.kind.or(Some(Kind::Int)), ..declared }.into();
        }
        let path = match self.project.resolve_type(file, name) {
            Ok(class) => return self.some_instance(class, hole),
            Err(path) => path,
        };
        let is_open = || {
            name.len() == 1
                || ANY_TYPES.has(name)
                || name.to_snake_case().rsplit('_').next().is_some_and(|last| OPEN_TYPES.has(last))
        };
        match (redis::of_path(&path), path.rsplit('.').next().unwrap_or_default()) {
            (Some(client), _) => Value::client(client, true),
            (None, "UUID" | "Uuid") => Hole { kind: Some(Kind::Uuid), ..declared }.into(),
            (None, "LocalDate" | "date" | "NaiveDate") => Hole { kind: Some(Kind::Date), ..declared }.into(),
            (None, _) if is_open() => hole.into(),
            (None, _) => declared.into(),
        }
    }

    /// An item of an unknown collection.
    pub(super) fn unknown_item(&mut self, collection: Hole<'p>) -> Value<'p> {
        let name =
            collection.name.strip_suffix("List").or(collection.name.strip_suffix('s')).unwrap_or(collection.name);
        let item = Hole { name, declared: None, kind: None, call: "", ..collection };
        match collection.declared.and_then(|(file, type_name)| Some((file, names_in(type_name).next_back()?))) {
            Some((file, type_name)) if redis::of_name(type_name).is_none() => self.typed(item, type_name, file),
            _ => item.into(),
        }
    }
}

/// A function that stands outside any other.
pub fn closure<'p>(function: FunctionRef<'p>, this: Option<Value<'p>>) -> Rc<Closure<'p>> {
    Rc::new(Closure { function, this: RefCell::new(this), scope: None, trail: Vec::new(), has_run: Cell::new(false) })
}

pub fn function_value<'p>(function: FunctionRef<'p>, this: Option<Value<'p>>) -> Value<'p> {
    Value::Function(closure(function, this))
}

/// What a settings file says, as a value.
pub fn setting_value<'p>(values: Values) -> Value<'p> {
    let value = |text: String| match text.parse::<u64>() {
        Ok(number) => Value::Number(Amount { is_default: true, ..Amount::of(number as f64) }),
        Err(_) => text.parse().map_or_else(|_| Value::text(text), Value::Bool),
    };
    let mut values: Vec<_> = values.into_iter().map(value).collect();
    if values.len() == 1 { values.remove(0) } else { Value::list(values) }
}
