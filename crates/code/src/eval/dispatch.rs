//! Finds the function that a call reaches, from what is known of its receiver and its arguments.

use std::rc::Rc;

use super::machine::Machine;
use super::names::closure;
use super::text::{Hole, Origin, may_name_key, may_name_store};
use super::value::{Closure, Invocation, Object, Passed, Thunk, Value};
use crate::file::{ClassRef, FunctionRef, Site};
use crate::ir::{CONSTRUCTOR, ClassKind, DEFAULT_EXPORT, Variable};
use crate::layout;
use crate::project::Symbol;
use crate::redis::{self, Client};

/// How many implementations of one method a call is followed into.
const MAX_IMPLEMENTATIONS: usize = 24;

impl<'p> Machine<'_, 'p> {
    /// Makes a call.
    pub fn perform(&mut self, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let invocation = &self.with_spreads_expanded(invocation);
        if self.told_call(invocation) {
            return Value::unknown();
        }
        let Some(receiver) = &invocation.receiver else { return self.call_by_name(invocation) };
        let receiver = match self.is_quiet || self.may_be_on_client(invocation) {
            true => self.force(receiver),
            false => self.glance(receiver),
        };
        let value = self.for_each(&receiver, |machine, receiver| machine.call_on(receiver, invocation));
        if matches!(receiver.choices(), [Value::Text(_), _, ..]) { self.force(&value) } else { value }
    }

    /// Whether the way that a call is written hints at Redis.
    fn may_be_on_client(&self, call: &Invocation<'p>) -> bool {
        let receiver = call.receiver_name();
        !redis::is_method(call.name)
            || redis::is_distinctive(call.name)
            || redis::is_usual_name(receiver)
            || redis::mentions_redis(receiver)
            || may_name_store(receiver)
    }

    pub(super) fn call_on(&mut self, receiver: &Value<'p>, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let (name, file) = (invocation.name, invocation.scope.file);
        let as_value = |value| Rc::new(Invocation { receiver: Some(value), name: "", ..(**invocation).clone() });
        if matches!(receiver, Value::Unknown(_) | Value::Library(_))
            && let Some(result) = (self.framework)(self, receiver, invocation)
        {
            return result;
        }
        match receiver {
            Value::Client(client) => self.client_call(client, invocation),
            Value::Function(_) if name == "bind" => receiver.clone(),
            Value::Function(closure) => self.follow(closure, invocation),
            Value::Object(object) => self.object_call(object, invocation),
            Value::Class(class) => self.class_call(*class, invocation),
            Value::Package(package) if name.is_empty() => {
                let default = self.project.member(&Symbol::Package(package.clone()), DEFAULT_EXPORT);
                let default = default.map_or_else(Value::unknown, |symbol| self.symbol(symbol));
                self.perform(&as_value(default))
            }
            Value::Package(_) => {
                let callee = self.member(receiver, name, file);
                self.perform(&as_value(callee))
            }
            Value::Library(library) => self.library_call(library, invocation),
            Value::Method(_) | Value::Annotation(..) => self.reflect(receiver, invocation),
            _ => self.method(receiver, invocation).unwrap_or_else(|| self.unknown_call(receiver, invocation)),
        }
    }

    /// Runs the function that a call reaches. One that can show nothing new about Redis is put off.
    fn follow(&mut self, closure: &Rc<Closure<'p>>, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let is_urgent = self.is_quiet || closure.scope.is_some() || self.wrappers.functions.contains(&closure.function);
        if !is_urgent && !self.has_urgent_callback(invocation) && !self.passes_command(invocation) {
            let receiver = Some(Value::Function(closure.clone()));
            return Thunk::Call(Rc::new(Invocation { receiver, name: "", ..(**invocation).clone() })).into();
        }
        let key = closure.function.parameters.iter().position(|parameter| may_name_key(parameter.name));
        let key =
            key.and_then(|index| invocation.arguments.get(index)).map_or(invocation.span, |argument| argument.span);
        let value =
            self.at(Site { key, ..invocation.site() }, |machine| machine.invoke(closure, &invocation.arguments));
        // `<T> T find(Class<T> type)` gives an instance of the class that it is passed.
        let mut given = closure.function.item.parameters.iter().zip(&invocation.arguments);
        let returns = closure.function.item.returns;
        let is_its_class =
            |type_name: &str| type_name.strip_prefix("Class<").and_then(|it| it.strip_suffix('>')) == Some(returns);
        let (class, file) = (given.find(|(parameter, _)| is_its_class(parameter.type_name)), invocation.scope.file);
        match class.and_then(|(_, argument)| file.slice(argument.span).strip_suffix(".class")) {
            Some(type_name) => Thunk::Held { value, name: "", type_name, file, is_parameter: false }.into(),
            None => value,
        }
    }

    fn with_spreads_expanded(&mut self, invocation: &Rc<Invocation<'p>>) -> Rc<Invocation<'p>> {
        if !invocation.arguments.iter().any(|argument| argument.is_spread) {
            return invocation.clone();
        }
        let mut arguments = Vec::new();
        for argument in &invocation.arguments {
            let plain =
                |name, value: &Value<'p>| Passed { name, value: value.clone(), is_spread: false, span: argument.span };
            match argument.is_spread.then(|| self.force(&argument.value)) {
                Some(Value::List(items)) if !items.borrow().is_empty() => {
                    arguments.extend(items.borrow().iter().map(|item| plain("", item)))
                }
                Some(Value::List(_)) if self.running.len() > 1 => {}
                Some(Value::Map(entries)) => {
                    let named = |(key, value): &(Value<'p>, _)| Some(plain(self.project.keep(&key.constant()?), value));
                    arguments.extend(entries.borrow().iter().filter_map(named));
                }
                _ => arguments.push(argument.clone()),
            }
        }
        Rc::new(Invocation { arguments, ..(**invocation).clone() })
    }

    fn call_by_name(&mut self, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let (name, scope) = (invocation.name, &invocation.scope);
        let around = self.classes_around(scope);
        let has_method =
            |class: &&ClassRef<'p>| !self.project.methods(&self.project.lineage(**class).classes, name).is_empty();
        let receiver = match (around.iter().find(has_method), self.project.resolve(scope.file, name)) {
            (Some(&class), _) => self.receiver_for(class, scope),
            (None, Some(Symbol::Static(class, _))) => Value::Class(class),
            // Lombok's getters, and the methods of every object.
            (None, None) if !around.is_empty() && name.starts_with(char::is_lowercase) => {
                self.receiver_for(around[0], scope)
            }
            (None, symbol) => {
                let callee = symbol.map_or(Value::library(name), |symbol| self.symbol(symbol));
                return self.perform(&Rc::new(Invocation {
                    receiver: Some(callee),
                    name: "",
                    ..(**invocation).clone()
                }));
            }
        };
        self.call_on(&receiver, invocation)
    }

    /// The one of several methods of one name that these arguments fit best. The first wins a tie.
    pub(super) fn overload(
        &mut self,
        methods: &[FunctionRef<'p>],
        arguments: &[Passed<'p>],
    ) -> Option<FunctionRef<'p>> {
        if methods.len() < 2 || !methods[0].file.language.habits.has_implicit_this {
            return methods.iter().find(|method| method.body.is_some()).or(methods.first()).copied();
        }
        let takes_them = |method: &&FunctionRef<'p>| match method.parameters.last() {
            Some(last) if last.is_rest => arguments.len() + 1 >= method.parameters.len(),
            _ => arguments.len() == method.parameters.len(),
        };
        let fitting: Vec<_> = methods.iter().filter(takes_them).copied().collect();
        let mut misfit = |method: &FunctionRef<'p>| {
            let differs = |index: usize| {
                fitting.iter().any(|other| {
                    other.parameters.get(index).map(|it| it.type_name) != Some(method.parameters[index].type_name)
                })
            };
            let pairs = method.parameters.iter().zip(arguments).enumerate().filter(|(index, _)| differs(*index));
            let misfits: usize =
                pairs.map(|(_, (parameter, argument))| misfit(parameter.type_name, &self.force(&argument.value))).sum();
            // An override fits a little worse than the generic method that it overrides.
            misfits + 2 * usize::from(method.body.is_none())
        };
        fitting.iter().min_by_key(|method| misfit(method)).copied()
    }

    fn object_call(&mut self, object: &Rc<Object<'p>>, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let (name, this) = (invocation.name, Value::Object(object.clone()));
        let written_in = self.project.owner(invocation.scope.file, invocation.scope.owner);
        let classes = match written_in.filter(|_| invocation.is_super || name == CONSTRUCTOR) {
            Some(class) => &self.project.lineage(class).classes[usize::from(invocation.is_super)..],
            None => &self.project.lineage(object.class).classes[..],
        };
        let declared = self.overload(&self.project.methods(classes, name), &invocation.arguments);
        // Lombok adds `getKey()` beside a class's own `getKey(id)`.
        let is_other = |method: FunctionRef<'p>| !method.parameters.is_empty() && !method.parameters[0].is_rest;
        let is_getter = invocation.arguments.is_empty() && name.starts_with("get");
        if is_getter && object.class.file.language.habits.has_implicit_this && declared.is_some_and(is_other) {
            return self.undeclared_method(object, invocation);
        }
        let mut targets: Vec<_> =
            declared.filter(|method| method.body.is_some()).map(|method| (method, this.clone())).into_iter().collect();
        let is_open = !object.is_exact && !invocation.is_super && declared.is_some();
        let others = if is_open { self.project.implementers(object.class, name) } else { &[] };
        for &class in others {
            let method =
                self.overload(&self.project.methods(&self.project.lineage(class).classes, name), &invocation.arguments);
            if let Some(method) = method.filter(|it| it.body.is_some() && targets.iter().all(|(known, _)| known != it))
            {
                targets.push((method, self.some_instance(class, object.hole)));
            }
        }
        let is_decided_later = object.hole.origin != Origin::Elsewhere
            && (targets.len() > 1 || declared.is_some_and(|it| it.body.is_none()));
        let is_wrapper = |(method, _): &(FunctionRef<'p>, _)| self.wrappers.functions.contains(method);
        if !self.is_quiet && targets.iter().any(is_wrapper) {
            targets.retain(is_wrapper);
        } else if is_decided_later && !self.has_urgent_callback(invocation) {
            targets.clear();
        }
        match (targets.is_empty(), declared) {
            (false, _) => {
                let targets = targets.into_iter().take(MAX_IMPLEMENTATIONS);
                Thunk::Any(
                    targets.map(|(method, this)| self.follow(&closure(method, Some(this)), invocation)).collect(),
                )
                .into()
            }
            (true, Some(method)) if is_decided_later || self.client_behind(object.class).is_none() => self.typed(
                Hole { name, origin: object.hole.origin, ..Hole::default() },
                method.item.returns,
                method.file,
            ),
            (true, _) => self.undeclared_method(object, invocation),
        }
    }

    /// A method that the source doesn't show: Lombok's, a library parent's, or a field that holds a function.
    fn undeclared_method(&mut self, object: &Rc<Object<'p>>, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let (name, this) = (invocation.name, Value::Object(object.clone()));
        let accessed = ["get", "set", "is", "with", "Get", ""]
            .iter()
            .filter_map(|verb| name.strip_prefix(verb))
            .find_map(|rest| {
                let lower: String =
                    rest.chars().take(1).flat_map(char::to_lowercase).chain(rest.chars().skip(1)).collect();
                self.project.field(object.class, &lower).or_else(|| self.project.field(object.class, rest))
            });
        let is_accessor = invocation.scope.file.language.habits.has_implicit_this || name.starts_with("Get");
        match (accessed.filter(|_| is_accessor), &invocation.arguments[..], name) {
            (Some((_, field)), [], _) => self.field(object, field.item.name),
            (Some((_, field)), [value], _) => {
                self.set_field(object, field.item.name, value.value.clone());
                this
            }
            (_, _, "getClass") => self.class_of(object),
            (_, [], "name" | "toString") if !object.variant.get().is_empty() => {
                Value::Text(Rc::new(vec![object.variant_name()]))
            }
            (_, _, CONSTRUCTOR) => {
                self.set_field(object, CONSTRUCTOR, Value::list(invocation.positional().cloned().collect()));
                this
            }
            (_, _, "build" | "") => this,
            _ => match (self.client_behind(object.class), self.field(object, name)) {
                (Some(client), _) => self.call_on(&client, invocation),
                (_, function @ Value::Function(_)) => self.call_on(&function, invocation),
                _ if invocation.is_super => self.call_on(&Value::library("super"), invocation),
                _ => self.method(&this, invocation).unwrap_or_else(|| this.derived(name)),
            },
        }
    }

    fn class_call(&mut self, class: ClassRef<'p>, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let (name, this) = (invocation.name, Value::Class(class));
        let method =
            self.overload(&self.project.methods(&self.project.lineage(class).classes, name), &invocation.arguments);
        let takes_object = |method: &FunctionRef<'p>| {
            !method.is_static && (method.receiver == "self" || class.file.language.habits.has_implicit_this)
        };
        match (method, name) {
            (Some(method), _) if !takes_object(&method) => self.follow(&closure(method, Some(this)), invocation),
            // A conversion to a named string or number.
            (_, "") if class.file.language.habits.has_structural_types => invocation.argument(0),
            (_, "") => self.at(invocation.site(), |machine| machine.construct(class, Some(&invocation.arguments))),
            (None, "builder" | "default") => self.construct(class, Some(&[])),
            (None, "values") => Value::list(self.constants(class).into_iter().map(|(constant, _)| constant).collect()),
            (None, "getSimpleName") if invocation.arguments.is_empty() => Value::text(class.item.name),
            (None, "getName" | "getCanonicalName") if invocation.arguments.is_empty() => {
                Value::text(format!("{}.{}", class.file.package, class.name))
            }
            (None, _)
                if self.project.nested_class(class, name).is_some() || self.project.field(class, name).is_some() =>
            {
                let callee = self.member(&this, name, class.file);
                self.perform(&Rc::new(Invocation { receiver: Some(callee), name: "", ..(**invocation).clone() }))
            }
            (None, "valueOf") if class.kind == ClassKind::Enum => self.some_instance(class, Hole::default()),
            // `User::getId`, or `Base.save(self)`.
            _ if method.is_some() || (name.starts_with("get") && invocation.arguments.len() == 1) => {
                self.call_on_first_argument(invocation)
            }
            // A class of utilities often extends a library's.
            _ => match self.project.lineage(class).libraries.first() {
                Some(parent) if class.file.language.habits.has_implicit_this => {
                    self.call_on(&Value::library(&**parent), invocation)
                }
                _ => Value::named(name),
            },
        }
    }

    /// Makes the call with its first argument as the receiver.
    pub(super) fn call_on_first_argument(&mut self, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let (receiver, arguments) =
            (Some(invocation.argument(0)), invocation.arguments.iter().skip(1).cloned().collect());
        self.perform(&Rc::new(Invocation { receiver, arguments, ..(**invocation).clone() }))
    }

    /// A call on something of which little more than the name is known.
    pub(super) fn unknown_call(&mut self, receiver: &Value<'p>, invocation: &Rc<Invocation<'p>>) -> Value<'p> {
        let (hole, name) = (receiver.hole(), invocation.name);
        let is_untyped = match receiver {
            Value::Library(library) => hole.declared.is_none() && !library.path.contains('.'),
            _ => hole.declared.is_none() && matches!(receiver, Value::Unknown(_)),
        };
        if let Some(wrapper) = is_untyped.then(|| self.wrapper_like(hole.name, invocation)).flatten() {
            let this = self
                .project
                .owner(wrapper.file, wrapper.item.owner)
                .map(|class| self.some_instance(class, Hole::default()));
            return self.follow(&closure(wrapper, this), invocation);
        }
        // A dictionary's `get` takes a default, and redis-py's does not.
        let has_default =
            name == "get" && invocation.arguments.len() == 2 && invocation.scope.file.language.name == "python";
        let is_named_so = is_untyped && !has_default && redis::of_name(hole.name).is_some();
        if is_named_so || (redis::is_distinctive(name) && matches!(receiver, Value::Unknown(_) | Value::Library(_))) {
            self.prove_client(invocation);
            return self.call_on(&Value::client(Client::Commands, true), invocation);
        }
        if is_untyped && redis::is_usual_name(hole.name) && redis::find(Client::Commands, &redis::plain(name)).is_some()
        {
            return self.call_on(&Value::client(Client::Commands, false), invocation);
        }
        if let Some(client) = redis::of_name(name).filter(|_| invocation.arguments.len() <= 1) {
            return Value::client(client, true);
        }
        if let Some(setting) = self.environment_call(invocation) {
            return setting;
        }
        // A bean that is looked up by its class.
        match invocation.positional().next().filter(|_| name.starts_with("get")).map(|first| self.force(first)) {
            Some(Value::Class(class)) => self.some_instance(class, Hole::default()),
            Some(Value::Library(class)) if class.calls.borrow().is_empty() && name == "getBean" => {
                redis::of_path(&class.path).map_or_else(Value::unknown, |client| Value::client(client, true))
            }
            _ => Hole {
                name: if name.is_empty() { hole.name } else { name },
                call: name,
                kind: None,
                declared: None,
                ..hole
            }
            .into(),
        }
    }

    /// Whatever has `hgetall` called on it is a client when `get` is, too.
    fn prove_client(&mut self, invocation: &Invocation<'p>) {
        if let Some(Value::Lazy(cell)) = &invocation.receiver {
            cell.replace(Thunk::Done(Value::client(Client::Commands, true)));
        }
    }

    /// The wrapper that a method of this name probably is, on an untyped receiver of this name.
    fn wrapper_like(&self, receiver: &str, call: &Invocation<'p>) -> Option<FunctionRef<'p>> {
        let (name, language) = (call.name, call.scope.file.language);
        let takes_them = |wrapper: &&FunctionRef<'p>| {
            let is_required = |parameter: &&Variable<'p>| parameter.value.is_none() && !parameter.is_rest;
            // JavaScript lets a caller leave any argument out.
            let most = if language.name == "typescript" { 1 } else { usize::MAX };
            let required = wrapper.parameters.iter().filter(is_required).count().min(most);
            wrapper.file.language.name == language.name
                && (call.arguments.len() >= required || call.arguments.iter().any(|it| it.is_spread))
        };
        let candidates: Vec<_> = self.wrappers.by_name.get(name)?.iter().filter(takes_them).copied().collect();
        let receiver = redis::plain(receiver.strip_prefix("get").unwrap_or(receiver));
        let is_named_alike = |wrapper: &&FunctionRef<'p>| {
            let owner =
                redis::plain(if wrapper.owner.is_empty() { layout::stem(wrapper.file.path) } else { wrapper.owner });
            receiver.len() > 3 && (owner.contains(&receiver) || receiver.ends_with(&owner))
        };
        let is_rare = |wrapper: &&FunctionRef<'p>| {
            !wrapper.is_closure && candidates.len() == 1 && name.len() > 8 && !redis::is_method(name)
        };
        candidates.iter().find(is_named_alike).or(candidates.iter().find(is_rare)).copied()
    }
}

