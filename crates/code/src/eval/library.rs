//! The functions of standard and common libraries that keys and TTLs pass through.

use std::cell::RefCell;
use std::rc::Rc;

use keyward_core::units;

use super::machine::Machine;
use super::text::{Hole, Kind};
use super::value::{Amount, Connection, Invocation, Library, Thunk, Value};
use crate::ir::{Operator, Over};
use crate::redis::{self, Client, plain};
use crate::word_list::WordList;

/// How many calls on one library object are remembered.
const MAX_CALLS: usize = 64;

/// The functions that give their first argument back, as far as a key or a TTL is concerned.
static IDENTITIES: WordList = WordList::new(
    "str string valueof int integer number float float64 int32 int64 uint32 uint64 parseint parselong itoa atoi \
     formatint formatuint duration floor round ceil tonumber tointexact requirenonnull some ok from bytes freeze \
     resolve ofnullable list set tuple sorted ipairs pairs unpack cast",
);
/// The functions that read a setting or an environment variable by name.
static SETTING_READERS: WordList = WordList::new("getenv lookupenv config env");
/// The functions that give a random number between their arguments.
static RANDOMS: WordList =
    WordList::new("nextint nextlong randomint randomlong randint randrange uniform intn int63n int31n random");
/// The modules whose getters read a setting.
static SETTING_HOLDERS: WordList = WordList::new("environ env config viper nconf dotenv dotenvy System");

/// The seconds in the unit of time with this plain name.
fn unit(plain_name: &str) -> Option<f64> {
    Some(match plain_name.trim_end_matches('s') {
        "nanosecond" | "nano" => 1e-9,
        "millisecond" | "milli" => 0.001,
        "second" | "sec" => 1.0,
        "minute" | "min" => 60.0,
        "hour" => 3600.0,
        "day" => 86_400.0,
        "week" => 604_800.0,
        _ => return None,
    })
}

/// The punctuation that libraries keep under this name, as in `StrUtil.COLON`.
fn mark(name: &str) -> Option<&'static str> {
    Some(match name.trim_start_matches("C_") {
        "COLON" => ":",
        "UNDERLINE" | "UNDERSCORE" => "_",
        "DASH" | "DASHED" | "HYPHEN" => "-",
        "DOT" => ".",
        "SLASH" => "/",
        "COMMA" => ",",
        "AT" => "@",
        "EMPTY" => "",
        _ => return None,
    })
}

/// The value of a library's constant, such as `time.Minute` or `TimeUnit.DAYS`.
pub fn constant<'p>(path: &str) -> Option<Value<'p>> {
    let (owner, name) = path.rsplit_once('.')?;
    if let Some(mark) = mark(name) {
        return Some(Value::text(mark));
    }
    let is_time = owner == "time" || owner.ends_with("Unit");
    is_time.then(|| unit(&plain(name)))?.map(|seconds| Value::Duration(Amount::of(seconds)))
}

