//! Tells the calls that go to Redis from `map.get("a:b")`.

use foldhash::HashSet;
use heck::ToSnakeCase;
use tree_sitter::Node;

use super::bindings::{File, Place, Scope};
use super::commands::{self, Effect, mentions_redis};
use super::syntax::{Call, Expr, field};
use super::template::Evaluator;
use crate::builders::Language;

/// Names followed to see whether something is a client.
const BUDGET: u32 = 60;

/// What may follow `redis` in the name of a client, and not of its settings.
const CLIENT_WORDS: &str = "async cache cli client cluster commands con conn connection db instance manager \
                            multiplexed operations pipe pipeline pool pooled reactive server service template type \
                            universal util utils cmdable pipeliner ring new failover";
/// Calls that give a client when they are made on one, or on the library.
const CONNECTORS: &str = "pipeline pipelined txpipeline pipe multi batch atomic transaction duplicate client conn \
                          connect connection getconnection getmultiplexedasyncconnection getasyncconnection \
                          getconnectionmanager getconnectionfactory servercommands getresource fromurl createclient \
                          createcluster cluster open dial dialurl new unwrap expect clone ignore sync async masterfor \
                          withcontext asyncio connectionpool json";
const USUAL_NAMES: &str = "r rc rds client conn con connection cache kv pipe pipeline multi";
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
            self.is_client(place, &mut { BUDGET }).then_some(number)?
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
        let is_certain = proven.contains(&self.identity(receiver)) || self.is_client(receiver, &mut { BUDGET });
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

    /// It has a name that clients often have, and comes from elsewhere.
    fn may_be_client(&self, place: Place<'t>) -> bool {
        let (Expr::Name(name) | Expr::Member { name, .. }) = self.syntax.expr(place.node) else { return false };
        let is_from_elsewhere = |value: Place<'t>| match self.syntax.expr(value.node) {
            Expr::Call(call) => call.name.starts_with("get") || call.name == "require",
            expr => matches!(expr, Expr::Name(_) | Expr::Member { .. }),
        };
        USUAL_NAMES.split(' ').any(|usual| usual == name.trim_start_matches('_'))
            && self
                .bindings_of(place)
                .iter()
                .all(|bound| bound.type_name.is_none() && bound.value.is_none_or(is_from_elsewhere))
    }

    /// `execute_command("KEYS", "*")`, `sendCommand(["KEYS", "*"])`, `redis::cmd("KEYS").arg("*")`.
    fn raw_use(&self, place: Place<'t>, call: &Call<'t>) -> Option<Use<'t>> {
        let is_rust = self.syntax.language == Language::Rust;
        let is_client = |receiver| self.is_client(place.at(receiver), &mut { BUDGET });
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

    fn is_client(&self, place: Place<'t>, budget: &mut u32) -> bool {
        let Some(left) = budget.checked_sub(1) else { return false };
        *budget = left;
        let expr = self.syntax.expr(place.node);
        if let Expr::Binary { left, right, .. } = expr {
            return self.is_client(place.at(left), budget) || self.is_client(place.at(right), budget);
        }
        let (name, inner) = match &expr {
            Expr::Name(name) => (*name, None),
            Expr::Member { object, name } => (*name, Some(*object)),
            Expr::Call(call) => (call.name, call.receiver),
            _ => return false,
        };
        let bindings = self.bindings_of(place);
        if bindings.iter().take(8).any(|bound| {
            bound.type_name.is_some_and(|name| self.is_client_type(name))
                || bound.value.is_some_and(|value| self.is_client(value, budget))
        }) {
            return true;
        }
        let is_literal = |value: Place<'_>| ["dictionary", "object", "string"].contains(&value.node.kind());
        if is_client_name(name) && commands::find(name).is_none() {
            let values = || bindings.iter().take(8).filter_map(|bound| bound.value);
            let passed_in = values().flat_map(|value| self.bindings_of(value).iter().take(8));
            let mut types = bindings.iter().take(8).chain(passed_in).filter_map(|bound| bound.type_name).peekable();
            let is_declared_otherwise = types.peek().is_some() && types.all(is_other_type);
            return !is_declared_otherwise && !values().any(is_literal);
        }
        let plain = name.replace('_', "").to_lowercase();
        let connects = CONNECTORS.split_whitespace().any(|connector| connector == plain) || name.starts_with("New");
        match (inner, &expr) {
            (None, Expr::Call(_)) => self.mentions_redis && name == "createClient",
            (Some(inner), _)
                if connects || (name == "Get" && self.syntax.text(inner).to_lowercase().ends_with("pool")) =>
            {
                self.is_client(place.at(inner), budget)
            }
            // A Rust pool's `get` takes no key.
            (Some(inner), Expr::Call(call)) if name == "get" && call.arguments().is_empty() => {
                self.is_client(place.at(inner), budget)
            }
            (Some(inner), Expr::Call(_)) if commands::find(name).is_some() => self.is_chain(place.at(inner), budget),
            _ => false,
        }
    }

    /// On a pipeline, a command returns the pipeline. On a client, it returns data.
    fn is_chain(&self, place: Place<'t>, budget: &mut u32) -> bool {
        let call_at = |node| if let Expr::Call(call) = self.syntax.expr(node) { Some((node, call)) } else { None };
        let mut links = std::iter::successors(call_at(place.node), |(_, call)| call_at(call.receiver?)).take(100);
        let start = links.find(|(_, call)| ["pipeline", "pipe", "multi", "batch"].contains(&call.name));
        start.is_some_and(|(node, _)| self.is_client(place.at(node), budget))
    }

    fn is_client_type(&self, text: &str) -> bool {
        const PLAIN: [&str; 11] = [
            "Pool",
            "ConnectionManager",
            "MultiplexedConnection",
            "ClusterConnection",
            "AsyncCommands",
            "ConnectionLike",
            "Connection",
            "Commands",
            "Pipeline",
            "Transaction",
            "ChainableCommander",
        ];
        const WRAPPERS: [&str; 8] = ["Optional", "Option", "Arc", "Mutex", "Box", "Promise", "Result", "RedisResult"];
        let mut names =
            text.split(|c: char| !c.is_alphanumeric() && !"_.:".contains(c)).map(|name| name.trim_matches(':'));
        let is_filler = |name: &str| {
            ["", "mut", "impl", "dyn"].contains(&name) || WRAPPERS.iter().any(|wrapper| name.ends_with(wrapper))
        };
        names.find(|name| !is_filler(name)).is_some_and(|name| {
            let is_imported =
                || self.syntax.source.lines().take(200).any(|line| line.contains(name) && mentions_redis(line));
            is_client_name(name) || (self.mentions_redis && PLAIN.contains(&name) && is_imported())
        })
    }
}

