//! Spring's cache manager, which decides whether a cache is in Redis, and with which prefix and TTL.

use std::rc::Rc;

use crate::eval::text::{Hole, Origin, Piece};
use crate::eval::value::{Invocation, Passed, Scope, Thunk, Value};
use crate::eval::{Machine, closure};
use crate::file::{File, FunctionRef, InFile};
use crate::ir::{Annotation, CONSTRUCTOR};
use crate::layout;
use crate::project::Project;
use crate::redis::mentions_redis;

/// A file that declares a bean for caching names one of these.
const BEAN_TYPES: [&str; 6] = [
    "CacheManager",
    "RedisCacheManager",
    "CaffeineCacheManager",
    "RedissonSpringCacheManager",
    "RedisCacheConfiguration",
    "RedisCacheManagerBuilderCustomizer",
];

/// The calls that set up a `RedisCacheConfiguration`.
type Calls<'p> = Vec<Rc<Invocation<'p>>>;

/// A cache manager that keeps its caches in Redis.
#[derive(Default)]
pub struct Manager<'p> {
    pub is_redisson: bool,
    /// The manager, if it is of a class of the project's.
    own: Option<Value<'p>>,
    /// Whether the project has no bean for it, so that a library may have set it up.
    is_unseen: bool,
    defaults: Calls<'p>,
    /// The caches that have settings of their own.
    by_name: Vec<(Value<'p>, Value<'p>)>,
}

/// The bean methods that may concern the caches of `file`: those of this name first, then the nearest, then the primary.
fn beans_for<'p>(project: &'p Project<'p>, file: &'p File<'p>, name: Option<&str>) -> Vec<FunctionRef<'p>> {
    let module = |path: &str| format!("{}.", path.split("src/").next().unwrap_or_default());
    let files = BEAN_TYPES.iter().flat_map(|word| project.akin(file, project.words.mentioning(word)));
    let files = files.filter(|file| !file.is_test && project.words.mentions(file.id, "Bean"));
    let methods = files.flat_map(|file| file.module().functions.iter().map(move |item| InFile { file, item }));
    let mut beans: Vec<_> = methods.filter(|it| Annotation::find(&it.annotations, "Bean").is_some()).collect();
    beans.sort_by_key(|bean| {
        let is_named = |name: &str| bean.name == name || bean.file.slice(bean.span).contains(&format!("\"{name}\""));
        let nearness = layout::shared_folders(&module(file.path), &module(bean.file.path));
        (
            !name.is_some_and(is_named),
            std::cmp::Reverse(nearness),
            Annotation::find(&bean.annotations, "Primary").is_none(),
        )
    });
    beans
}

fn is_in_redis<'p>(project: &'p Project<'p>, file: &File<'p>, bean: Option<FunctionRef<'p>>) -> bool {
    let setting =
        |name| project.settings.get(file.path, name).and_then(|values| values.first().map(|it| it.to_lowercase()));
    match (bean, setting("spring.cache.type")) {
        (Some(bean), _) => {
            let source = bean.file.slice(bean.span);
            let is_local = ["Caffeine", "ConcurrentMap", "EhCache", "JCache"].iter().any(|kind| source.contains(kind));
            mentions_redis(source) || (!is_local && mentions_redis(bean.file.text))
        }
        (None, Some(kind)) => kind == "redis",
        // Spring Boot picks Redis if that is there.
        (None, None) => {
            let is_named = |word| !project.words.mentioning(word).is_empty();
            ["RedisTemplate", "StringRedisTemplate", "RedisCacheConfiguration"].into_iter().any(is_named)
                || ["spring.redis.host", "spring.data.redis.host", "spring.data.redis.url"]
                    .into_iter()
                    .any(|name| setting(name).is_some())
        }
    }
}

