//! What each method of a client does to which of its arguments.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::clients::Client;

/// What a command does to a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// It only reads the key.
    Read,
    /// It changes a key that is there, and makes none.
    Change,
    /// It makes the key if there is none, and leaves its TTL as it is.
    Create,
    /// It replaces the key and its TTL.
    Set,
    /// It removes the key.
    Delete,
    /// It gives the key a TTL.
    Expire,
    /// The key is handed to something that may do any of these.
    Unknown,
    /// KEYS, which takes no key.
    List,
    /// FLUSHDB.
    FlushDb,
    /// FLUSHALL.
    FlushAll,
    /// SELECT, or a client that is made for a database other than 0.
    Select,
}

/// Which arguments are keys. A list among them stands for its items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keys {
    First,
    Second,
    FirstTwo,
    All,
    /// Keys and values in turn, or a map.
    Pairs,
    /// Somewhere inside the arguments, as the streams of XREAD are.
    Streams,
    /// The first argument, or a field of it that says so.
    Record,
}

/// Which arguments give a TTL. A bare number counts in units of this many seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Time {
    None,
    /// Those from this index on, if there are any.
    From(usize, f64),
    /// The one beside the value, as in SETEX.
    BesideValue(f64),
    /// It always expires, at a time that is computed.
    Always,
}

/// What a method does.
#[derive(Clone, Copy, Debug)]
pub struct Command {
    pub effect: Effect,
    /// What TYPE answers, or empty.
    pub value_type: &'static str,
    pub keys: Keys,
    pub time: Time,
}

/// Plain names of methods, the type of their keys, and what they do.
type Row = (&'static str, &'static str, Effect, Keys, Time);

use Effect::*;
use Keys::{All, First, FirstTwo, Pairs, Record, Second, Streams};
use Time::{Always, BesideValue, From};

#[rustfmt::skip]
const COMMANDS: &[Row] = &[
    ("get strlen getbit bitcount bitpos getrange pfcount getbuffer", "string", Read, First, Time::None),
    ("mget", "string", Read, All, Time::None),
    ("getdel", "string", Delete, First, Time::None),
    ("set setnx getset setoptions setargs setifabsent", "string", Set, First, From(2, 1.0)),
    ("setex setnxex", "string", Set, First, BesideValue(1.0)),
    ("psetex", "string", Set, First, BesideValue(0.001)),
    ("getex", "string", Expire, First, From(1, 1.0)),
    ("mset msetnx", "string", Set, Pairs, Time::None),
    ("incr decr incrby decrby incrbyfloat append setbit setrange bitfield pfadd", "string", Create, First, Time::None),
    ("hget hgetall hmget hexists hkeys hvals hlen hscan hscaniter hscanstream hrandfield", "hash", Read, First, Time::None),
    ("hdel", "hash", Change, First, Time::None),
    ("hset hmset hsetnx hincrby hincrbyfloat hincr hsetmultiple", "hash", Create, First, Time::None),
    ("lrange llen lindex lpos", "list", Read, First, Time::None),
    ("ltrim lrem lset linsert lpop rpop blpop brpop lpushx rpushx", "list", Change, First, Time::None),
    ("lpush rpush", "list", Create, First, Time::None),
    ("rpoplpush brpoplpush lmove blmove", "list", Create, FirstTwo, Time::None),
    ("smembers sismember smismember scard srandmember sscan sscaniter sscanstream", "set", Read, First, Time::None),
    ("sinter sunion sdiff", "set", Read, All, Time::None),
    ("srem spop spopn", "set", Change, First, Time::None),
    ("sadd sinterstore sunionstore sdiffstore", "set", Create, First, Time::None),
    ("smove", "set", Create, FirstTwo, Time::None),
    ("zscore zmscore zcard zrank zrevrank zrange zrevrange zcount zscan zscaniter zrangebyscore zrevrangebyscore \
      zrangewithscores zrevrangewithscores zrangebyscorewithscores zrevrangebyscorewithscores zrangebylex \
      geopos geodist georadius geosearch", "zset", Read, First, Time::None),
    ("zrem zremrangebyscore zremrangebyrank zpopmin zpopmax bzpopmin bzpopmax", "zset", Change, First, Time::None),
    ("zadd zaddnx zincrby zincr zaddmultiple zunionstore zinterstore geoadd", "zset", Create, First, Time::None),
    ("xrange xrevrange xlen xpending xinfostream xinfogroups", "stream", Read, Record, Time::None),
    ("xread xreadgroup", "stream", Read, Streams, Time::None),
    ("xack xtrim xdel xclaim xautoclaim", "stream", Change, Record, Time::None),
    ("xadd xgroupcreate xgroupcreatemkstream", "stream", Create, Record, Time::None),
    ("type ttl pttl dump haskey getexpire", "", Read, First, Time::None),
    ("exists", "", Read, All, Time::None),
    ("del delete unlink", "", Delete, All, Time::None),
    ("persist", "", Change, First, Time::None),
    ("expire expirenx", "", Expire, First, From(1, 1.0)),
    ("pexpire", "", Expire, First, From(1, 0.001)),
    ("expireat pexpireat", "", Expire, First, Always),
    ("rename renamenx", "", Unknown, FirstTwo, Time::None),
    ("lock", "string", Set, First, From(1, 1.0)),
    ("keys", "", List, First, Time::None),
    ("flushdb", "", FlushDb, First, Time::None),
    ("flushall", "", FlushAll, First, Time::None),
    ("select", "", Select, First, Time::None),
];

