//! What each method of a client does to which of its arguments.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use keyward_core::commands::{Effect as OnTtl, Role, role_of};

use super::clients::Client;
use crate::word_list::WordList;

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

impl Effect {
    /// Whether the command takes no key.
    pub fn is_keyless(self) -> bool {
        matches!(self, List | FlushDb | FlushAll | Select)
    }

    /// Whether it may bring the key into being.
    pub fn may_create(self) -> bool {
        matches!(self, Create | Set | Unknown)
    }

    /// What the server's command of this name does when it writes a key of this type.
    fn of_write(command: &str, value_type: &str) -> Self {
        match role_of(command) {
            // A string has no members to lose.
            Role::Writes(OnTtl::Shrinks) if matches!(value_type, "" | "string") => Delete,
            Role::Writes(OnTtl::Shrinks) => Change,
            Role::Writes(OnTtl::KeepsTtl) | Role::Moves => Create,
            Role::Writes(OnTtl::ClearsTtl | OnTtl::SetsTtl) | Role::TakesTtl(_) | Role::Restore => Set,
            Role::Writes(OnTtl::Expires) | Role::GetEx => Expire,
            Role::Script | Role::Dangerous(_) | Role::NamesClient => Unknown,
        }
    }
}

/// Which arguments are keys. A list among them stands for its items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keys {
    First,
    Second,
    Last,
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
use Keys::{All, First, FirstTwo, Last, Pairs, Record, Second, Streams};
use Time::{Always, BesideValue, From};

/// The server's commands that write, and the other names that clients give them. The first of a row is a command, and
/// [`role_of`] says what it does.
#[rustfmt::skip]
const WRITES: &[(&str, &str, Keys, Time)] = &[
    ("getdel", "string", First, Time::None),
    ("set setnx getset setoptions setargs setifabsent", "string", First, From(2, 1.0)),
    ("setex setnxex", "string", First, BesideValue(1.0)),
    ("psetex", "string", First, BesideValue(0.001)),
    ("getex", "string", First, From(1, 1.0)),
    ("mset msetnx", "string", Pairs, Time::None),
    ("incr decr incrby decrby incrbyfloat append setbit setrange bitfield pfadd pfmerge", "string", First, Time::None),
    ("bitop", "string", Second, Time::None),
    ("hdel", "hash", First, Time::None),
    ("hset hmset hsetnx hincrby hincrbyfloat hincr hsetmultiple", "hash", First, Time::None),
    ("ltrim lrem lset linsert lpop rpop blpop brpop lpushx rpushx", "list", First, Time::None),
    ("lpush rpush", "list", First, Time::None),
    ("rpoplpush brpoplpush lmove blmove", "list", FirstTwo, Time::None),
    ("srem spop spopn", "set", First, Time::None),
    ("sadd sinterstore sunionstore sdiffstore", "set", First, Time::None),
    ("smove", "set", FirstTwo, Time::None),
    ("zrem zremrangebyscore zremrangebyrank zpopmin zpopmax bzpopmin bzpopmax", "zset", First, Time::None),
    ("zadd zaddnx zincrby zincr zaddmultiple zunionstore zinterstore geoadd", "zset", First, Time::None),
    ("xack xtrim xdel xclaim xautoclaim", "stream", Record, Time::None),
    ("xadd xgroupcreate xgroupcreatemkstream", "stream", Record, Time::None),
    ("del delete unlink", "", All, Time::None),
    ("expire expirenx", "", First, From(1, 1.0)),
    ("pexpire", "", First, From(1, 0.001)),
    ("expireat pexpireat", "", First, Always),
];

/// The other commands, and the methods that clients add.
#[rustfmt::skip]
const COMMANDS: &[Row] = &[
    ("get strlen getbit bitcount bitpos getrange pfcount getbuffer", "string", Read, First, Time::None),
    ("mget", "string", Read, All, Time::None),
    ("hget hgetall hmget hexists hkeys hvals hlen hscan hscaniter hscanstream hrandfield", "hash", Read, First, Time::None),
    ("lrange llen lindex lpos", "list", Read, First, Time::None),
    ("smembers sismember smismember scard srandmember sscan sscaniter sscanstream", "set", Read, First, Time::None),
    ("sinter sunion sdiff", "set", Read, All, Time::None),
    ("zscore zmscore zcard zrank zrevrank zrange zrevrange zcount zscan zscaniter zrangebyscore zrevrangebyscore \
      zrangewithscores zrevrangewithscores zrangebyscorewithscores zrevrangebyscorewithscores zrangebylex \
      geopos geodist georadius geosearch", "zset", Read, First, Time::None),
    ("xrange xrevrange xlen xpending xinfostream xinfogroups", "stream", Read, Record, Time::None),
    ("xread xreadgroup", "stream", Read, Streams, Time::None),
    ("type ttl pttl dump haskey getexpire", "", Read, First, Time::None),
    ("exists", "", Read, All, Time::None),
    ("persist", "", Change, First, Time::None),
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
      incrementscore append setbit bitfield fastput offer addscore addandget \
      getandadd incrementandget decrementandget getandincrement tryinit trysetrate setrate trysetpermits tryacquire \
      acquire creategroup compareandset", "", Create, Record, Time::None),
    ("remove removeall fastremove removerange removerangebyscore pop leftpop rightpop trim poll take acknowledge \
      release popmin popmax clear delete", "", Change, First, Time::None),
    ("unionandstore intersectandstore differenceandstore", "", Create, Last, Time::None),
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
      getbinarystream getidgenerator boundvalueops", Client::Typed("string")),
    ("getmap getmapcache getlocalcachedmap getratelimiter boundhashops", Client::Typed("hash")),
    ("getlist getqueue getdeque getblockingqueue getblockingdeque getpriorityqueue getpriorityblockingqueue \
      getboundedblockingqueue getringbuffer getsortedset boundlistops", Client::Typed("list")),
    ("getset boundsetops", Client::Typed("set")),
    ("getscoredsortedset getlexsortedset getsetcache getgeo getpermitexpirablesemaphore boundzsetops boundgeoops", Client::Typed("zset")),
    ("getstream boundstreamops", Client::Typed("stream")),
];

