//! What the lint knows of Redis commands, by the names that the clients give them.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::bytes::Regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It reads, or changes a key that is already there.
    Use,
    /// Every argument is a key.
    UseAll,
    /// It replaces the key and its TTL.
    Set,
    /// It makes the key if there is none, with no TTL.
    Create,
    Expire,
    Keys,
    Flush,
    Select,
}

#[derive(Clone, Copy)]
pub struct Command {
    pub effect: Effect,
    /// Nothing but a Redis client has a method of this name.
    pub is_distinctive: bool,
}

/// Distinctive names, and names that anything may have. They are in lower case, with no underscores.
const COMMANDS: [(Effect, &str, &str); 8] = [
    (
        Effect::Use,
        "hget hgetall hmget hdel hexists hkeys hvals hlen hscan smembers sismember srem scard srandmember sscan lrange \
         ltrim lrem blpop brpop rpoplpush zrem zscore zcard zrank zrevrank zrange zrevrange zcount zscan zrangebyscore \
         zrevrangebyscore zremrangebyscore zremrangebyrank zrangewithscores zrevrangewithscores zpopmin zpopmax xrange \
         xrevrange xack xtrim pfcount pttl",
        "get getdel strlen type ttl persist llen lindex lpop rpop lset spop xlen xdel getbit bitcount getrange dump \
         haskey getexpire hscaniter sscaniter zscaniter getlock getbucket getmap getatomiclong lock \
         eval evalsha xread xreadgroup",
    ),
    (Effect::UseAll, "", "del delete unlink exists mget watch rename renamenx sinter sunion sdiff"),
    (Effect::Set, "setnx", "set getset setifabsent getandset setoptions setargs mset msetnx"),
    (
        Effect::Create,
        "hset hmset hsetnx hincrby hincrbyfloat lpush rpush zadd zincrby pfadd geoadd incrby decrby incrbyfloat",
        "incr decr sadd xadd append setbit setrange hincr zincr hsetmultiple zaddmultiple",
    ),
    (Effect::Expire, "setex psetex pexpire pexpireat", "expire expireat getex"),
    (Effect::Keys, "", "keys"),
    (Effect::Flush, "flushall flushdb", "flushallasync flushdbasync"),
    (Effect::Select, "", "select"),
];

/// The methods of Spring's `opsForValue()` and its kin that may make a key.
const SPRING_WRITES: &str = "increment decrement put putall putifabsent add leftpush rightpush leftpushall \
                             rightpushall incrementscore append setbit";

pub fn plain(name: &str) -> String {
    name.bytes().filter(|&byte| byte != b'_').map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

pub fn find(name: &str) -> Option<Command> {
    static BY_NAME: LazyLock<HashMap<&str, Command>> = LazyLock::new(|| {
        let lists = COMMANDS.iter().flat_map(|&(effect, own, common)| [(effect, own, true), (effect, common, false)]);
        let each = |(effect, names, is_distinctive): (_, &'static str, _)| {
            names.split_whitespace().map(move |name| (name, Command { effect, is_distinctive }))
        };
        lists.flat_map(each).collect()
    });
    // `setEx` and `set_ex` are as likely to be about something else.
    let is_one_word = !name.contains('_')
        && (name.starts_with(['h', 'z', 'H', 'Z']) || !name.chars().skip(1).any(char::is_uppercase));
    BY_NAME
        .get(&*plain(name))
        // A private helper, such as `_zrange`, has arguments of its own.
        .filter(|_| !name.starts_with('_'))
        .map(|&command| Command { is_distinctive: command.is_distinctive && is_one_word, ..command })
}

/// Every method of Spring's operations takes the key first. `keys` is HKEYS there.
pub fn of_spring(name: &str) -> Effect {
    match find(name) {
        Some(Command { effect: Effect::Set, .. }) => Effect::Set,
        _ if SPRING_WRITES.split_whitespace().any(|write| write == plain(name)) => Effect::Create,
        _ => Effect::Use,
    }
}

/// Not `redistribute`, `rediscover`, `redisplay` or `predispose`.
const REDIS: &str = "(?:redis|Redis|REDIS|[jJ]edis|[vV]alkey|VALKEY)(?:son)?(?:[^a-zA-Z]|$)|(?:[rRjJ]edis|[vV]alkey)(?:son)?[A-Z]|redis(?:c[lo]|db)|redigo|rdb\\.";

pub fn mentions_redis(text: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("(?-u){REDIS}")).expect("it is valid"));
    WORDS.is_match(text.as_bytes())
}

pub fn may_be_used_in(source: &[u8]) -> bool {
    static SIGNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let names: Vec<_> = COMMANDS.iter().flat_map(|(_, own, _)| own.split_whitespace()).collect();
        [format!("(?-u){REDIS}"), format!(r"(?-u)\.(?:opsFor|bound[A-Z]\w+Ops|(?i:{})[(:<])", names.join("|"))]
            .map(|source| Regex::new(&source).expect("it is valid"))
    });
    SIGNS.iter().any(|sign| sign.is_match(source))
}
