//! Tells a Redis client from the `map` of `map.get("a:b")`.

use heck::ToSnakeCase;

use super::bindings::{File, Place};
use super::commands::{self, mentions_redis};
use super::syntax::Expr;

/// Names followed to see whether something is a client.
const BUDGET: u32 = 60;
/// Of one name. A field may be assigned to all over a file.
const MAX_BINDINGS: usize = 8;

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

impl<'t> File<'t> {
    pub fn is_client(&self, place: Place<'t>) -> bool {
        self.is_client_within(place, &mut { BUDGET })
    }

    /// It has a name that clients often have, and comes from elsewhere.
    pub fn may_be_client(&self, place: Place<'t>) -> bool {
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

    fn is_client_within(&self, place: Place<'t>, budget: &mut u32) -> bool {
        let Some(left) = budget.checked_sub(1) else { return false };
        *budget = left;
        let expr = self.syntax.expr(place.node);
        if let Expr::Binary { left, right, .. } = expr {
            return self.is_client_within(place.at(left), budget) || self.is_client_within(place.at(right), budget);
        }
        let (name, inner) = match &expr {
            Expr::Name(name) => (*name, None),
            Expr::Member { object, name } => (*name, Some(*object)),
            Expr::Call(call) => (call.name, call.receiver),
            _ => return false,
        };
        let bindings = self.bindings_of(place);
        if bindings.iter().take(MAX_BINDINGS).any(|bound| {
            bound.type_name.is_some_and(|name| self.is_client_type(name))
                || bound.value.is_some_and(|value| self.is_client_within(value, budget))
        }) {
            return true;
        }
        let is_literal = |value: Place<'_>| ["dictionary", "object", "string"].contains(&value.node.kind());
        if is_client_name(name) && commands::find(name).is_none() {
            let values = || bindings.iter().take(MAX_BINDINGS).filter_map(|bound| bound.value);
            let passed_in = values().flat_map(|value| self.bindings_of(value).iter().take(MAX_BINDINGS));
            let mut types =
                bindings.iter().take(MAX_BINDINGS).chain(passed_in).filter_map(|bound| bound.type_name).peekable();
            let is_declared_otherwise = types.peek().is_some() && types.all(is_other_type);
            return !is_declared_otherwise && !values().any(is_literal);
        }
        let plain = commands::plain(name);
        let connects = CONNECTORS.split_whitespace().any(|connector| connector == plain) || name.starts_with("New");
        match (inner, &expr) {
            (None, Expr::Call(_)) => self.mentions_redis && name == "createClient",
            (Some(inner), _)
                if connects || (name == "Get" && self.syntax.text(inner).to_lowercase().ends_with("pool")) =>
            {
                self.is_client_within(place.at(inner), budget)
            }
            // A Rust pool's `get` takes no key.
            (Some(inner), Expr::Call(call)) if name == "get" && call.arguments().is_empty() => {
                self.is_client_within(place.at(inner), budget)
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
        start.is_some_and(|(node, _)| self.is_client_within(place.at(node), budget))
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