/// Spring's operations and Redisson's objects. Any other method of theirs reads. On a bound key, the key counts as
/// the first argument.
#[rustfmt::skip]
const TYPED: &[Row] = &[
    ("set setifabsent setifpresent getandset tryset", "string", Set, First, From(2, 1.0)),
    ("multiset multisetifabsent", "string", Set, Pairs, Time::None),
    ("multiget", "string", Read, First, Time::None),
    ("getanddelete", "", Delete, First, Time::None),
    ("getandexpire expire expireifnotset", "", Expire, First, From(1, 1.0)),
    ("expireat", "", Expire, First, Always),
    ("increment decrement put putall putifabsent add addall addifabsent leftpush rightpush leftpushall rightpushall \
      incrementscore append setbit bitfield unionandstore intersectandstore fastput offer addscore addandget \
      getandadd incrementandget decrementandget getandincrement tryinit trysetrate setrate trysetpermits tryacquire \
      acquire creategroup compareandset", "", Create, Record, Time::None),
    ("remove removeall fastremove removerange removerangebyscore pop leftpop rightpop trim poll take acknowledge \
      release popmin popmax clear delete", "", Change, First, Time::None),
    ("read", "", Read, Streams, Time::None),
];

#[rustfmt::skip]
const LOCK: &[Row] = &[
    ("lock lockinterruptibly", "hash", Set, First, From(1, 1.0)),
    ("trylock", "hash", Set, First, From(2, 1.0)),
    ("unlock forceunlock", "hash", Delete, First, Time::None),
];

#[rustfmt::skip]
const LIBRARIES: &[(&str, &[Row])] = &[
    ("rockscache", &[
        ("fetch fetch2 fetchbatch fetchbatch2", "hash", Set, First, From(1, 1.0)),
        ("rawset", "hash", Set, First, From(2, 1.0)),
        ("rawget", "hash", Read, First, Time::None),
        ("tagasdeleted tagasdeleted2 tagasdeletedbatch tagasdeletedbatch2", "hash", Delete, First, Time::None),
    ]),
    ("redlock", &[
        ("acquire lock using", "string", Set, First, From(1, 0.001)),
        ("newmutex obtain", "string", Set, First, From(1, 1.0)),
    ]),
    ("limiter", &[
        ("consume penalty reward block set", "string", Set, First, Always),
        ("get", "string", Read, First, Time::None),
        ("delete", "string", Delete, First, Time::None),
    ]),
    ("redis_rate", &[("allow allown", "string", Set, First, Always)]),
    ("go-cache", &[
        ("set once", "string", Set, Record, From(0, 1.0)),
        ("get exists", "string", Read, First, Time::None),
        ("delete", "string", Delete, First, Time::None),
    ]),
    ("go-zero", &[
        ("queryrow queryrowindex findone", "string", Set, Second, Always),
        ("setcache", "string", Set, First, Always),
        ("getcache", "string", Read, First, Time::None),
        ("delcache exec", "string", Delete, All, Time::None),
    ]),
    ("django", &[
        ("set add getorset", "string", Set, First, From(2, 1.0)),
        ("setmany", "string", Set, Pairs, From(1, 1.0)),
        ("get getmany haskey ttl", "string", Read, First, Time::None),
        ("incr decr", "string", Change, First, Time::None),
        ("touch expire", "string", Expire, First, From(1, 1.0)),
        ("delete deletemany", "string", Delete, First, Time::None),
    ]),
    ("cache-manager", &[
        ("set wrap", "string", Set, First, From(2, 0.001)),
        ("get", "string", Read, First, Time::None),
        ("del", "string", Delete, First, Time::None),
    ]),
    ("json", &[
        ("set merge", "ReJSON-RL", Create, First, Time::None),
        ("get", "ReJSON-RL", Read, First, Time::None),
        ("delete del arrappend numincrby", "ReJSON-RL", Change, First, Time::None),
    ]),
];

