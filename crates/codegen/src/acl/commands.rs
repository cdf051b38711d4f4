//! The commands that each sort of user may run.
//!
//! One unknown name makes a server refuse the whole user, so whatever came after Redis 6.2 is granted through its
//! category. The order matters: `-@dangerous` takes back what a category brought in.

use std::collections::BTreeSet;

use keyward_schema::Family;

const CONNECTION: &str = "+@connection -@dangerous +select +client|setname +asking +readonly +readwrite \
                          +cluster|slots +cluster|nodes +cluster|info +cluster|shards";
/// What clients send as they connect, and what health checks ask. Redis 6.2 has CLIENT outside `@connection`.
const CLIENTS: &str = "+info +role +wait +client|id +client|getname +client|info +cluster|keyslot +cluster|myid";
/// PUBSUB CHANNELS is left out, because it shows every team's channels.
const PUBSUB: &str = "+@pubsub -pubsub +pubsub|numsub +pubsub|shardnumsub";
/// EVAL_RO and EVALSHA_RO, in words that Redis 6.2 accepts. FCALL and the reading forms of FUNCTION come with them.
const READ_ONLY_SCRIPTS: &str = "+@scripting -@write -script";
const SCRIPTS: &str = "+eval +evalsha +script|load +script|exists";
const TRANSACTIONS: &str = "+multi +exec +discard +watch +unwatch";
const OWN_KEYS: &str = "+del +unlink +exists +type +ttl +pttl +expire +pexpire +expireat +pexpireat +persist \
                        +rename +renamenx +copy +touch +time";
const INSPECTION: &str = "+info +time +scan +dbsize +type +pttl +memory|usage +object|encoding \
                          +object|idletime +object|freq +object|refcount +strlen +hlen +llen +scard +zcard +xlen";
/// PEXPIRETIME, in words that Redis 6.2 accepts. The rest that they leave is EXISTS, TTL, TYPE and their like.
const DEADLINES: &str = "+@keyspace -@write -@slow -touch";

const JSON: &str = "+json.get +json.mget +json.set +json.del +json.type +json.numincrby +json.strappend \
                    +json.arrappend +json.arrinsert +json.arrlen +json.arrpop +json.objkeys +json.objlen";
const TIME_SERIES: &str = "+ts.create +ts.add +ts.madd +ts.incrby +ts.decrby +ts.get +ts.range +ts.revrange +ts.info";
const VECTOR_SET: &str = "+vadd +vrem +vsim +vcard +vdim +vemb +vgetattr +vsetattr +vinfo";

/// The types that every server has.
pub const CORE_TYPES: [&str; 6] = ["string", "hash", "list", "set", "zset", "stream"];

/// The commands of a type. `None` for a type whose commands are not known here.
pub fn of_type(type_name: &str) -> Option<&'static str> {
    Some(match type_name {
        "string" => "+@string +@bitmap +@hyperloglog",
        "hash" => "+@hash",
        "list" => "+@list",
        "set" => "+@set",
        "zset" => "+@sortedset +@geo",
        "stream" => "+@stream",
        "array" => "+@array",
        "vectorset" => VECTOR_SET,
        "ReJSON-RL" => JSON,
        "TSDB-TYPE" => TIME_SERIES,
        _ => return None,
    })
}

/// What decides the commands of an owner's user.
#[derive(Default)]
pub struct Needs<'s> {
    /// The families that it reaches.
    pub families: Vec<&'s Family>,
    /// Whether it has any channel.
    pub pubsub: bool,
    /// Whether one of its libraries sends EVALSHA_RO.
    pub read_only_scripts: bool,
    /// What its presets and `[owners]` name.
    pub named: BTreeSet<&'s str>,
}

/// The commands of an owner. No SCAN unless it is named: that ignores key patterns, and would show every name.
pub fn owner(needs: &Needs<'_>) -> String {
    let mut types: BTreeSet<_> = needs.families.iter().flat_map(|family| &family.types).map(String::as_str).collect();
    if needs.families.iter().any(|family| family.types.is_empty()) {
        types.extend(CORE_TYPES);
    }
    let mut rules = vec![DEADLINES];
    rules.extend(needs.read_only_scripts.then_some(READ_ONLY_SCRIPTS));
    rules.extend(types.into_iter().filter_map(of_type));
    rules.extend(needs.pubsub.then_some(PUBSUB));
    rules.extend([CONNECTION, CLIENTS, OWN_KEYS, TRANSACTIONS, SCRIPTS]);
    needs.named.iter().fold(rules.join(" "), |rules, command| rules + " +" + command)
}

/// The commands of `keyward-audit`: names, types, TTLs and sizes, and no values. CLIENT LIST names a stuck client.
pub fn audit() -> String {
    [DEADLINES, CONNECTION, INSPECTION, "+randomkey +client|list"].join(" ")
}

/// The commands of `keyward-repair`. `@keyspace` has PEXPIRETIME, DUMP, and those that delete, rename and expire.
pub fn repair() -> String {
    ["+@keyspace", CONNECTION, "-move -randomkey +get +mget +restore +wait", INSPECTION, TRANSACTIONS, SCRIPTS]
        .join(" ")
}
