//! Instances of the project's classes: their fields, how they are constructed, and which of them exist.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::machine::{Machine, Search};
use super::names::{closure, function_value, setting_value};
use super::text::{Hole, Origin, Piece, may_name_key, may_name_time};
use super::value::{Amount, Object, Passed, Thunk, Value};
use crate::file::{ClassRef, File, FunctionRef, InFile, Site, VariableRef};
use crate::ir::{Annotation, CONSTRUCTOR, ClassKind, Expr};
use crate::redis;

/// How many files are searched for the places that construct one class.
const MAX_CONSTRUCTING_FILES: usize = 100;
/// Through how many factory functions an instance is followed back to the values that it is made of.
const MAX_FACTORIES: usize = 3;
/// How the names of classes that hold settings end.
const SETTINGS_ENDINGS: [&str; 8] =
    ["Properties", "Config", "Conf", "Cfg", "Configuration", "Settings", "Setting", "Environment"];
/// The Go struct tags that name a setting.
const SETTINGS_TAGS: [&str; 3] = ["mapstructure", "yaml", "toml"];

impl<'p> Machine<'_, 'p> {
    fn object(
        &mut self,
        class: ClassRef<'p>,
        is_exact: bool,
        hole: Hole<'p>,
        settings: Option<String>,
    ) -> Rc<Object<'p>> {
        let prefix = Annotation::find(&class.item.annotations, "ConfigurationProperties")
            .and_then(|it| it.element(&["value", "prefix"]));
        let prefix = prefix.and_then(|prefix| {
            let scope = self.enter(super::value::Scope::new(class.file, "", None));
            self.compute(prefix, &scope).constant()
        });
        let by_name = || SETTINGS_ENDINGS.iter().any(|ending| class.name.ends_with(ending)).then(String::new);
        let settings = prefix.or(settings).or_else(by_name);
        Rc::new(Object {
            class,
            is_exact,
            hole,
            fields: RefCell::default(),
            variant: Cell::new(""),
            is_argument: false,
            settings,
        })
    }

    /// An instance of `class` or of a subclass, of which nothing else is known.
    pub fn some_instance(&mut self, class: ClassRef<'p>, hole: Hole<'p>) -> Value<'p> {
        Value::Object(self.object(class, false, hole, None))
    }

    /// `this` for a member of the class `owner` that is run with no caller.
    pub fn this_for(&mut self, file: &'p File<'p>, owner: &'p str, is_static: bool) -> Option<Value<'p>> {
        let class = self.project.owner(file, owner)?;
        let hole = Hole { origin: Origin::Instance, ..Hole::default() };
        Some(if is_static { Value::Class(class) } else { self.some_instance(class, hole) })
    }

    pub(super) fn set_field(&mut self, object: &Object<'p>, name: &'p str, value: Value<'p>) {
        // An object that stands for many says nothing about one of them, and neither does a change after its making.
        if object.is_exact {
            let mut fields = object.fields.borrow_mut();
            match fields.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => *known = Thunk::Any(vec![known.clone(), value]).into(),
                None => fields.push((name, value)),
            }
        }
    }

    /// `object.name`.
    pub(super) fn object_member(&mut self, object: &Rc<Object<'p>>, name: &'p str) -> Value<'p> {
        let (this, lineage) = (Value::Object(object.clone()), self.project.lineage(object.class));
        let method = self.project.methods(&lineage.classes, name).first().copied();
        match (method, name) {
            (Some(getter), _) if getter.is_getter => match self.is_overridden(object, name) {
                true => self.of_each_instance(object, name).unwrap_or_else(|| this.derived(name)),
                false => self.invoke_with(getter, Some(this), Vec::new()),
            },
            (Some(method), _) if self.project.field(object.class, name).is_none() => function_value(method, Some(this)),
            (_, "__class__" | "constructor") => self.class_of(object),
            _ => self.field(object, name),
        }
    }

    /// The object's class, unless it may be a subclass.
    pub(super) fn class_of(&mut self, object: &Rc<Object<'p>>) -> Value<'p> {
        match object.is_exact || self.project.descendants(object.class).is_empty() {
            true => Value::Class(object.class),
            false => Hole { name: "className", ..object.hole }.into(),
        }
    }

    /// Whether the object may be of a subclass that has a member of this name of its own.
    fn is_overridden(&self, object: &Object<'p>, name: &str) -> bool {
        let has_own = |class: &ClassRef<'p>| {
            let module = class.file.module();
            module.variables_of(class.name, name).next().is_some()
                || module.functions_of(class.name, name).next().is_some()
        };
        !object.is_exact && self.project.descendants(object.class).iter().any(has_own)
    }

    pub(super) fn field(&mut self, object: &Rc<Object<'p>>, name: &'p str) -> Value<'p> {
        let variable = self.project.field(object.class, name).map(|(_, variable)| variable);
        let hole = Hole { name, origin: object.hole.origin, ..Hole::default() };
        let known = object.fields.borrow().iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone());
        let known = known.map(|known| self.force(&known));
        // A field that starts as null gets its value later, as a client does when it connects.
        if matches!(known, Some(Value::Null)) {
            object.fields.borrow_mut().retain(|(known, _)| *known != name);
        } else if let Some(known) = known {
            let is_fixed = match object.class.kind {
                ClassKind::Enum => !object.is_argument || (may_name_key(name) && name != "name"),
                _ => may_name_key(name),
            };
            let known = match known {
                // The code of an enum's constant is one of the values of a parameter.
                Value::Number(code) if object.class.kind == ClassKind::Enum => {
                    Value::Number(Amount { parameter: name, ..code })
                }
                // What a constructor was given for a prefix is fixed text, wherever it comes to stand.
                Value::Text(pieces) if is_fixed => Value::Text(Rc::new(Piece::flat(&pieces))),
                other => other,
            };
            return self.declared_as(vec![known], hole, variable);
        }
        // Whatever asks for the field while it is being worked out finds this.
        let slot = object.fields.borrow().len();
        object.fields.borrow_mut().push((name, hole.into()));
        let value = self.unset_field(object, hole, variable);
        if !self.spend(0) {
            object.fields.borrow_mut().retain(|(known, _)| *known != name);
        } else if let Some(field) = object.fields.borrow_mut().get_mut(slot) {
            field.1 = value.clone();
        }
        value
    }

    /// A field that the object was not seen to be given.
    fn unset_field(&mut self, object: &Rc<Object<'p>>, hole: Hole<'p>, variable: Option<VariableRef<'p>>) -> Value<'p> {
        let (name, this) = (hole.name, Value::Object(object.clone()));
        let may_matter = may_name_key(name) || may_name_time(name);
        if (may_matter || variable.is_some_and(|it| it.type_name.is_empty()))
            && !self.hides_fields(object)
            && self.is_overridden(object, name)
        {
            return self.of_each_instance(object, name).unwrap_or(hole.into());
        }
        if let Some(InFile { file, item }) = variable.filter(|variable| variable.is_static) {
            return self.shared_variable(file, item.owner, name);
        }
        if let Some(setting) = variable.and_then(|variable| self.setting_of_field(object, variable)) {
            return self.declared_as(vec![setting], hole, variable);
        }
        // An ordinary field's first value, such as a count of 0, is only one of many.
        let is_kept = |it: &VariableRef<'p>| {
            let is_made_here = matches!(it.value, Some(Expr::Call(_)));
            let is_default = may_matter && !matches!(hole.origin, Origin::Parameter { .. });
            // A name in capitals, or a text with a separator, is a constant that lacks the keyword.
            let is_meant_to_stay = matches!(&it.value, Some(Expr::Text(text)) if text.contains(':'))
                || (it.value.is_some() && !it.name.contains(char::is_lowercase));
            // An element of an annotation that is empty by default is there to be filled in.
            let awaits_text = object.class.kind == ClassKind::Annotation
                && matches!(&it.value, Some(Expr::Template(parts)) if parts.is_empty());
            ((it.is_constant || is_meant_to_stay || is_default) && !awaits_text)
                || object.settings.is_some()
                || Annotation::find(&it.annotations, "Value").is_some()
                || is_made_here
        };
        let mut values: Vec<_> =
            variable.filter(is_kept).and_then(|it| self.first_value(it, Some(this.clone()))).into_iter().collect();
        let is_untyped = variable.is_none_or(|variable| variable.type_name.is_empty());
        let classes = &self.project.lineage(object.class).classes;
        let functions = classes.iter().flat_map(|&InFile { file, item: class }| {
            let own = file.module().functions.iter().filter(move |function| function.owner == class.name);
            own.map(move |item| InFile { file, item })
        });
        let is_wanted = |function: &FunctionRef<'p>| match function.name {
            CONSTRUCTOR => !object.is_exact,
            // A plain setter says nothing, unless it is how a setting comes in.
            name if name.starts_with("set") && function.parameters.len() == 1 => {
                Annotation::find(&function.annotations, "Value").is_some()
            }
            _ => may_matter || is_untyped,
        };
        if self.spend(classes.iter().map(|class| class.file.module().functions.len() / 16).sum()) {
            values.extend(self.assigned(functions.filter(is_wanted), name, Some(&this), hole.origin));
        }
        let is_open = values.is_empty() || values.iter().any(is_open);
        let may_differ = object.class.kind == ClassKind::Enum || (may_matter && name != "name");
        if let Some(value) = (is_open && may_differ).then(|| self.of_each_instance(object, name)).flatten() {
            return value;
        }
        // A client or a pool that is passed around has one prefix and one TTL, whoever passes it.
        if is_open
            && may_matter
            && matches!(hole.origin, Origin::Parameter { .. })
            && object.class.kind == ClassKind::Concrete
        {
            let any = self.some_instance(object.class, Hole::default());
            let value = self.force(&Thunk::Member(any, name, object.class.file).into());
            if value.constant().is_some() || matches!(value, Value::Number(_) | Value::Duration(_)) {
                return value;
            }
        }
        match self.declared_as(values, hole, variable) {
            // A collaborator that was injected is the same whoever holds it.
            Value::Object(other)
                if !other.is_exact
                    && !may_matter
                    && other.hole.origin == Origin::Instance
                    && !is_options(other.class) =>
            {
                Value::Object(self.object(other.class, false, Hole { name, ..Hole::default() }, other.settings.clone()))
            }
            value => value,
        }
    }

    /// Whether a subclass's field of the same name is another field, as in Java.
    fn hides_fields(&self, object: &Object<'p>) -> bool {
        object.class.file.language.habits.has_implicit_this
    }

    /// What the settings files give to a field of a class of settings.
    fn setting_of_field(&mut self, object: &Object<'p>, variable: VariableRef<'p>) -> Option<Value<'p>> {
        let tag =
            SETTINGS_TAGS.iter().find_map(|tag| Annotation::find(&variable.item.annotations, tag)?.element(&["value"]));
        let name = match tag {
            Some(Expr::Text(tag)) => tag.split(',').next().unwrap_or_default(),
            _ => variable.name,
        };
        let outer = object.settings.as_deref().or(tag.map(|_| ""))?;
        let path = format!("{outer}.{name}").trim_start_matches('.').to_owned();
        if let Value::Object(inner) = self.typed(Hole::default(), variable.item.type_name, variable.file)
            && (inner.settings.is_some() || tag.is_some() || !outer.is_empty())
            && inner.class.kind == ClassKind::Concrete
        {
            let is_own = Annotation::find(&inner.class.annotations, "ConfigurationProperties").is_some();
            return (!is_own).then(|| Value::Object(self.object(inner.class, false, Hole::default(), Some(path))));
        }
        // With no prefix, a field as plain as `name` would match settings that are about anything.
        let is_telling = !outer.is_empty() || (name != "name" && (may_name_key(name) || may_name_time(name)));
        self.project.settings.get_by_ending(variable.file.path, &path).filter(|_| is_telling).map(setting_value)
    }

    /// The member `name` of each instance that the object may be, unless its callers or its subclasses will tell.
    fn of_each_instance(&mut self, object: &Object<'p>, name: &'p str) -> Option<Value<'p>> {
        (!object.is_exact && object.hole.origin == Origin::Elsewhere).then_some(())?;
        let instances = self.instances(object.class);
        let values: Vec<_> = instances
            .iter()
            .map(|(instance, _)| Thunk::Member(instance.clone(), name, object.class.file).into())
            .collect();
        (!values.is_empty()).then(|| self.force(&Thunk::Any(values).into()))
    }

    /// `new Class(arguments)`, or with no arguments given, an instance that a framework makes.
    pub(super) fn construct(&mut self, class: ClassRef<'p>, arguments: Option<&[Passed<'p>]>) -> Value<'p> {
        let object = self.object(class, true, Hole { name: class.item.name, ..Hole::default() }, None);
        let lineage = self.project.lineage(class);
        let constructors = self.project.methods(&lineage.classes, CONSTRUCTOR);
        let this = Value::Object(object.clone());
        let Some(arguments) = arguments else {
            constructors
                .first()
                .into_iter()
                .for_each(|&it| _ = self.run_uncalled(&closure(it, Some(this.clone())), Some(Origin::Elsewhere)));
            return this;
        };
        let is_own = |constructor: &&FunctionRef<'p>| {
            constructor.owner == class.name || !class.file.language.habits.has_implicit_this
        };
        let constructors: Vec<_> = constructors.iter().filter(is_own).copied().collect();
        match self
            .overload(&constructors, arguments)
            .filter(|it| it.parameters.len() >= arguments.len() || it.parameters.iter().any(|it| it.is_rest))
        {
            Some(constructor) => _ = self.invoke_with(constructor, Some(this.clone()), arguments.to_vec()),
            // Lombok, records and dataclasses make a constructor from the fields.
            None => {
                let mut fields: Vec<_> = self.project.own_fields(class).filter(|field| !field.is_static).collect();
                if fields.len() > arguments.len()
                    && fields.iter().any(|field| field.is_constant && field.value.is_none())
                {
                    fields.retain(|field| field.is_constant && field.value.is_none());
                }
                for (index, argument) in arguments.iter().enumerate() {
                    let by_position = fields.get(index).map(|field| field.item.name);
                    let name = if argument.name.is_empty() { by_position } else { Some(argument.name) };
                    name.into_iter().for_each(|name| self.set_field(&object, name, argument.value.clone()));
                }
            }
        }
        this
    }

    /// A struct literal: an object if its type is the project's, and else a map.
    pub(super) fn build_struct(
        &mut self,
        file: &'p File<'p>,
        type_name: &'p str,
        entries: Vec<(Value<'p>, Value<'p>)>,
    ) -> Value<'p> {
        let class = match self.typed(Hole::default(), type_name, file) {
            Value::Object(object) => object.class,
            client @ Value::Client(_) => return client,
            _ if type_name.ends_with("Builder") || type_name.ends_with("Buffer") => return Value::text(""),
            _ => return Value::map(entries),
        };
        let object = self.object(class, true, Hole { name: class.item.name, ..Hole::default() }, None);
        let mut in_order = self.project.own_fields(class).map(|field| field.item.name);
        for (key, value) in entries {
            let name = key.constant().map(|name| self.project.keep(&name)).or_else(|| in_order.next());
            name.into_iter().for_each(|name| self.set_field(&object, name, value.clone()));
        }
        Value::Object(object)
    }

    /// The client that an object of this class is, by what it extends or by its name.
    pub(super) fn client_behind(&self, class: ClassRef<'p>) -> Option<Value<'p>> {
        let inherited = self.project.lineage(class).libraries.iter().find_map(|path| redis::of_path(path));
        inherited.or(redis::of_name(class.name)).map(|client| Value::client(client, true))
    }

    /// Each instance of `class` and its subclasses that the project makes, with where it is made.
    pub fn instances(&mut self, class: ClassRef<'p>) -> Vec<(Value<'p>, Site<'p>)> {
        if let Some(known) = self.instances.get(&class) {
            return known.clone();
        }
        self.instances.insert(class, Vec::new());
        let (mut all, descendants) = (Vec::new(), self.project.descendants(class));
        for &own in [class].iter().chain(descendants).filter(|class| class.kind != ClassKind::Abstract) {
            let found = if own.kind == ClassKind::Enum { self.constants(own) } else { self.constructed(own) };
            if found.is_empty() && (own != class || descendants.is_empty()) {
                all.push((self.quietly(|machine| machine.construct(own, None)), Site::new(own.file, own.span)));
            }
            all.extend(found);
        }
        all.truncate(super::value::MAX_CHOICES);
        // What was cut short is not remembered.
        match self.spend(0) {
            true => self.instances.insert(class, all.clone()),
            false => self.instances.remove(&class),
        };
        all
    }

    /// The constants of an enum.
    pub(super) fn constants(&mut self, class: ClassRef<'p>) -> Vec<(Value<'p>, Site<'p>)> {
        let fields = self
            .project
            .own_fields(class)
            .filter(|field| field.type_name.is_empty() || (field.is_static && field.type_name == class.name));
        let fields = fields.take(super::value::MAX_CHOICES);
        fields
            .map(|field| {
                (self.shared_variable(class.file, class.item.name, field.item.name), Site::new(class.file, field.span))
            })
            .collect()
    }

    /// Runs the functions that construct `class`, and their callers too where those pass in what it is made of.
    fn constructed(&mut self, class: ClassRef<'p>) -> Vec<(Value<'p>, Site<'p>)> {
        let (mut makers, mut found) = (vec![(class.item.name, "")], Vec::new());
        let mut name_index = 0;
        while let Some(&(name, owner)) = makers.get(name_index).filter(|_| name_index <= MAX_FACTORIES) {
            name_index += 1;
            let words = &self.project.words;
            let files = self.project.akin(class.file, words.mentioning(name));
            let files = files.filter(|file| !file.is_test && (owner.is_empty() || words.mentions(file.id, owner)));
            let is_called = |file: &&'p File<'p>| {
                let follows =
                    |(at, _)| file.text[at + name.len()..].trim_start_matches(' ').starts_with(['(', '{', '<', '[']);
                file.id == class.file.id || file.text.match_indices(name).any(follows)
            };
            let functions = files.take(MAX_CONSTRUCTING_FILES).filter(is_called).flat_map(|file| {
                // Nearly every function calls some `new`, so a name like that counts only after its class's.
                let is_meant = move |text: &str| {
                    owner.is_empty()
                        || name.len() > 6
                        || [".", "::"].iter().any(|dot| text.contains(&format!("{owner}{dot}{name}")))
                };
                let functions = file.module().functions.iter();
                let functions =
                    functions.filter(move |it| !it.is_closure && it.calls(name) && is_meant(file.slice(it.span)));
                functions.map(move |item| InFile { file, item })
            });
            let search = Search {
                constructed: Some(class),
                calls: makers.iter().map(|(name, _)| *name).collect(),
                ..Search::default()
            };
            let made = self.searching(search, |machine| {
                for function in functions {
                    let this = match machine.this_for(function.file, function.item.owner, function.is_static) {
                        Some(Value::Object(this)) => Some(machine.some_instance(this.class, Hole::default())),
                        other => other,
                    };
                    machine.run_uncalled(&closure(function, this), None);
                }
            });
            if name_index > 1 && !made.is_empty() {
                found.retain(|(_, _, factory)| *factory != Some((name, owner)));
            }
            for (instance, site) in made {
                let factory = self.factory_of(&instance);
                makers.extend(factory.filter(|factory| !makers.contains(factory)));
                found.push((instance, site, factory));
            }
        }
        found.into_iter().map(|(instance, site, _)| (instance, site)).collect()
    }

    /// The name and class of the function whose parameters fill those fields of an instance that can matter.
    fn factory_of(&mut self, instance: &Value<'p>) -> Option<(&'p str, &'p str)> {
        let Value::Object(object) = instance else { return None };
        let fields = object.fields.borrow().clone();
        let mut fields = fields.iter().filter(|(name, _)| may_name_key(name) || may_name_time(name));
        fields.find_map(|(_, value)| match self.force(value).hole().origin {
            Origin::Parameter { function, .. } => {
                Some((super::calls::called_as(function), function.item.owner)).filter(|it| !it.0.is_empty())
            }
            _ => None,
        })
    }

    /// Keeps `value` if it is an instance of the class that is being searched for.
    pub(super) fn offer_instance(&mut self, value: &Value<'p>, site: Site<'p>) {
        let wanted = self.search.constructed;
        if let Value::Object(object) = self.force(value)
            && Some(object.class) == wanted
            && object.is_exact
        {
            let site = self.trail.first().copied().unwrap_or(site);
            self.search.found.push((Value::Object(object), site));
        }
    }

    /// Does `work` quietly, and returns what it came across.
    pub(super) fn searching(&mut self, search: Search<'p>, work: impl FnOnce(&mut Self)) -> Vec<(Value<'p>, Site<'p>)> {
        let outer = std::mem::replace(&mut self.search, search);
        let (trail, closures, running) =
            (std::mem::take(&mut self.trail), std::mem::take(&mut self.closures), std::mem::take(&mut self.running));
        self.depth += 16;
        self.quietly(|machine| {
            work(machine);
            machine.run_leftover_closures();
        });
        self.depth -= 16;
        (self.trail, self.closures, self.running) = (trail, closures, running);
        std::mem::replace(&mut self.search, outer).found
    }
}

/// Whether some of a value is not known.
fn is_open(value: &Value<'_>) -> bool {
    value.choices().iter().any(|value| match value {
        Value::Unknown(_) | Value::Null => true,
        Value::Text(pieces) => !Piece::holes(pieces).is_empty(),
        Value::Object(object) => !object.is_exact,
        _ => false,
    })
}

/// Whether a type is an interface with fields and no methods, as the options of a constructor have in TypeScript.
fn is_options(class: ClassRef<'_>) -> bool {
    let module = class.file.module();
    class.kind == ClassKind::Abstract
        && module.variables.iter().any(|field| field.owner == class.name && !field.is_static)
        && module.functions.iter().all(|method| method.owner != class.name)
}
