//! Django's cache, whose settings say whether it is in Redis, and with which prefix and TTL.

use super::machine::Machine;
use super::value::{Invocation, Thunk, Value};
use crate::file::File;

/// The TTL of an entry, in seconds, where neither the call nor the settings give one.
const TIMEOUT: f64 = 300.0;

/// The default cache of a project.
pub struct DjangoCache<'p> {
    pub prefix: Value<'p>,
    /// In seconds.
    pub timeout: Value<'p>,
}

impl<'p> Machine<'_, 'p> {
    /// A variable of the project's settings module.
    pub(super) fn django_setting(&mut self, from: &'p File<'p>, name: &'p str) -> Value<'p> {
        let files = self.project.akin(from, self.project.words.mentioning(name));
        let files = files.filter(|file| file.path.contains("settings") && !file.is_test);
        let files: Vec<_> = files.filter(|file| file.module().variables_of("", name).next().is_some()).collect();
        match (name, files.first()) {
            // Each environment may have a module of its own, and only one of those may use Redis.
            ("CACHES", Some(_)) => Value::any_of(files.iter().take(8).map(|file| self.shared_variable(file, "", name))),
            (_, Some(file)) => self.shared_variable(file, "", name),
            (_, None) => Value::Unset(name),
        }
    }

    /// The cache that this call is made on. `None` if no settings put it in Redis.
    pub(super) fn django_cache(&mut self, call: &Invocation<'p>) -> Option<DjangoCache<'p>> {
        let caches = self.django_setting(call.scope.file, "CACHES");
        let defaults: Vec<_> =
            caches.choices().iter().filter_map(|it| self.option(std::slice::from_ref(it), &["default"])).collect();
        let is_redis = |backend: &Value<'p>| backend.constant().is_some_and(|it| it.to_lowercase().contains("redis"));
        let default = defaults.iter().flat_map(Value::choices).find(|default| {
            let backend = self.option(std::slice::from_ref(default), &["backend"]);
            backend.is_some_and(|backend| backend.choices().iter().any(is_redis))
        })?;
        let mut option = |name| self.option(std::slice::from_ref(default), &[name]);
        let start = option("keyprefix").unwrap_or(Value::text(""));
        let version = option("version").unwrap_or(Value::number(1.0));
        let timeout = option("timeout").unwrap_or(Value::number(TIMEOUT));
        let prefix = match option("keyfunction") {
            // What it makes of an empty key is what it puts before every key.
            Some(function @ Value::Function(_)) => {
                self.quietly(|machine| machine.apply(&function, &[Value::text(""), start, version], call))
            }
            _ => Thunk::Template(vec![start, Value::text(":"), version, Value::text(":")]).into(),
        };
        Some(DjangoCache { prefix, timeout })
    }
}
