//! Calls on Redis clients: which command each one sends.

use std::rc::Rc;

use super::library::after_call;
use super::machine::{Machine, Sighting};
use super::text::{Hole, Origin, Piece, may_name_key};
use super::value::{Amount, Connection, Invocation, Library, MAX_CHOICES, Passed, Thunk, Value};
use crate::file::Site;
use crate::redis::{self, Client, Command, Effect, Keys, Time, plain};
use crate::word_list::WordList;

/// The methods whose first argument is a command's name.
const RAW: [&str; 8] = ["executecommand", "sendcommand", "call", "pcall", "do", "docache", "send", "command"];
/// The names of variables that hold settings.
static SETTINGS: WordList = WordList::new("config conf cfg settings options params kwargs");

impl<'p> Machine<'_, 'p> {
    /// A client that is being constructed.
    pub(super) fn connect(&mut self, client: Client, call: &Invocation<'p>) -> Value<'p> {
        let named =
            call.arguments.iter().filter(|it| !it.name.is_empty()).map(|it| (Value::text(it.name), it.value.clone()));
        let options: Vec<_> = call.positional().cloned().chain([Value::map(named.collect())]).collect();
        let prefix = match client {
            Client::Commands => self.note_client_options(&options, call.site()).or_else(|| {
                // With no options it has no prefix, unless a serializer is set later, as in Java.
                let is_bare = call.arguments.is_empty() && !call.scope.file.language.habits.has_implicit_this;
                is_bare.then(|| Value::text(""))
            }),
            Client::Library("limiter") => {
                let prefix = self.option(&options, &["keyprefix"]).unwrap_or(Value::text("rlflx"));
                Some(Thunk::Template(vec![prefix, Value::text(":")]).into())
            }
            _ => None,
        };
        Value::Client(Rc::new(Connection { client, prefix, key: None, is_certain: true }))
    }

    /// Notes the database and the prefix that a client's options choose, and returns the prefix.
    pub(super) fn note_client_options(&mut self, options: &[Value<'p>], site: Site<'p>) -> Option<Value<'p>> {
        // A number from the settings may well be 0.
        if let Some(Value::Number(Amount { value: 1.0.., is_default: false, .. })) =
            self.option(options, &["db", "database"])
        {
            self.note(site, Sighting::new("db", Effect::Select, ""));
        }
        let prefix = self.option(options, &["keyprefix"])?;
        self.note_prefix(site, &prefix);
        Some(prefix).filter(|prefix| !matches!(prefix, Value::Unset(_)))
    }

    fn note_prefix(&mut self, site: Site<'p>, prefix: &Value<'p>) {
        let known = self.spellings(prefix, true).into_iter().map(|mut pieces| {
            // What a serializer makes of a key ends with that key.
            pieces = Piece::leaves(&pieces)
                .into_iter()
                .take_while(|piece| matches!(piece, Piece::Literal(..)))
                .cloned()
                .collect();
            (site, pieces)
        });
        self.results.prefixes.extend(known.filter(|(_, pieces)| !pieces.is_empty()).take(usize::from(!self.is_quiet)));
    }

    /// The entry with one of these plain names in the first of these maps that has it.
    pub(super) fn option(&mut self, maps: &[Value<'p>], names: &[&str]) -> Option<Value<'p>> {
        let maps: Vec<_> = maps.iter().flat_map(|map| self.force(map).choices().to_vec()).collect();
        let value = maps.iter().find_map(|map| {
            let Value::Map(entries) = map else { return None };
            let is_it = |key: &Value<'p>| key.constant().is_some_and(|key| names.contains(&&*plain(&key)));
            entries.borrow().iter().rfind(|(key, _)| is_it(key)).map(|(_, value)| value.clone())
        });
        Some(self.force(&value?))
    }

    pub(super) fn client_call(&mut self, connection: &Rc<Connection<'p>>, call: &Rc<Invocation<'p>>) -> Value<'p> {
        let (name, this) = (plain(call.name), Value::Client(connection.clone()));
        let with = |client, key| Value::Client(Rc::new(Connection { client, key, ..(**connection).clone() }));
        let mut arguments = without_context(call).to_vec();
        let is_java = call.scope.file.language.habits.has_implicit_this;
        if connection.client == Client::Commands {
            // Settings are often kept under the name `redis` too.
            if name == "get" && SETTINGS.has(call.receiver_name()) {
                return Value::named(call.name);
            }
            if let Some(client) = call.name.strip_prefix("opsFor").and_then(Client::operations) {
                return with(client, None);
            }
            if let Some(client) = Client::named_object(&name)
                .filter(|_| is_java && (name != "getset" || call.name == "getSet" && arguments.len() == 1))
            {
                let value_type = if let Client::Typed(value_type) = client { value_type } else { "hash" };
                let command = Command { effect: Effect::Unknown, value_type, keys: Keys::First, time: Time::None };
                self.send(&Connection { client, ..(**connection).clone() }, command, &arguments, call);
                return with(client, Some(call.argument(0)));
            }
            if let Some(done) = self.special_call(connection, &name, &arguments, call) {
                return done;
            }
        }
        if let Some(key) = &connection.key {
            match &*name {
                "readlock" | "writelock" | "getreadlock" | "getwritelock" => return this,
                "delete" if arguments.is_empty() => {
                    let command =
                        Command { effect: Effect::Delete, value_type: "", keys: Keys::First, time: Time::None };
                    return self.send(connection, command, &[key.clone().into()], call);
                }
                _ => arguments.insert(0, key.clone().into()),
            }
        }
        let is_getter = arguments.is_empty() && (name == "get" || name == "lock");
        // LSET takes three arguments. A common wrapper's method of that name takes two, and pushes.
        let name = if name == "lset" && arguments.len() == 2 { "rpush".into() } else { name };
        // With two arguments, this takes a group and a record.
        let is_keyless = is_getter || (name == "acknowledge" && arguments.len() == 2);
        let command = redis::find(connection.client, &name).filter(|_| !is_keyless && !call.name.starts_with('_'));
        let command = command.or_else(|| self.guessed_command(connection, call));
        let result = command.map(|command| self.send(connection, command, &arguments, call));
        let callback = call.callback().filter(|_| command.is_none()).map(|it| Value::Function(it.clone()));
        let returned = callback.map(|callback| self.apply(&callback, std::slice::from_ref(&this), call));
        match result {
            Some(_) if is_chained(call) => this,
            Some(result) => result,
            None if name == "json" => with(Client::Library("json"), None),
            None if is_getter
                || redis::is_connector(&name)
                || redis::of_name(call.name).is_some()
                || name == "getscript" =>
            {
                this
            }
            None => returned.filter(|_| name == "execute").unwrap_or_else(|| {
                let reply = Library { path: "reply".into(), calls: Rc::default(), hole: Hole::default() };
                after_call(&reply, call, Hole { name: call.name, ..Hole::default() })
            }),
        }
    }

    /// What a method of a library's helper class does, if its name tells that and its first argument looks like a key.
    fn guessed_command(&mut self, connection: &Connection<'p>, call: &Invocation<'p>) -> Option<Command> {
        (connection.client == Client::Commands && redis::is_helper(call.receiver_name())).then_some(())?;
        let command = redis::guess(call.name)?;
        let key = self.spellings(&call.argument(0), true).swap_remove(0);
        let is_key = match Piece::leaves(&key)[..] {
            [Piece::Hole(hole)] => may_name_key(hole.name),
            [Piece::Literal(text, None)] => text.contains(':'),
            _ => true,
        };
        is_key.then_some(command)
    }

    /// A raw command, a script, or a setting of the client.
    fn special_call(
        &mut self,
        connection: &Connection<'p>,
        name: &str,
        arguments: &[Passed<'p>],
        call: &Rc<Invocation<'p>>,
    ) -> Option<Value<'p>> {
        match name {
            _ if RAW.contains(&name) => Some(self.raw_command(connection, arguments, call)),
            "domulti" => {
                let commands = self.flattened(&Value::list(arguments.iter().map(|it| it.value.clone()).collect()), 0);
                commands.into_iter().for_each(|command| _ = self.raw_command(connection, &[command.into()], call));
                Some(Value::unknown())
            }
            "scan" | "scaniter" | "scaniterator" | "scanstream" | "getkeysbypattern" => Some(self.scanned(arguments)),
            "eval" | "evalsha" | "evalro" => Some(self.evaluate(connection, None, arguments, call)),
            "execute" if call.callback().is_none() && arguments.len() > 1 => {
                Some(self.evaluate(connection, None, arguments, call))
            }
            // These start a command that a chain of calls builds.
            "cmd" | "b" => Some(after_call(
                &Library { path: "redis".into(), calls: Rc::default(), hole: Hole::default() },
                call,
                Hole::default(),
            )),
            "setkeyserializer" => {
                let Value::Object(serializer) = self.force(&call.argument(0)) else { return None };
                let method =
                    *self.project.methods(&self.project.lineage(serializer.class).classes, "serialize").first()?;
                let key = self.quietly(|machine| {
                    machine.invoke_with(method, Some(Value::Object(serializer)), vec![Value::named("key").into()])
                });
                self.note_prefix(call.site(), &key);
                None
            }
            _ => None,
        }
    }

    /// A command whose name is the first argument, or the first item of a list.
    fn raw_command(
        &mut self,
        connection: &Connection<'p>,
        arguments: &[Passed<'p>],
        call: &Rc<Invocation<'p>>,
    ) -> Value<'p> {
        let mut arguments = arguments.to_vec();
        match arguments.first().map(|first| self.force(&first.value)) {
            Some(Value::List(items)) => arguments = items.borrow().iter().cloned().map(Passed::from).collect(),
            Some(Value::Library(built)) if built.calls.borrow().first().is_some_and(|first| first.name == "B") => {
                arguments = words_of(&built.calls.borrow()[1..]);
            }
            _ => {}
        }
        let Some((first, rest)) = arguments.split_first() else { return Value::unknown() };
        let first = self.force(&first.value);
        let name = first.constant().map_or(first.hole().name, |name| self.project.keep(&name));
        let call = Rc::new(Invocation { name, ..(**call).clone() });
        match (redis::find(Client::Commands, &plain(name)), &*plain(name)) {
            // Here the time comes before the value in every language.
            (Some(command @ Command { time: Time::BesideValue(unit), .. }), _) => self.send(
                connection,
                Command { time: Time::From(1, unit), ..command },
                rest.get(..2).unwrap_or(rest),
                &call,
            ),
            (Some(command), _) => self.send(connection, command, rest, &call),
            (None, "eval" | "evalsha") => self.evaluate(connection, None, rest, &call),
            (None, _) if first.constant().is_none() && first.hole().origin != Origin::Elsewhere => {
                // The callers of this function say which command it is.
                let key = vec![Piece::Hole(first.hole())];
                self.note(call.site(), Sighting { key, ..Sighting::new(name, Effect::Unknown, "") });
                Value::unknown()
            }
            (None, _) => Value::unknown(),
        }
    }

    /// `cmd("SET").arg(key).query(connection)`, or a run of a script that a library holds.
    pub(super) fn built_command(&mut self, library: &Rc<Library<'p>>, call: &Rc<Invocation<'p>>) -> Option<Value<'p>> {
        let (name, calls) = (plain(call.name), library.calls.borrow().clone());
        let connection = Connection { client: Client::Commands, prefix: None, key: None, is_certain: true };
        let given_to = |calls: &[Rc<Invocation<'p>>], names: &[&str]| -> Vec<_> {
            calls.iter().filter(|it| names.contains(&it.name)).flat_map(|it| it.arguments.clone()).collect()
        };
        if calls[0].name == "cmd" && ["query", "exec", "execute"].contains(&&*name) {
            for command in calls.chunk_by(|_, next| next.name != "cmd") {
                self.raw_command(&connection, &given_to(command, &["cmd", "arg"]), call);
            }
            return Some(Value::unknown());
        }
        if calls[0].name == "cmd" && call.name == "arg" {
            library.calls.borrow_mut().extend((calls.len() < MAX_CHOICES).then(|| call.clone()));
            return Some(Value::Library(library.clone()));
        }
        if name == "setnamemapper" {
            let mapper = Invocation {
                receiver: Some(call.argument(0)),
                name: "map",
                arguments: vec![Value::named("key").into()],
                ..(**call).clone()
            };
            self.note_prefix(call.site(), &Thunk::Call(Rc::new(mapper)).into());
        }
        let script = ["run", "eval", "evalsha", "invoke", "do", ""]
            .contains(&&*name)
            .then(|| self.find_script(&Value::Library(library.clone()), call.scope.file))??;
        let mut arguments = without_context(call).to_vec();
        arguments.retain(|it| {
            !matches!(self.force(&it.value), Value::Client(_))
                && redis::of_name(self.force(&it.value).hole().name).is_none()
        });
        if name == "invoke" {
            let list =
                |name| Passed::from(Value::list(given_to(&calls, &[name]).into_iter().map(|it| it.value).collect()));
            arguments = vec![list("key"), list("arg")];
        }
        Some(self.evaluate(&connection, Some(script), &arguments, call))
    }
}

