//! JetCache's annotations. A key is the area's prefix, the cache's name and the entry's key, with nothing between them.

use keyward_schema::Role;

use crate::eval::value::{Thunk, Value};
use crate::eval::{Expiry, Machine, Results, Sighting};
use crate::file::{FunctionRef, Site};
use crate::ir::Annotation;
use crate::redis::{Effect, Time};

/// `@CacheUpdate` gives an entry the TTL of the `@Cached` that declares its cache, so it never drops one.
const ANNOTATIONS: [(&str, Effect); 3] =
    [("Cached", Effect::Set), ("CacheUpdate", Effect::Create), ("CacheInvalidate", Effect::Delete)];

/// The uses of Redis that these annotations on one method make.
pub fn run<'p>(machine: &mut Machine<'_, 'p>, method: FunctionRef<'p>) -> Vec<Results<'p>> {
    let of_annotation = |annotation: &'p Annotation<'p>| {
        let (_, effect) = ANNOTATIONS.iter().find(|(name, _)| *name == annotation.name)?;
        let is_meant = method.file.text.contains("jetcache");
        let site = Site::new(method.file, annotation.span);
        is_meant.then(|| machine.task(site, |machine| note(machine, method, annotation, *effect)))
    };
    method.item.annotations.iter().filter_map(of_annotation).collect()
}

fn note<'p>(machine: &mut Machine<'_, 'p>, method: FunctionRef<'p>, annotation: &'p Annotation<'p>, effect: Effect) {
    let file = method.file;
    let [name, key, expire, unit, place] = ["name", "key", "expire", "timeUnit", "cacheType"]
        .map(|name| machine.element(file, method.item.owner, annotation, &[name]));
    if matches!(place, Some(Value::Library(place)) if place.path.ends_with("LOCAL")) {
        return;
    }
    let [prefix, default_ttl] = ["keyPrefix", "expireAfterWriteInMillis"]
        .map(|name| machine.setting(file, &format!("jetcache.remote.default.{name}"), Some(&Value::text(""))));
    let expiry = match expire {
        _ if effect != Effect::Set => Expiry::None,
        Some(count) => {
            let arguments: Vec<_> = [count].into_iter().chain(unit).map(Into::into).collect();
            machine.expiry(Time::From(0, 1.0), &arguments, file)
        }
        None => machine.expiry(Time::From(0, 0.001), &[default_ttl.into()], file),
    };
    let key = match key.and_then(|key| key.constant()) {
        Some(text) => machine.expression(&text, Some(method), file),
        None => Value::named("key"),
    };
    // The library makes up a name where none is given.
    let whole = match name {
        Some(name @ Value::Text(_)) => Thunk::Template(vec![prefix, name, key]).into(),
        _ => Value::named("name"),
    };
    let sighting = Sighting::new(annotation.name, effect, "string");
    let sighting = Sighting { expiry, role: Some(Role::Cache), prefix: Some(Vec::new()), ..sighting };
    machine.note_keys(Site::new(file, annotation.span), &whole, &sighting);
}