/// How badly a value fits a Java parameter of this type: 0 if it fits, 1 if it may, and 2 or more if it doesn't.
fn misfit(type_name: &str, value: &Value<'_>) -> usize {
    let is_one_of = |names: &[&str]| names.iter().any(|name| type_name.starts_with(name));
    let is_collection = is_one_of(&["List", "Collection", "Set", "Iterable"]) || type_name.ends_with(']');
    let fits = match &value.choices()[0] {
        _ if type_name.len() <= 1 || type_name == "Object" => return 1,
        Value::Text(_) => is_one_of(&["String", "CharSequence"]) && !is_collection,
        Value::Number(_) => is_one_of(&["int", "long", "Integer", "Long", "double", "Double"]),
        Value::Duration(_) => is_one_of(&["Duration", "TimeUnit"]),
        Value::Bool(_) => is_one_of(&["boolean", "Boolean"]),
        Value::List(_) => is_collection,
        Value::Map(_) => type_name.contains("Map"),
        Value::Object(object) if type_name.starts_with(object.class.name) => true,
        Value::Object(_) => return 1 + usize::from(is_collection || is_one_of(&["String", "long", "int"])),
        Value::Unknown(hole) => match hole.declared {
            Some((_, declared)) if declared.eq_ignore_ascii_case(type_name) => true,
            Some((_, declared)) => {
                return 1 + usize::from(is_collection != (declared.contains('<') || declared.ends_with(']')));
            }
            None => return 1,
        },
        _ => return 1,
    };
    if fits { 0 } else { 3 }
}
