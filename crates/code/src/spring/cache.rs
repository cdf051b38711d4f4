//! Spring Cache's annotations: `@Cacheable` and its kin.

use keyward_schema::Role;

use super::manager::Manager;
use crate::eval::value::{Thunk, Value};
use crate::eval::{Expiry, Machine, Results, Sighting};
use crate::file::{FunctionRef, Site};
use crate::ir::{Annotation, Variable};
use crate::redis::{Effect, Time};

const ANNOTATIONS: [(&str, Effect); 3] =
    [("Cacheable", Effect::Set), ("CachePut", Effect::Set), ("CacheEvict", Effect::Delete)];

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
    // Emptying a cache names no key.
    all_entries.is_none_or(|all| !matches!(all, Value::Bool(true))).then_some(())?;
    let key = match (key.map(|key| key.constant()), generator) {
        (Some(Some(text)), _) if !text.is_empty() => machine.expression(&text, Some(method), file),
        (Some(None), _) | (_, Some(_)) => Value::named("key"),
        _ => default_key(method),
    };
    for written in machine.items(&names.unwrap_or_else(Value::unknown)) {
        let written = machine.force(&written);
        let (name, own_ttl) = manager.split_name(machine, &written);
        let settings = manager.settings_of(machine, &name);
        let ttl = own_ttl.or_else(|| manager.ttl(machine, &settings, file)).filter(|_| effect == Effect::Set);
        let expiry = ttl.map_or(Expiry::None, |ttl| machine.expiry(Time::From(0, 0.001), &[ttl.into()], file));
        let (whole, sighting) = match manager.is_redisson {
            // Redisson keeps a cache in one hash, and expires its entries by itself.
            true => (
                name,
                Sighting::new(
                    annotation.name,
                    if effect == Effect::Set { Effect::Create } else { Effect::Change },
                    "hash",
                ),
            ),
            false => {
                let name = manager.renamed(machine, name);
                let prefix = machine.for_each(&name, |machine, name| manager.prefix(machine, &settings, name, file));
                let sighting =
                    Sighting { expiry, prefix: Some(Vec::new()), ..Sighting::new(annotation.name, effect, "string") };
                (Thunk::Template(vec![prefix, key.clone()]).into(), sighting)
            }
        };
        machine.note_keys(Site::new(file, annotation.span), &whole, &Sighting { role: Some(Role::Cache), ..sighting });
    }
    Some(())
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
