//! The keys that one command names, noted as uses.

use std::rc::Rc;

use keyward_schema::{Access, Role};

use super::machine::{Expiry, Machine, Sighting};
use super::text::{Hole, Origin, Piece};
use super::value::{Connection, Invocation, MAX_CHOICES, Passed, Thunk, Value};
use crate::file::Site;
use crate::ir::Span;
use crate::redis::{Client, Command, Effect, Keys, Time, plain};

/// The fields and builder methods that hold a key or a stream.
const KEY_FIELDS: [&str; 7] = ["stream", "streams", "key", "in", "withstreamkey", "create", "fromstart"];

impl<'p> Machine<'_, 'p> {
    /// Notes one command's uses of its keys, and returns its reply.
    pub(super) fn send(
        &mut self,
        connection: &Connection<'p>,
        command: Command,
        arguments: &[Passed<'p>],
        call: &Invocation<'p>,
    ) -> Value<'p> {
        let reply = match arguments.first().filter(|_| command.effect == Effect::List) {
            Some(pattern) => self.listed(&pattern.value),
            None => Hole { name: "reply", declared: Some((call.scope.file, "reply")), ..Hole::default() }.into(),
        };
        if self.is_quiet {
            return reply;
        }
        let sighting = Sighting {
            is_certain: connection.is_certain,
            ..Sighting::new(call.name, command.effect, command.value_type)
        };
        let is_zero = |machine: &mut Self| {
            arguments.first().is_none_or(|db| {
                machine.truth(&db.value) == Some(false) || machine.force(&db.value).constant().as_deref() == Some("0")
            })
        };
        match command.effect {
            Effect::Select if is_zero(self) => {}
            // With no pattern it is more likely a dictionary's. Only redis-py has a default.
            Effect::List if arguments.is_empty() && call.scope.file.language.name != "python" => {}
            effect if effect.is_keyless() => self.note(call.site(), sighting),
            _ => {
                let mut others = self.expiries(command.time, arguments, call.scope.file);
                let mut expiry = others.remove(0);
                let Some(prefix) = self.prefix_of(connection, &mut expiry, command.effect, call) else { return reply };
                let role = match (connection.client, &*plain(call.name)) {
                    (Client::Lock | Client::Library("redlock"), _) | (Client::Commands, "lock") => Some(Role::Lock),
                    (Client::Library("limiter" | "redis_rate"), _) => Some(Role::Counter),
                    (Client::Library("json"), _) => None,
                    (Client::Library(_), _) => Some(Role::Cache),
                    _ => None,
                };
                // A lock with no lease is kept alive by its holder, and expires when that dies.
                if expiry == Expiry::None
                    && command.effect == Effect::Set
                    && (connection.client == Client::Lock || connection.client == Client::Library("redlock"))
                {
                    expiry = Expiry::Computed(Origin::Elsewhere);
                }
                let mut prefix = prefix.map(|prefix| self.spellings(&prefix, true).swap_remove(0));
                // A limiter is given who is calling, and its prefix alone names the family.
                let limited =
                    prefix.take_if(|_| matches!(connection.client, Client::Library("limiter" | "redis_rate")));
                for (key, span) in self.keys_among(command.keys, arguments) {
                    let whole = |start: &Vec<_>| {
                        Thunk::Template(vec![Value::Text(Rc::new(start.clone())), Value::named("caller")]).into()
                    };
                    let key = limited.as_ref().map_or(key, whole);
                    let site = Site { key: if span == Span::default() { call.span } else { span }, ..call.site() };
                    for &expiry in [expiry].iter().chain(&others) {
                        self.note_keys(
                            site,
                            &key,
                            &Sighting { expiry, role, prefix: prefix.clone(), ..sighting.clone() },
                        );
                    }
                }
            }
        }
        reply
    }

    /// Notes a use for each text that `key` may have.
    pub fn note_keys(&mut self, site: Site<'p>, key: &Value<'p>, sighting: &Sighting<'p>) {
        let spellings = self.spellings(key, true);
        let is_only = spellings.len() == 1;
        // An aspect may fall back on the text of its expression, such as `#id`, where it can't evaluate that.
        let is_expression = |piece: &&Piece<'p>| matches!(piece, Piece::Literal(text, _) if text.strip_prefix('#').is_some_and(|it| it.starts_with(char::is_alphabetic)));
        let is_key = |leaves: Vec<&Piece<'p>>| !leaves.is_empty() && !leaves.iter().any(is_expression);
        for key in spellings.into_iter().filter(|pieces| is_only || is_key(Piece::leaves(pieces))) {
            self.note(site, Sighting { key, ..sighting.clone() });
        }
    }

    /// What the client puts before keys, if that is known. The outer `None` means that it is not backed by Redis.
    fn prefix_of(
        &mut self,
        connection: &Connection<'p>,
        expiry: &mut Expiry<'p>,
        effect: Effect,
        call: &Invocation<'p>,
    ) -> Option<Option<Value<'p>>> {
        let (file, words) = (call.scope.file, &self.project.words);
        match connection.client {
            Client::Library("django") => {
                let cache = self.django_cache(call)?;
                let has_timeout = call.arguments.len() >= 3 || call.arguments.iter().any(|it| it.name == "timeout");
                if *expiry == Expiry::None && effect == Effect::Set && !has_timeout {
                    *expiry = self.expiry(Time::From(0, 1.0), &[cache.timeout.into()], file);
                }
                Some(Some(cache.prefix))
            }
            Client::Library("cache-manager") => ["redisStore", "KeyvRedis", "createKeyv", "ioRedisStore"]
                .iter()
                .any(|store| !words.mentioning(store).is_empty())
                .then_some(None),
            Client::Library("limiter") => Some(connection.prefix.clone().or(Some(Value::named("keyPrefix")))),
            Client::Library("redis_rate") => Some(Some(Value::text("rate:"))),
            _ => Some(connection.prefix.clone()),
        }
    }

    /// The keys among a command's arguments, each with where it is written.
    fn keys_among(&mut self, which: Keys, arguments: &[Passed<'p>]) -> Vec<(Value<'p>, Span)> {
        let by_name = arguments.iter().filter(|it| ["name", "key", "keys", "streams"].contains(&it.name));
        let given: Vec<_> = by_name.chain(arguments.iter().filter(|it| it.name.is_empty())).collect();
        let chosen = match which {
            Keys::First | Keys::Record => given.get(..1),
            Keys::Second => given.get(1..2),
            Keys::Last => given.get(given.len().saturating_sub(1)..),
            Keys::FirstTwo => given.get(..2),
            Keys::All | Keys::Pairs | Keys::Streams => Some(&given[..]),
        };
        let mut keys = Vec::new();
        for (index, argument) in chosen.unwrap_or_default().iter().enumerate() {
            let value = self.force(&argument.value);
            let found = match (which, &value) {
                (Keys::Pairs, _) if index % 2 == 1 => Vec::new(),
                (Keys::Pairs, Value::List(items)) => {
                    let items = items.borrow().clone();
                    let is_nested = items.first().is_some_and(|first| matches!(self.force(first), Value::List(_)));
                    let items = items.iter().step_by(if is_nested { 1 } else { 2 });
                    items.map(|item| self.flattened(item, 0).swap_remove(0)).collect()
                }
                (Keys::Streams, Value::Map(_))
                    if argument.name == "streams"
                        || index == 0 && self.option(std::slice::from_ref(&value), &KEY_FIELDS).is_none() =>
                {
                    self.items(&value)
                }
                (Keys::Streams, Value::Text(_))
                    if value.constant().is_some_and(|word| word.eq_ignore_ascii_case("streams")) =>
                {
                    given.get(index + 1).map(|next| next.value.clone()).into_iter().collect()
                }
                (Keys::Streams, _) => {
                    self.key_inside(&value).map(|key| self.flattened(&key, 0).swap_remove(0)).into_iter().collect()
                }
                (Keys::Record, _) => vec![self.key_inside(&value).unwrap_or(value)],
                _ => self.flattened(&value, 0),
            };
            let is_key = |machine: &mut Self, key: &Value<'p>| {
                !matches!(
                    machine.force(key),
                    Value::Number(_) | Value::Function(_) | Value::Bool(_) | Value::Duration(_)
                )
            };
            keys.extend(found.into_iter().filter(|key| is_key(self, key)).map(|key| (key, argument.span)));
        }
        keys
    }

    /// The key that an object of arguments holds, as `XAddArgs{Stream: key}` and `StreamOffset.create(key, …)` do.
    fn key_inside(&mut self, value: &Value<'p>) -> Option<Value<'p>> {
        let Value::Library(library) = value else { return self.option(std::slice::from_ref(value), &KEY_FIELDS) };
        let is_it = |call: &&Rc<Invocation<'p>>| KEY_FIELDS.contains(&&*plain(call.name)) || call.name == "latest";
        library
            .calls
            .borrow()
            .iter()
            .rfind(is_it)
            .filter(|_| library.path.contains("Stream") || library.path.contains("Record"))
            .map(|call| call.argument(0))
    }

    /// The value itself, or the items of a list at any depth. Never empty.
    pub(super) fn flattened(&mut self, value: &Value<'p>, depth: usize) -> Vec<Value<'p>> {
        let value = self.force(value);
        let is_collection = |value: &Value<'p>| matches!(value, Value::List(_) | Value::Map(_));
        if depth > 3 || !value.choices().iter().any(is_collection) || !self.spend(4) {
            return vec![value];
        }
        self.items(&value).iter().flat_map(|item| self.flattened(item, depth + 1)).take(MAX_CHOICES).collect()
    }

    /// Notes a call that the schema's `[code]` table describes. False if it describes none like it.
    pub(super) fn told_call(&mut self, call: &Invocation<'p>) -> bool {
        let written = call.scope.file.slice(call.span);
        let is_on = |machine: &mut Self, owner: &str| {
            let receiver = call.receiver.as_ref().map(|receiver| machine.force(receiver));
            let type_name = receiver.as_ref().and_then(|it| it.hole().declared).map_or("", |(_, type_name)| type_name);
            let class = if let Some(Value::Object(object)) = &receiver { object.class.item.name } else { "" };
            let before = written.split_once(call.name).map_or("", |(before, _)| before);
            [before, type_name, class]
                .iter()
                .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
                .any(|word| word == owner)
        };
        let mut described =
            self.project.told.call(call.name).filter(|_| !self.is_quiet).collect::<Vec<_>>().into_iter();
        let Some(told) = described.find(|told| told.owner.is_empty() || is_on(self, &told.owner)) else { return false };
        let effect = match told.access {
            Access::Read => Effect::Read,
            Access::Write if told.ttl.is_some() => Effect::Set,
            Access::Write => Effect::Create,
            Access::Delete => Effect::Delete,
            Access::Expire => Effect::Expire,
        };
        let time = told.ttl.map_or(Time::None, |position| Time::From(position - 1, told.unit.as_secs_f64()));
        let expiry = self.expiry(time, &call.arguments, call.scope.file);
        let sighting = Sighting { expiry, ..Sighting::new(call.name, effect, &told.value_type) };
        let site = Site { key: call.arguments.get(told.key - 1).map_or(call.span, |key| key.span), ..call.site() };
        self.flattened(&call.argument(told.key - 1), 0).iter().for_each(|key| self.note_keys(site, key, &sighting));
        true
    }
}