impl<'p> Manager<'p> {
    /// The manager that serves the code of `file`. `None` if its caches are not in Redis.
    pub fn find(machine: &mut Machine<'_, 'p>, file: &'p File<'p>, name: Option<String>) -> Option<Self> {
        let (project, beans) = (machine.project, beans_for(machine.project, file, name.as_deref()));
        let bean = |ending: &str| beans.iter().find(|bean| bean.returns.ends_with(ending)).copied();
        let mut manager = is_in_redis(project, file, bean("CacheManager")).then(Self::default)?;
        for bean in ["RedisCacheConfiguration", "BuilderCustomizer", "CacheManager"].into_iter().filter_map(bean) {
            let this =
                project.owner(bean.file, bean.item.owner).map(|class| machine.some_instance(class, Hole::default()));
            let mut value =
                machine.quietly(|machine| machine.run_uncalled(&closure(bean, this), Some(Origin::Elsewhere)));
            if let function @ Value::Function(_) = machine.force(&value) {
                value = call(machine, function, "", Value::library("RedisCacheManagerBuilder"), file);
            }
            manager.read(machine, &value, 0);
        }
        let classes =
            if let Some(Value::Object(own)) = &manager.own { &project.lineage(own.class).classes[..] } else { &[] };
        let source = bean("CacheManager").map_or("", |bean| bean.file.slice(bean.span));
        manager.is_redisson = source.contains("RedissonSpringCacheManager")
            || classes.iter().any(|class| class.file.text.contains("RedissonCache"));
        manager.is_unseen = bean("CacheManager").is_none();
        Some(manager)
    }

