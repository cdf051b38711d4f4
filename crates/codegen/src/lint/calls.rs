//! The calls that go to Redis, each with its command and arguments.

use foldhash::HashSet;
use tree_sitter::Node;

use super::bindings::{File, Place, Scope};
use super::commands::{self, Effect, mentions_redis};
use super::syntax::{Call, Expr, field};
use super::template::Evaluator;
use crate::builders::Language;

/// Calls whose first argument is a command's name.
const RAW: [&str; 8] = ["execute_command", "sendCommand", "send_command", "call", "Do", "Send", "cmd", "command"];

pub struct Use<'t> {
    pub call: Place<'t>,
    /// As it is written.
    pub name: String,
    pub effect: Effect,
    /// The key first.
    pub arguments: Vec<Node<'t>>,
    /// False where only the receiver's name hints at Redis. Such a call counts only if its key is in the schema.
    pub is_certain: bool,
}

impl<'t> File<'t> {
    pub fn uses(&self) -> Vec<Use<'t>> {
        // Reading a node's fields is slow, so each call is read once.
        let read = |&place: &Place<'t>| match self.syntax.expr(place.node) {
            Expr::Call(call) => (place, Some(call)),
            _ => (place, None),
        };
        let calls: Vec<_> = self.calls.iter().map(read).collect();
        // Whatever has `hgetall` called on it is a client when `get` is, too.
        let proof = |(place, call): &(Place<'t>, Option<Call<'t>>)| {
            let call = call.as_ref().filter(|call| commands::find(call.name).is_some_and(|it| it.is_distinctive))?;
            Some(self.identity(place.at(call.receiver?)))
        };
        let proven = calls.iter().filter_map(proof).collect();
        let uses = calls.iter().filter_map(|(place, call)| {
            let usage = call.as_ref().and_then(|call| self.use_at(*place, call, &proven));
            usage.or_else(|| self.database(*place, call.as_ref()))
        });
        uses.flat_map(|usage| self.syntax.by_key(usage)).collect()
    }

    /// `Redis(db=3)`, `new Redis({ db: 3 })` or `redis.Options{DB: 3}`. A number from the settings may well be 0.
    fn database(&self, place: Place<'t>, call: Option<&Call<'t>>) -> Option<Use<'t>> {
        self.mentions_redis.then_some(())?;
        let number = if let Some(call) = call {
            let number = call.arguments().into_iter().find_map(|node| self.syntax.option(node, &["db", "database"]))?;
            self.is_client(place).then_some(number)?
        } else {
            let type_name = self.syntax.text(field(place.node, &["type"])?);
            (mentions_redis(type_name) && type_name.ends_with("Options"))
                .then(|| self.syntax.option(place.node, &["DB"]))??
        };
        let number = Evaluator::new(self).origin(place.at(number)).node;
        self.syntax.text(number).parse::<u32>().ok()?;
        Some(Use { call: place, name: "db".into(), effect: Effect::Select, arguments: vec![number], is_certain: true })
    }

    /// A variable is the same only within its function; a field, throughout the file.
    fn identity(&self, receiver: Place<'t>) -> (Scope, &'t str) {
        let is_variable = matches!(self.syntax.expr(receiver.node), Expr::Name(_));
        (if is_variable { receiver.scope } else { 0 }, self.syntax.text(receiver.node))
    }

    fn use_at(&self, place: Place<'t>, call: &Call<'t>, proven: &HashSet<(Scope, &'t str)>) -> Option<Use<'t>> {
        if RAW.contains(&call.name) {
            return self.raw_use(place, call);
        }
        let receiver = place.at(call.receiver?);
        let found =
            |effect, arguments| Some(Use { call: place, name: call.name.into(), effect, arguments, is_certain: true });
        if self.syntax.language == Language::Java {
            if call.name.starts_with("bound") && call.name.ends_with("Ops") {
                return found(Effect::Use, call.arguments());
            }
            let origin = self.syntax.expr(Evaluator::new(self).origin(receiver).node);
            let is_typed = |name: &str| {
                ["Value", "Hash", "List", "Set", "ZSet"]
                    .iter()
                    .any(|kind| name.starts_with(&format!("{kind}Operations")))
            };
            if matches!(origin, Expr::Call(origin) if origin.name.starts_with("opsFor"))
                || (self.mentions_redis
                    && self.bindings_of(receiver).iter().any(|bound| bound.type_name.is_some_and(is_typed)))
            {
                return found(commands::of_spring(call.name), call.arguments());
            }
        }
        let command = commands::find(call.name)?;
        let is_certain = proven.contains(&self.identity(receiver)) || self.is_client(receiver);
        (is_certain || self.may_be_client(receiver)).then_some(())?;
        let (mut effect, mut arguments) = (command.effect, self.without_context(call.arguments()));
        // JSON commands take a path after the key, and keep its TTL.
        if let Expr::Call(Call { name: "json", .. }) | Expr::Member { name: "json", .. } =
            self.syntax.expr(Evaluator::new(self).origin(receiver).node)
        {
            arguments.truncate(1);
            effect = if effect == Effect::Set { Effect::Create } else { effect };
        }
        found(effect, arguments).map(|usage| Use { is_certain, ..usage })
    }

    /// `execute_command("KEYS", "*")`, `sendCommand(["KEYS", "*"])`, `redis::cmd("KEYS").arg("*")`.
    fn raw_use(&self, place: Place<'t>, call: &Call<'t>) -> Option<Use<'t>> {
        let is_rust = self.syntax.language == Language::Rust;
        let is_client = |receiver| self.is_client(place.at(receiver));
        (self.mentions_redis && call.receiver.map_or(is_rust, is_client)).then_some(())?;
        let mut arguments = self.without_context(call.arguments());
        if let Expr::List { items, .. } = self.syntax.expr(*arguments.first()?) {
            arguments = items;
        }
        let mut link = place.node;
        while let Some(outer) = link.parent().and_then(|member| member.parent()).filter(|_| is_rust)
            && let Expr::Call(next @ Call { name: "arg", .. }) = self.syntax.expr(outer)
        {
            arguments.extend(next.arguments());
            link = outer;
        }
        let name = Evaluator::new(self).text(place.at(*arguments.first()?));
        let effect = commands::find(&name)?.effect;
        Some(Use { call: place, name, effect, arguments: arguments.split_off(1), is_certain: true })
    }

    /// go-redis takes a context first, and did not before version 8.
    fn without_context(&self, mut arguments: Vec<Node<'t>>) -> Vec<Node<'t>> {
        let is_context = |first: &Node<'_>| {
            let text = self.syntax.text(*first).to_lowercase();
            !text.contains('"') && (text.len() == 1 || text.ends_with("ctx") || text.contains("context"))
        };
        if self.syntax.language == Language::Go && arguments.first().is_some_and(is_context) {
            arguments.remove(0);
        }
        arguments
    }
}