/// A collection, or a type with nothing in it that a client could be. `any`, `T` and `Lazy<Client>` leave it open.
fn is_other_type(text: &str) -> bool {
    const COLLECTIONS: &str = "map mapping dict record list set vec array";
    const OPEN: &str = "any unknown object interface var self client conn connection pool manager commands cmdable \
                        pipeline pipeliner cluster template operations";
    let ends_in = |words: &str, name: &str| {
        name.to_snake_case().rsplit('_').next().is_some_and(|last| words.split_whitespace().any(|word| word == last))
    };
    let mut names = text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).filter(|name| !name.is_empty());
    names.clone().next().is_some_and(|name| ends_in(COLLECTIONS, name))
        || !names.any(|name| name.len() == 1 || mentions_redis(name) || ends_in(OPEN, name))
}

/// `redis`, `stringRedisTemplate`, `get_redis_connection` and `redis.Client`; not `redisConfig` or `redis_url`.
fn is_client_name(name: &str) -> bool {
    if name != "rdb" && !mentions_redis(name) {
        return false;
    }
    let words = name.to_snake_case();
    let mut after = words.rsplit('_').skip_while(|word| CLIENT_WORDS.split_whitespace().any(|known| known == *word));
    let libraries = ["redis", "ioredis", "aioredis", "jedis", "valkey", "redisson", "rdb", "redisclient", "aio"];
    after.next().is_some_and(|word| libraries.contains(&word))
}