/// The methods that give an object for one named key, in Redisson and Spring.
#[rustfmt::skip]
const NAMED_OBJECTS: &[(&str, Client)] = &[
    ("getlock getfairlock getreadwritelock getspinlock getfencedlock", Client::Lock),
    ("getbucket getatomiclong getatomicdouble getbitset getbloomfilter gethyperloglog getsemaphore getcountdownlatch \
      getbinarystream boundvalueops", Client::Typed("string")),
    ("getmap getmapcache getlocalcachedmap getratelimiter boundhashops", Client::Typed("hash")),
    ("getlist getqueue getdeque getblockingqueue getblockingdeque getpriorityqueue getpriorityblockingqueue \
      getboundedblockingqueue boundlistops", Client::Typed("list")),
    ("getset boundsetops", Client::Typed("set")),
    ("getscoredsortedset getlexsortedset getsetcache getgeo boundzsetops boundgeoops", Client::Typed("zset")),
    ("getstream boundstreamops", Client::Typed("stream")),
];

/// Methods that run a command or a script that is given as an argument, or that make a client.
const OTHERS: &str = "executecommand sendcommand call pcall do send cmd command query queryasync exec execasync eval \
                      evalsha evalro execute run invoke definecommand newclient newuniversalclient newclusterclient \
                      redis strictredis ioredis createclient fromurl setkeyserializer setnamemapper \
                      range reverserange rangebyscore reverserangebyscore reverserangewithscores rangewithscores \
                      reverserangebyscorewithscores rangebyscorewithscores entries members ismember size score rank \
                      reverserank count values contains isexists randommember distinctrandommembers intersect index \
                      search radius pending";

/// A method's name in lower case with no underscores, less the ending of its variants.
pub fn plain(name: &str) -> String {
    let mut plain: String = name.chars().filter(|&c| c != '_').map(|c| c.to_ascii_lowercase()).collect();
    if let Some(rest) = ["async", "ctx"].iter().find_map(|end| plain.strip_suffix(end)).filter(|rest| rest.len() > 1) {
        plain.truncate(rest.len());
    }
    plain
}

fn by_name(rows: &[Row]) -> HashMap<&'static str, Command> {
    let each = |&(names, value_type, effect, keys, time): &Row| {
        names.split_whitespace().map(move |name| (name, Command { effect, value_type, keys, time }))
    };
    rows.iter().flat_map(each).collect()
}

/// What the method with this plain name does on this client.
pub fn find(client: Client, plain: &str) -> Option<Command> {
    static TABLES: LazyLock<HashMap<&str, HashMap<&str, Command>>> = LazyLock::new(|| {
        let own = [("commands", COMMANDS), ("typed", TYPED), ("lock", LOCK)];
        own.iter().chain(LIBRARIES).map(|(name, rows)| (*name, by_name(rows))).collect()
    });
    let find = |table| TABLES[table].get(plain).copied();
    match client {
        Client::Commands => find("commands"),
        Client::Lock => find("lock"),
        Client::Library(name) => find(name),
        Client::Typed(value_type) => {
            let read = Command { effect: Read, value_type, keys: First, time: Time::None };
            // `set` on a list sets one item.
            let row = find("typed").map(|row| match row.value_type {
                "" => row,
                _ if value_type == "string" || row.effect == Read => row,
                _ => Command { effect: Change, ..read },
            });
            Some(Command { value_type, ..row.unwrap_or(read) })
        }
    }
}

impl Client {
    /// The object for one key that the method with this plain name gives.
    pub fn named_object(plain: &str) -> Option<Self> {
        let is_it = |(names, _): &&(&str, Self)| names.split_whitespace().any(|name| name == plain);
        (plain.starts_with("get") || plain.starts_with("bound"))
            .then(|| NAMED_OBJECTS.iter().find(is_it))?
            .map(|it| it.1)
    }
}

/// Whether some client has a method of this name, so that a call of it is worth a look.
pub fn is_method(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let rows = [COMMANDS, TYPED, LOCK].into_iter().chain(LIBRARIES.iter().map(|(_, rows)| *rows)).flatten();
        let lists = rows.map(|row| row.0).chain(NAMED_OBJECTS.iter().map(|row| row.0)).chain([OTHERS]);
        lists.flat_map(str::split_whitespace).collect()
    });
    // A private helper, such as `_zrange`, has arguments of its own.
    !name.starts_with('_') && NAMES.contains(&*plain(name))
}

/// Whether nothing but a Redis client has a method of this name, as with `hgetall` and `opsForValue`.
pub fn is_distinctive(name: &str) -> bool {
    const OTHERS: &str = "smembers sismember srem scard sadd lrange ltrim lrem lpush rpush blpop brpop setex psetex setnx \
                          incrby decrby pexpire pfadd pfcount xack flushall flushdb";
    let is_one_word = !name.contains('_') && !name.chars().skip(1).any(char::is_uppercase);
    let (plain, is_spring) =
        (plain(name), name.starts_with("opsFor") || (name.starts_with("bound") && name.ends_with("Ops")));
    let is_hash_or_zset =
        name.starts_with(['h', 'z', 'H', 'Z']) && plain != "haskey" && find(Client::Commands, &plain).is_some();
    is_spring || is_hash_or_zset || (is_one_word && OTHERS.split_whitespace().any(|other| other == plain))
}