impl<'p> Machine<'_, 'p> {
    /// A call of something from a library, or of a method on what that gave.
    pub(super) fn library_call(&mut self, library: &Rc<Library<'p>>, call: &Rc<Invocation<'p>>) -> Value<'p> {
        let receiver = Value::Library(library.clone());
        if let Some(result) = self.redis_library_call(library, call) {
            return result;
        }
        if library.calls.borrow().is_empty() {
            let (owner, name) = match call.name {
                "" => library.path.rsplit_once(['.', ':', '/']).unwrap_or(("", &library.path)),
                name => (&*library.path, name),
            };
            let named = Rc::new(Invocation { name: self.project.keep(name), ..(**call).clone() });
            if let Some(result) = self.library_function(owner, &named) {
                return result;
            }
        } else if call.name == "join" && library.path.ends_with("Joiner") {
            let separator = library.calls.borrow()[0].argument(0);
            return self.join(&separator, &call.positional().cloned().collect::<Vec<_>>());
        } else if library.path.ends_with("StringJoiner") && call.name == "add" {
            library.calls.borrow_mut().push(call.clone());
            return receiver;
        } else if library.path.ends_with("StringJoiner") && call.name == "toString" {
            let calls = library.calls.borrow().clone();
            let items: Vec<_> = calls[1..].iter().take(MAX_CALLS).map(|it| it.argument(0)).collect();
            let around = |index| calls[0].positional().nth(index).cloned().unwrap_or(Value::text(""));
            return Thunk::Template(vec![around(1), self.join(&calls[0].argument(0), &items), around(2)]).into();
        } else if let Some(result) =
            random(&plain(call.name), &self.amounts(call)).or_else(|| self.method(&receiver, call))
        {
            return result;
        }
        if call.name.strip_prefix("set").is_some_and(|rest| rest.starts_with(char::is_uppercase))
            && !redis::is_method(call.name)
            && !library.calls.borrow().is_empty()
        {
            library.calls.borrow_mut().push(call.clone());
            return receiver;
        }
        match self.unknown_call(&receiver, call) {
            Value::Unknown(hole) => after_call(
                library,
                call,
                Hole {
                    kind: kind_of(&library.path, call.name)
                        .or(library.hole.kind.filter(|_| call.name.starts_with(['t', 'i', 'S']))),
                    ..*hole
                },
            ),
            known => known,
        }
    }

    fn amounts(&mut self, call: &Invocation<'p>) -> Vec<Option<f64>> {
        let is_random = ["next", "rand", "Int", "gen_", "uniform"].iter().any(|start| call.name.starts_with(start));
        let amount =
            |value| if let Value::Number(it) | Value::Duration(it) = self.force(value) { Some(it.value) } else { None };
        call.positional().filter(|_| is_random).map(amount).collect()
    }

    fn library_function(&mut self, owner: &str, call: &Rc<Invocation<'p>>) -> Option<Value<'p>> {
        let (name, file) = (plain(call.name), call.scope.file);
        let class = owner.rsplit(['.', ':', '/']).next().unwrap_or(owner);
        let (first, all) = (call.argument(0), call.positional().cloned().collect::<Vec<_>>());
        let times =
            |count, seconds| Thunk::Binary(Operator::Multiply, count, Value::Duration(Amount::of(seconds))).into();
        let amounts = self.amounts(call);
        if let Some(value) = self
            .formatted_date(&name, &Value::Null, call)
            .filter(|_| !name.ends_with("dateformat"))
            .or_else(|| random(&name, &amounts).filter(|_| call.name != "Random"))
        {
            return Some(value);
        }
        if let Some(seconds) =
            unit(name.trim_start_matches("of").trim_start_matches("from")).filter(|_| class == "Duration")
        {
            return Some(times(first, seconds));
        }
        let reads_setting =
            SETTING_READERS.has(&name) || (name.starts_with("get") || name == "var") && SETTING_HOLDERS.has(class);
        if let Some(setting) = reads_setting.then(|| self.force(&first).constant()).flatten() {
            let default = call.arguments.iter().skip(1).find(|it| ["", "default"].contains(&it.name));
            return Some(self.setting(file, &setting, default.map(|it| &it.value)));
        }
        Some(match (class, &*name) {
            (_, "parseexpression") => self.method(&Value::Null, call)?,
            (_, "timedelta") => {
                let parts = call.arguments.iter().map(|it| times(it.value.clone(), unit(it.name).unwrap_or(86_400.0)));
                parts.reduce(|sum, part| Thunk::Binary(Operator::Add, sum, part).into())?
            }
            ("Duration", "of") => Thunk::Binary(Operator::Multiply, first, call.argument(1)).into(),
            (_, "parseduration") | ("Duration", "parse") => self.duration_in(&first)?,
            (_, "ms") => {
                Thunk::Binary(Operator::Divide, self.duration_in(&first)?, Value::Duration(Amount::of(0.001))).into()
            }
            (_, "format" | "sprintf") => {
                let is_printf = (class == "String" || name == "sprintf").then_some(true);
                self.format(
                    &first,
                    call.arguments.get(1..)?,
                    is_printf.or((owner.is_empty() || class == "MessageFormat").then_some(false)),
                )
            }
            // Its first argument says what to make of nulls.
            ("StrUtil" | "CharSequenceUtil", "concat") => Thunk::Template(all.get(1..)?.to_vec()).into(),
            (_, "sprint" | "concat") => Thunk::Template(all).into(),
            ("StrBuilder", "create" | "of") | ("StrUtil" | "CharSequenceUtil", "builder" | "strbuilder")
                if all.len() > 1 =>
            {
                self.concatenate(&all)
            }
            (_, "stringbuilder" | "stringbuffer" | "strbuilder")
            | ("String", "new" | "withcapacity")
            | ("StrBuilder", "create" | "of")
            | ("StrUtil" | "CharSequenceUtil", "builder") => match self.force(&first) {
                Value::Number(_) | Value::Null => Value::text(""),
                start => self.concatenate(&[start]),
            },
            ("path" | "filepath", "join" | "resolve") => self.join(&Value::text("/"), &all),
            ("strings", "join") => self.join(&call.argument(1), &[first]),
            ("StringUtils", "join") if all.len() == 2 && matches!(self.force(&first), Value::List(_)) => {
                self.join(&all[1], &[first])
            }
            ("CollUtil" | "CollectionUtil" | "ArrayUtil", "join") => self.join(&call.argument(1), &[first]),
            ("StringUtils", "join") => Thunk::Template(all).into(),
            (_, "join" | "joinwith") if class != "Joiner" => self.join(&first, all.get(1..)?),
            ("", "append") => Thunk::Flattened(all).into(),
            ("Optional", "of") | ("Arc" | "Box" | "Mutex" | "Rc", "new") => first,
            ("Lazy" | "LazyLock", "new") => self.apply(&first, &[], call),
            (_, "of" | "singletonmap") if class.ends_with("Map") || name != "of" => {
                Value::map(all.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect())
            }
            ("Pair" | "Map", "of" | "entry") | (_, "pair") => Value::list(all),
            ("List" | "Set" | "Stream" | "ImmutableList" | "ImmutableSet" | "Vec" | "ListUtil", "of" | "new")
            | ("CollUtil" | "CollectionUtil" | "ListUtil", "tolist")
            | (_, "arraytolist") => Thunk::Flattened(all).into(),
            (_, "aslist" | "singletonlist" | "singleton" | "newarraylist" | "newhashset" | "emptylist") => {
                Thunk::Flattened(all).into()
            }
            (
                _,
                "arraylist"
                | "linkedlist"
                | "hashset"
                | "linkedhashset"
                | "array"
                | "newarraylistwithcapacity"
                | "set"
                | "list",
            ) if all.len() <= 1 && owner.starts_with("java") | owner.is_empty() => match self.force(&first) {
                Value::Number(_) | Value::Null => Value::list(Vec::new()),
                Value::Unknown(hole) if hole.name == "size" || hole.kind == Some(Kind::Int) => Value::list(Vec::new()),
                items => Value::list(self.items(&items)),
            },
            (_, "hashmap" | "linkedhashmap" | "concurrenthashmap" | "treemap" | "newhashmap" | "dict")
            | ("", "map")
            | ("HashMap", "new") => {
                let mut entries: Vec<_> = call
                    .arguments
                    .iter()
                    .filter(|it| !it.name.is_empty())
                    .map(|it| (Value::text(it.name), it.value.clone()))
                    .collect();
                match self.force(&first) {
                    map @ Value::Map(_) => return Some(map),
                    pairs @ Value::List(_) => {
                        let part =
                            |pair: &Value<'p>, at| Value::from(Thunk::Index(pair.clone(), Value::number(at), file));
                        entries.extend(self.items(&pairs).iter().map(|pair| (part(pair, 0.0), part(pair, 1.0))));
                    }
                    _ => {}
                }
                Value::map(entries)
            }
            ("", "enumerate") | ("Object", "entries") => Value::list(self.rounds(&first, Over::Entries, 0).0),
            ("Object", "keys") => Value::list(self.items(&first)),
            ("", "type") => Thunk::Member(first, "__class__", file).into(),
            _ if IDENTITIES.has(&name) && !all.is_empty() && (name != "set" || owner.is_empty()) => {
                match (self.force(&first), &*name) {
                    (text @ Value::Text(_), "int" | "number" | "parseint" | "parselong" | "atoi" | "tonumber") => {
                        text.constant().and_then(|text| text.parse().ok()).map_or(text, Value::number)
                    }
                    (value, _) => value,
                }
            }
            _ if redis::of_name(class).is_some() || redis::is_usual_name(class) || all.is_empty() => return None,
            _ => return self.helper_function(call, &all),
        })
    }

    /// A helper such as `strings.ToLower(key)` or `lo.Map(ids, key)`, which is a method of its first argument.
    fn helper_function(&mut self, call: &Rc<Invocation<'p>>, all: &[Value<'p>]) -> Option<Value<'p>> {
        let is_command = redis::is_method(call.name) && call.name != "contains";
        let first = all.first().filter(|_| !is_command)?;
        let rest = Rc::new(Invocation { arguments: call.arguments[1..].to_vec(), ..(**call).clone() });
        let is_mapping =
            ["map", "slice", "convert", "transform", "each"].iter().any(|verb| call.name.to_lowercase().contains(verb));
        if is_mapping && rest.callback().is_some() && !matches!(first, Value::Function(_)) {
            let items = Value::list(self.items(first));
            return self.collection_method(&items, "map", &rest);
        }
        let first = self.force(first);
        let is_list = |value: &Value<'p>| {
            matches!(value, Value::List(_))
                || value.hole().declared.is_some_and(|(_, name)| name.starts_with("[]") || name.contains("List<"))
        };
        match &first {
            Value::Method(_) => Some(self.reflect(&first, &rest)),
            Value::Object(_) | Value::List(_) if all.len() == 1 && call.name.starts_with("get") => {
                Some(self.call_on(&first, &rest))
            }
            // Whatever else takes a list most often gives those items back.
            _ => {
                let as_method = (first.choices().len() == 1).then(|| self.method(&first, &rest)).flatten();
                as_method.or_else(|| {
                    (first.choices().iter().any(is_list) && !["len", "size"].contains(&call.name)).then_some(first)
                })
            }
        }
    }

    /// The duration that a text such as `30m` or `PT1H` gives.
    pub fn duration_in(&mut self, value: &Value<'p>) -> Option<Value<'p>> {
        let text = self.force(value).constant()?.to_lowercase();
        let duration = units::parse_duration(text.trim_start_matches('p').trim_start_matches('t')).ok()?;
        Some(Value::Duration(Amount::of(duration.as_secs_f64())))
    }

    /// A call that makes a client, or sends a command or a script that was built in a chain of calls.
    fn redis_library_call(&mut self, library: &Rc<Library<'p>>, call: &Rc<Invocation<'p>>) -> Option<Value<'p>> {
        if !library.calls.borrow().is_empty() {
            return self.built_command(library, call);
        }
        let own = redis::of_path(&library.path);
        let is_helper = || library.path.rsplit('.').next().is_some_and(redis::is_helper);
        let is_command = |client| {
            redis::find(client, &plain(call.name)).is_some()
                || ["call", "pcall"].contains(&call.name)
                || (is_helper() && redis::guess(call.name).is_some())
        };
        match own {
            // Spring's counters, such as `new RedisAtomicLong(key, factory)`.
            _ if call.name.is_empty() && library.path.contains("RedisAtomic") => {
                let (client, key) = (Client::Typed("string"), Some(call.argument(0)));
                Some(Value::Client(Rc::new(Connection { client, prefix: None, key, is_certain: true })))
            }
            Some(client) if call.name.is_empty() => Some(self.connect(client, call)),
            // A client that is a global, or a class of static methods.
            Some(client) if is_command(client) => Some(self.call_on(&Value::client(client, true), call)),
            _ if library.path == "server" && call.name == "call" => {
                Some(self.call_on(&Value::client(Client::Commands, true), call))
            }
            _ if call.name == "cmd" || library.path == "redis.cmd" => {
                Some(after_call(library, &Rc::new(Invocation { name: "cmd", ..(**call).clone() }), Hole::default()))
            }
            _ if call.name == "new" => own.map(|client| self.connect(client, call)),
            _ => redis::of_path(&format!("{}.{}", library.path, call.name)).map(|client| self.connect(client, call)),
        }
    }
}

