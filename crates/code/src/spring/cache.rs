//! Spring Cache: `@Cacheable` and its kin, and the caches that code gets from the manager by name.

use std::rc::Rc;

use keyward_schema::Role;

use super::manager::Manager;
use crate::eval::text::{Hole, Piece};
use crate::eval::value::{Invocation, Library, Thunk, Value};
use crate::eval::{Expiry, Machine, Results, Sighting, after_call};
use crate::file::{FunctionRef, Site};
use crate::ir::{Annotation, Variable};
use crate::redis::{Effect, Time};

const ANNOTATIONS: [(&str, Effect); 3] =
    [("Cacheable", Effect::Set), ("CachePut", Effect::Set), ("CacheEvict", Effect::Delete)];

/// The path of the type of a cache that code gets by name.
const CACHE: &str = "org.springframework.cache.Cache";

/// The uses of Redis that the caching annotations of one method make.
pub fn run<'p>(machine: &mut Machine<'_, 'p>, method: FunctionRef<'p>) -> Vec<Results<'p>> {
    let of_annotation =
        |annotation: &'p Annotation<'p>| {
            let (_, effect) = ANNOTATIONS.iter().find(|(name, _)| *name == annotation.name)?;
            Some(machine.task(Site::new(method.file, annotation.span), |machine| {
                _ = note(machine, method, annotation, *effect)
            }))
        };
    method.item.annotations.iter().filter_map(of_annotation).collect()
}

fn note<'p>(
    machine: &mut Machine<'_, 'p>,
    method: FunctionRef<'p>,
    annotation: &'p Annotation<'p>,
    effect: Effect,
) -> Option<()> {
    let (file, class) = (method.file, machine.project.owner(method.file, method.item.owner)?);
    let defaults = Annotation::find(&class.item.annotations, "CacheConfig");
    let element = |names: &[&'p str]| {
        [Some(annotation), defaults]
            .into_iter()
            .flatten()
            .find_map(|it| machine.element(file, class.item.name, it, names))
    };
    let [names, key, generator, manager, all_entries] =
        [&["value", "cacheNames"][..], &["key"], &["keyGenerator"], &["cacheManager"], &["allEntries"]].map(element);
    let manager = Manager::find(machine, file, manager.and_then(|name| name.constant()))?;
    let key = match (key.map(|key| key.constant()), generator) {
        _ if matches!(all_entries, Some(Value::Bool(true))) => None,
        (Some(Some(text)), _) if !text.is_empty() => Some(machine.expression(&text, Some(method), file)),
        (Some(None), _) | (_, Some(_)) => Some(Value::named("key")),
        _ => Some(default_key(method)),
    };
    let (site, sighting) = (Site::new(file, annotation.span), Sighting::new(annotation.name, effect, "string"));
    for name in machine.items(&names.unwrap_or_else(Value::unknown)) {
        note_entry(machine, &manager, &name, key.as_ref(), site, sighting.clone());
    }
    Some(())
}

/// `manager.getCache(name)`, or a method of the cache that it gives.
pub fn call<'p>(machine: &mut Machine<'_, 'p>, receiver: &Value<'p>, call: &Rc<Invocation<'p>>) -> Option<Value<'p>> {
    let file = call.scope.file;
    if call.name == "getCache" && call.arguments.len() == 1 && !call.is_super {
        let is_springs = ["springframework.cache.", "RedisCacheManager"].iter().any(|sign| file.text.contains(sign));
        let cache = Library { path: CACHE.into(), calls: Rc::default(), hole: Hole::default() };
        return is_springs.then(|| after_call(&cache, call, Hole::default()));
    }
    let Value::Library(cache) = receiver else { return None };
    let name = cache.calls.borrow().first().filter(|it| cache.path == CACHE && it.name == "getCache")?.argument(0);
    let effect = match (call.name, call.arguments.len()) {
        ("put" | "putIfAbsent", 2) => Effect::Set,
        // With a loader, it writes what was not there.
        ("get", 2) if call.callback().is_some() => Effect::Set,
        ("get", 1..) => Effect::Read,
        ("evict" | "evictIfPresent", 1) | ("clear" | "invalidate", 0) => Effect::Delete,
        _ => return Some(Value::named(call.name)),
    };
    if let Some(manager) = Manager::find(machine, file, None) {
        let (key, sighting) = (call.positional().next(), Sighting::new(call.name, effect, "string"));
        machine.for_each(&name, |machine, name| {
            note_entry(machine, &manager, name, key, call.site(), sighting.clone());
            Value::Null
        });
    }
    Some(Value::named(call.name))
}

/// Notes a use of one entry in the cache of this name, or with no key, of all its entries.
fn note_entry<'p>(
    machine: &mut Machine<'_, 'p>,
    manager: &Manager<'p>,
    written: &Value<'p>,
    key: Option<&Value<'p>>,
    site: Site<'p>,
    sighting: Sighting<'p>,
) {
    let (written, file, effect) = (machine.force(written), site.file, sighting.effect);
    let sighting = Sighting { role: Some(Role::Cache), ..sighting };
    // With no name, what the manager adds would pass for the fixed text of a family.
    if machine.spellings(&written, true).iter().all(|pieces| Piece::known_text(pieces).is_empty()) {
        return machine.note_keys(site, &written, &sighting);
    }
    let (name, own_ttl) = manager.split_name(machine, &written);
    if manager.is_redisson {
        // Redisson keeps a cache in one hash, and expires its entries by itself.
        let effect = match effect {
            Effect::Set => Effect::Create,
            Effect::Delete if key.is_some() => Effect::Change,
            other => other,
        };
        return machine.note_keys(site, &name, &Sighting { effect, value_type: "hash", ..sighting });
    }
    let settings = manager.settings_of(machine, &name);
    let ttl = own_ttl.or_else(|| manager.ttl(machine, &settings, file)).filter(|_| effect == Effect::Set);
    let expiry = ttl.map_or(Expiry::None, |ttl| machine.expiry(Time::From(0, 0.001), &[ttl.into()], file));
    let name = manager.renamed(machine, name);
    let prefix = machine.for_each(&name, |machine, name| manager.prefix(machine, &settings, name, file));
    let mut whole = Value::from(Thunk::Template(vec![prefix, key.cloned().unwrap_or(Value::text("*"))]));
    if key.is_none() {
        let names = machine.listed(&whole);
        whole = Thunk::Any(machine.items(&names)).into();
    }
    machine.note_keys(site, &whole, &Sighting { expiry, prefix: Some(Vec::new()), ..sighting });
}

/// The key of a method with no `key`: its one argument, or else `SimpleKey [a,b]`.
fn default_key<'p>(method: FunctionRef<'p>) -> Value<'p> {
    match method.item.parameters[..] {
        [] => Value::text("SimpleKey []"),
        [Variable { name, type_name, .. }] => {
            Thunk::Held { value: Value::unknown(), name, type_name, file: method.file, is_parameter: false }.into()
        }
        // Spring's releases differ in what they put between the arguments, so those count as one part.
        _ => Thunk::Template(vec![Value::text("SimpleKey ["), Value::named("arguments"), Value::text("]")]).into(),
    }
}
