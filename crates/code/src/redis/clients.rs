//! Tells a Redis client from the `map` of `map.get("a:b")`.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::Regex;

use crate::word_list::WordList;

/// A kind of object whose methods reach Redis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// Its methods are named after commands: Jedis, Lettuce, redis-py, ioredis, go-redis and their kin, and also
    /// Spring's template and Redisson's client.
    Commands,
    /// Spring's operations on keys of this type, or an object of Redisson that is such a key.
    Typed(&'static str),
    /// A Redisson lock, which is a hash.
    Lock,
    /// A library on top of Redis, by its name in the table of commands.
    Library(&'static str),
}

/// For each library on top of Redis: its name, and what is in the paths of the types and functions that give its objects.
const LIBRARIES: [(&str, &[&str]); 10] = [
    ("rockscache", &["rockscache.Client", "rockscache.NewClient"]),
    ("redlock", &["redlock"]),
    ("redlock", &["redsync", "redislock", "RedisLockRegistry", "lock4j.LockTemplate"]),
    ("limiter", &["rate-limiter-flexible.RateLimiterRedis"]),
    ("redis_rate", &["redis_rate"]),
    ("go-cache", &["go-redis/cache"]),
    ("go-zero", &["stores/sqlc.CachedConn", "stores/sqlc.NewConn", "stores/monc.Model"]),
    ("django", &["django.core.cache.cache"]),
    ("cache-manager", &["cache-manager.Cache"]),
    ("json", &[]),
];

const SPRING_OPERATIONS: [(&str, &str); 8] = [
    ("Value", "string"),
    ("Hash", "hash"),
    ("List", "list"),
    ("Set", "set"),
    ("ZSet", "zset"),
    ("Geo", "zset"),
    ("Stream", "stream"),
    ("HyperLogLog", "string"),
];

/// The words in a name that stand for Redis or a client library.
static REDIS_WORDS: WordList =
    WordList::new("redis ioredis aioredis jedis valkey redisson rdb redisclient redisdb rediscli aio gredis");
/// What may follow `redis` in the name of a client, and not of its settings.
static CLIENT_WORDS: WordList = WordList::new(
    "async cache cli client cluster commands con conn connection db instance manager helper multiplexed operations \
     pipe pipeline pool pooled reactive server service template type universal util utils cmdable pipeliner ring new \
     failover must repository operator tool",
);
/// The types and functions of a Redis library that give a client, though their names don't say so.
static PLAIN_NAMES: WordList = WordList::new(
    "pool connectionmanager multiplexedconnection clusterconnection asynccommands connectionlike connection commands \
     pipeline pipeliner transaction chainablecommander tx cluster",
);
/// Calls that give a client when they are made on one, or on its library.
static CONNECTORS: WordList = WordList::new(
    "pipeline pipelined txpipeline txpipelined pipe multi batch createbatch atomic transaction duplicate client conn \
     connect connection getconnection getmultiplexedasyncconnection getasyncconnection getconnectionmanager \
     getconnectionfactory getresource fromurl fromenv createclient createcluster createpool createredispool cluster \
     open dial dialurl new unwrap expect clone ignore sync async reactive masterfor withcontext asyncio \
     connectionpool getclient getinstance getorthrow lock maperr context on getnativeconnection filter orelsethrow",
);
static USUAL_NAMES: WordList = WordList::new("r rc rds client conn con connection cache kv pipe pipeline multi");

/// The client that a library's type or function with this whole path gives.
pub fn of_path(path: &str) -> Option<Client> {
    let last = path.rsplit(['.', ':', '/']).next().unwrap_or(path);
    if let Some((name, _)) = LIBRARIES.iter().find(|(_, signs)| signs.iter().any(|sign| path.contains(sign))) {
        return (!last.ends_with("Options") && !last.ends_with("Error")).then_some(Client::Library(name));
    }
    if path.contains("springframework.data.redis.cache") {
        return None;
    }
    let operations = last.strip_suffix("Operations").filter(|_| path == last || mentions_redis(path));
    let plain = last.replace('_', "").to_lowercase();
    let is_plain = || PLAIN_NAMES.has(&plain) || (is_connector(&plain) && plain != "new" && plain != "lock");
    let is_own = mentions_redis(path)
        && (is_plain()
            || last.starts_with("New") && last.ends_with("Client")
            || last == "Cmdable"
            || last.ends_with("Client")
            || last == "MustNewRedis");
    operations
        .and_then(|kind| Client::operations(kind.trim_start_matches("Reactive")))
        .or(of_name(last))
        .or(is_own.then_some(Client::Commands))
}

/// `redis`, `stringRedisTemplate` and `get_redis_connection` name a client; `redisConfig` and `redis_url` don't.
pub fn of_name(name: &str) -> Option<Client> {
    if !(name.eq_ignore_ascii_case("rdb") || mentions_redis(name)) || name.ends_with("edisCacheManager") {
        return None;
    }
    let words = name.to_snake_case();
    let mut after = words.rsplit('_').skip_while(|word| CLIENT_WORDS.has(word) || word.parse::<u8>().is_ok());
    after.next().is_some_and(|word| REDIS_WORDS.has(word)).then_some(Client::Commands)
}

/// Whether a method with this plain name gives a client again.
pub fn is_connector(plain: &str) -> bool {
    CONNECTORS.has(plain) || plain.ends_with("commands")
}

/// Whether clients often have this name, as other things do too.
pub fn is_usual_name(name: &str) -> bool {
    USUAL_NAMES.has(name.trim_start_matches('_'))
}

impl Client {
    /// Spring's operations of this kind, as in `opsForHash` or `HashOperations`.
    pub fn operations(kind: &str) -> Option<Self> {
        SPRING_OPERATIONS.iter().find(|(name, _)| *name == kind).map(|(_, value_type)| Self::Typed(value_type))
    }
}

/// Not `redistribute`, `rediscover`, `redisplay` or `predispose`.
const REDIS: &str = "(?:redis|Redis|REDIS|[jJ]edis|[vV]alkey|VALKEY)(?:son)?(?:[^a-zA-Z]|$)|(?:[rRjJ]edis|[vV]alkey)(?:son)?[A-Z]|redis(?:c[lo]|db)|redigo|rueidis";

/// Whether Redis or one of its clients is named in this text.
pub fn mentions_redis(text: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(REDIS).expect("the expression is valid"));
    text.len() > 4 && WORDS.is_match(text)
}

/// Whether a file with this text may talk to Redis itself, so that it is worth parsing.
pub fn may_be_used_in(source: &str) -> bool {
    static SIGNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let commands = "[hH][gG]et[aA]ll|[hH][sS]et|[zZsS][aA]dd|[lLrR][pP]ush|[sS]et[eE][xX]";
        let methods = format!("opsFor|bound[A-Z][a-zA-Z]+Ops|(?:{commands})(?:nx)?[^a-z]");
        let libraries = "rockscache|[rR]edlock|redsync|lock4j|stores/sqlc|django.core.cache|cache-manager|jetcache|springframework.cache.Cache";
        let others = format!(r"\.(?:{methods})|(?:rdb|RDB|Rdb)\.|@Cach(?:e|ing)|{libraries}");
        [REDIS, &others].map(|source| Regex::new(source).expect("the expression is valid"))
    });
    SIGNS.iter().any(|sign| sign.is_match(source))
}