/// The words of a command that rueidis builds, as in `Set().Key(key).Value(value).ExSeconds(60).Build()`.
fn words_of<'p>(calls: &[Rc<Invocation<'p>>]) -> Vec<Passed<'p>> {
    let of_call = |(index, call): (usize, &Rc<Invocation<'p>>)| {
        let is_word = index == 0 || call.name.starts_with("Ex") || call.name.starts_with("Px");
        is_word.then(|| Value::text(call.name).into()).into_iter().chain(call.arguments.clone())
    };
    calls.iter().enumerate().flat_map(of_call).collect()
}

/// The arguments less a leading context. go-redis takes one, and did not before version 8.
fn without_context<'c, 'p>(call: &'c Invocation<'p>) -> &'c [Passed<'p>] {
    let is_context = |first: &Passed<'p>| {
        let text = call.scope.file.slice(first.span).to_lowercase();
        !text.contains('"') && (text == "c" || text.contains("ctx") || text.contains("context"))
    };
    let has_context = call.scope.file.language.habits.passes_context && call.arguments.first().is_some_and(is_context);
    &call.arguments[usize::from(has_context)..]
}

/// Whether the call is a link of a chain on a pipeline, where a command gives the pipeline and not its reply.
fn is_chained(call: &Invocation<'_>) -> bool {
    let text = call.scope.file.slice(call.span);
    let start = text.get(..200).unwrap_or(text);
    ["pipeline(", "pipe(", "multi(", "batch(", "pipe.", "pipeline.", "multi."].iter().any(|link| start.contains(link))
}