/// What a call on a library's object gives: an object that remembers the call.
pub fn after_call<'p>(library: &Library<'p>, call: &Rc<Invocation<'p>>, hole: Hole<'p>) -> Value<'p> {
    let calls = library.calls.borrow().iter().take(MAX_CALLS).chain([call]).cloned().collect();
    Value::Library(Rc::new(Library { path: library.path.clone(), calls: Rc::new(RefCell::new(calls)), hole }))
}

/// The range of a function that gives a random number.
fn random<'p>(plain_name: &str, bounds: &[Option<f64>]) -> Option<Value<'p>> {
    let is_random = RANDOMS.has(plain_name);
    let (least, most) = match bounds {
        [] if plain_name == "random" => (0.0, 1.0),
        &[most] if is_random => (0.0, most?),
        &[least, most] if is_random => (least?, most?),
        _ => return None,
    };
    Some(Value::Number(Amount { jitter: most - least, ..Amount::of(least) }))
}

/// The kind of text that a library's function gives.
fn kind_of(path: &str, name: &str) -> Option<Kind> {
    let called = format!("{path}.{name}");
    let ends = |endings: &[&str]| endings.iter().any(|ending| called.trim_end_matches('.').ends_with(ending));
    if ends(&["randomUUID", "uuid4", "uuid.v4", "uuid.New", "uuid.NewString", "new_v4"]) {
        return Some(Kind::Uuid);
    }
    ends(&["LocalDate.now", "date.today", "DateUtil.today"]).then_some(Kind::Date)
}