/// Methods that run a command or a script that is given as an argument, or that make a client.
const OTHERS: &str = "executecommand sendcommand call pcall do send cmd command query queryasync exec execasync eval \
                      evalsha evalro execute run invoke definecommand newclient newuniversalclient newclusterclient \
                      redis strictredis ioredis createclient fromurl setkeyserializer setnamemapper \
                      range reverserange rangebyscore reverserangebyscore reverserangewithscores rangewithscores \
                      reverserangebyscorewithscores rangebyscorewithscores entries members ismember size score rank \
                      reverserank count values contains isexists randommember distinctrandommembers intersect index \
                      search radius pending union docache domulti evict evictifpresent invalidate";

/// A method's name in lower case with no underscores, less the ending of its variants.
pub fn plain(name: &str) -> String {
    let mut plain: String = name.chars().filter(|&c| c != '_').map(|c| c.to_ascii_lowercase()).collect();
    if let Some(rest) = ["async", "ctx"].iter().find_map(|end| plain.strip_suffix(end)).filter(|rest| rest.len() > 1) {
        plain.truncate(rest.len());
    }
    plain
}

fn by_name(rows: impl IntoIterator<Item = Row>) -> HashMap<&'static str, Command> {
    let each = |(names, value_type, effect, keys, time): Row| {
        names.split_whitespace().map(move |name| (name, Command { effect, value_type, keys, time }))
    };
    rows.into_iter().flat_map(each).collect()
}

/// The methods of each kind of client, by their plain names.
static TABLES: LazyLock<HashMap<&str, HashMap<&str, Command>>> = LazyLock::new(|| {
    let writes = WRITES.iter().map(|&(names, value_type, keys, time)| {
        (names, value_type, Effect::of_write(names.split(' ').next().unwrap_or(names), value_type), keys, time)
    });
    let others = [("typed", TYPED), ("lock", LOCK)].iter().chain(LIBRARIES);
    let others = others.map(|(name, rows)| (*name, by_name(rows.iter().copied())));
    others.chain([("commands", by_name(writes.chain(COMMANDS.iter().copied())))]).collect()
});

/// What the method with this plain name does on this client.
pub fn find(client: Client, plain: &str) -> Option<Command> {
    let find = |table| TABLES[table].get(plain).copied();
    match client {
        Client::Commands => find("commands"),
        Client::Lock => find("lock"),
        Client::Library(name) => find(name),
        Client::Typed(value_type) => {
            let read = Command { effect: Read, value_type, keys: First, time: Time::None };
            // `set` on a list sets one item.
            // On HyperLogLogs, `union` writes its first key.
            let row = find("typed").or((plain == "union" && value_type == "string").then_some(Command {
                effect: Create,
                value_type: "",
                ..read
            }));
            let row = row.map(|row| match row.value_type {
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
        static BY_NAME: LazyLock<HashMap<&str, Client>> = LazyLock::new(|| {
            let each = |&(names, client): &(&'static str, Client)| names.split_whitespace().map(move |it| (it, client));
            NAMED_OBJECTS.iter().flat_map(each).collect()
        });
        BY_NAME.get(plain).copied()
    }
}

/// Whether some client has a method of this name, so that a call of it is worth a look.
pub fn is_method(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let lists = NAMED_OBJECTS.iter().map(|row| row.0).chain([OTHERS]);
        lists.flat_map(str::split_whitespace).chain(TABLES.values().flat_map(|table| table.keys().copied())).collect()
    });
    // A private helper, such as `_zrange`, has arguments of its own.
    !name.starts_with('_') && NAMES.contains(&*plain(name))
}

/// Whether nothing but a Redis client has a method of this name, as with `hgetall` and `opsForValue`.
pub fn is_distinctive(name: &str) -> bool {
    static OTHERS: WordList = WordList::new(
        "smembers sismember srem scard sadd lrange ltrim lrem lpush rpush blpop brpop setex psetex setnx incrby \
         decrby pexpire pfadd pfcount xack flushall flushdb sinter sunion sdiff sinterstore sunionstore sdiffstore \
         spop srandmember sscan lpop rpop llen lindex rpoplpush incrbyfloat xadd xlen xread xreadgroup",
    );
    let is_one_word = !name.contains('_') && !name.chars().skip(1).any(char::is_uppercase);
    let (plain, is_spring) =
        (plain(name), name.starts_with("opsFor") || (name.starts_with("bound") && name.ends_with("Ops")));
    let is_hash_or_zset =
        name.starts_with(['h', 'z', 'H', 'Z']) && plain != "haskey" && find(Client::Commands, &plain).is_some();
    is_spring || is_hash_or_zset || (is_one_word && OTHERS.has(&plain))
}