    /// Collects the settings from all that went into a bean.
    fn read(&mut self, machine: &mut Machine<'_, 'p>, value: &Value<'p>, depth: usize) {
        let whole = machine.force(value);
        for value in whole.choices().iter().filter(|_| depth < 5) {
            match value {
                Value::Object(object) if object.is_exact && depth == 0 => {
                    self.own = Some(value.clone());
                    let passed_on =
                        object.fields.borrow().iter().find(|(name, _)| *name == CONSTRUCTOR).map(|it| it.1.clone());
                    passed_on
                        .map(|list| machine.items(&list))
                        .iter()
                        .flatten()
                        .for_each(|it| self.read(machine, it, 1));
                }
                Value::Map(entries) => self.by_name.extend(entries.borrow().iter().cloned()),
                Value::Library(library) if library.path.contains("RedisCacheConfiguration") => {
                    return self.defaults.extend(settings_in(machine, &whole));
                }
                Value::Library(library) if library.path.contains("CacheManager") => {
                    for call in library.calls.borrow().clone() {
                        match call.name {
                            "withCacheConfiguration" => self.by_name.push((call.argument(0), call.argument(1))),
                            _ => call.positional().for_each(|argument| self.read(machine, argument, depth + 1)),
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// A cache's name and TTL. Managers other than Spring's own commonly read both from a name such as `users#30m`.
    pub fn split_name(&self, machine: &mut Machine<'_, 'p>, name: &Value<'p>) -> (Value<'p>, Option<Value<'p>>) {
        let (Value::Text(pieces), true, Some(text)) = (name, self.own.is_some() || self.is_unseen, name.constant())
        else {
            return (name.clone(), None);
        };
        let Some((bare, rest)) = text.split_once('#') else { return (name.clone(), None) };
        let constant = Piece::leaves(pieces)
            .first()
            .and_then(|it| if let Piece::Literal(_, constant) = it { *constant } else { None });
        let ttl = machine.duration_in(&Value::text(rest.split('#').next().unwrap_or(rest).to_owned()));
        (Value::Text(Rc::new(vec![Piece::Literal(bare.to_owned().into(), constant)])), ttl)
    }

    /// The name as the project's own `getCache` passes it on, such as with a tenant after it.
    pub fn renamed(&self, machine: &mut Machine<'_, 'p>, name: Value<'p>) -> Value<'p> {
        let Some(this @ Value::Object(own)) = &self.own else { return name };
        let cache = call(machine, this.clone(), "getCache", name.clone(), own.class.file);
        let passed = |cache: &Value<'p>| {
            if let Value::Library(it) = cache { Some(it.calls.borrow().first()?.argument(0)) } else { None }
        };
        let names: Vec<_> = machine.force(&cache).choices().iter().filter_map(passed).collect();
        let names = machine.force(&Thunk::Any(names).into());
        // The name that was passed in is fixed text of the key, wherever it comes to stand.
        let flat = |it: &Value<'p>| {
            if let Value::Text(pieces) = it { Some(Value::Text(Rc::new(Piece::flat(pieces)))) } else { None }
        };
        let names: Vec<_> = names.choices().iter().filter_map(flat).collect();
        if names.is_empty() { name } else { Value::any_of(names) }
    }

    /// The calls that set up the cache of this name.
    pub fn settings_of(&self, machine: &mut Machine<'_, 'p>, name: &Value<'p>) -> Calls<'p> {
        let own = self.by_name.iter().find(|(known, _)| machine.equality(known, name) == Some(true));
        own.map_or_else(|| self.defaults.clone(), |(_, settings)| settings_in(machine, settings))
    }

    pub fn ttl(&self, machine: &mut Machine<'_, 'p>, settings: &Calls<'p>, file: &'p File<'p>) -> Option<Value<'p>> {
        let given = settings.iter().rfind(|call| call.name == "entryTtl").map(|call| machine.force(&call.argument(0)));
        if matches!(given, Some(Value::Duration(_))) || (given.is_none() && !settings.is_empty()) {
            return given;
        }
        match machine.setting(file, "spring.cache.redis.time-to-live", None) {
            Value::Unset(_) => given,
            setting => machine.duration_in(&setting).or(Some(setting)),
        }
    }

    /// What stands before the key of an entry in the cache `name`.
    pub fn prefix(
        &self,
        machine: &mut Machine<'_, 'p>,
        settings: &Calls<'p>,
        name: &Value<'p>,
        file: &'p File<'p>,
    ) -> Value<'p> {
        let standard = |start| Value::from(Thunk::Template(vec![start, name.clone(), Value::text("::")]));
        let configured = match machine.setting(file, "spring.cache.redis.key-prefix", None) {
            Value::Unset(_) => Value::text(""),
            prefix => prefix,
        };
        let is_off = matches!(machine.setting(file, "spring.cache.redis.use-key-prefix", None), Value::Bool(false));
        let Some(last) = settings.iter().rfind(|call| call.name.to_lowercase().contains("prefix")) else {
            return if is_off { Value::text("") } else { standard(configured) };
        };
        match (last.name, machine.force(&last.argument(0))) {
            ("disableKeyPrefix", _) => Value::text(""),
            ("prefixKeysWith", prefix @ Value::Text(_)) => prefix,
            ("prefixCacheNameWith", prefix @ Value::Text(_)) => standard(prefix),
            (_, function @ Value::Function(_)) => {
                // A hole of an origin that no other has here stands in for the name, to show where that goes.
                let computed =
                    call(machine, function, "", Hole { origin: Origin::Scan, ..Hole::default() }.into(), file);
                let spellings = machine.spellings(&computed, true);
                let Some(pieces) = spellings.iter().min_by_key(|pieces| Piece::holes(pieces).len()) else {
                    return standard(configured);
                };
                let part = |piece: &Piece<'p>| match piece {
                    Piece::Hole(hole) if hole.origin == Origin::Scan => name.clone(),
                    _ => Value::Text(Rc::new(vec![piece.clone()])),
                };
                let start = Some(configured).filter(|_| spellings.len() > 1);
                Thunk::Template(start.into_iter().chain(Piece::leaves(pieces).into_iter().map(part)).collect()).into()
            }
            _ => standard(configured),
        }
    }
}

/// The calls that make a configuration. Switching the prefix off counts only if that happens on every path.
fn settings_in<'p>(machine: &mut Machine<'_, 'p>, configuration: &Value<'p>) -> Calls<'p> {
    let calls = |it: &Value<'p>| if let Value::Library(it) = it { Some(it.calls.borrow().clone()) } else { None };
    let ways: Vec<_> = machine.force(configuration).choices().iter().filter_map(calls).collect();
    let is_always_off = ways.iter().all(|calls| calls.iter().any(|call| call.name == "disableKeyPrefix"));
    ways.into_iter().flatten().filter(|call| is_always_off || call.name != "disableKeyPrefix").collect()
}

/// Calls the method `name` of `receiver`, or with no name the receiver itself, for its value.
fn call<'p>(
    machine: &mut Machine<'_, 'p>,
    receiver: Value<'p>,
    name: &'p str,
    argument: Value<'p>,
    file: &'p File<'p>,
) -> Value<'p> {
    let scope = machine.enter(Scope::new(file, "", None));
    let arguments = vec![Passed::from(argument)];
    Thunk::Call(Rc::new(Invocation {
        receiver: Some(receiver),
        name,
        arguments,
        is_super: false,
        span: Default::default(),
        scope,
    }))
    .into()
}
