//! The commands that each sort of user may run.
//!
//! One unknown name makes a server refuse the whole user, so whatever came after Redis 6.2 is granted through its
//! category. The order matters: `-@dangerous` takes back what a category brought in.

use std::collections::BTreeSet;

use keyward_schema::Family;

const CONNECTION: &str = "+@connection -@dangerous +select +client|setname +asking +readonly +readwrite \
                          +cluster|slots +cluster|nodes +cluster|info +cluster|shards";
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

/// `None` for a type whose commands are not known here.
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

/// No SCAN: it ignores key patterns, and would show every name.
pub fn owner(families: &[&Family]) -> String {
    let mut types: BTreeSet<&str> = families.iter().flat_map(|family| &family.types).map(String::as_str).collect();
    if families.iter().any(|family| family.types.is_empty()) {
        types.extend(CORE_TYPES);
    }
    let rules: Vec<_> = types.into_iter().filter_map(of_type).collect();
    [&rules[..], &[CONNECTION, OWN_KEYS, TRANSACTIONS, SCRIPTS]].concat().join(" ")
}

/// Names, types, TTLs and sizes, and no values.
pub fn audit() -> String {
    [DEADLINES, CONNECTION, INSPECTION, "+randomkey"].join(" ")
}

/// `@keyspace` has PEXPIRETIME, DUMP, and the commands that delete, rename and expire.
pub fn repair() -> String {
    ["+@keyspace", CONNECTION, "-move -randomkey +get +mget +restore +wait", INSPECTION, TRANSACTIONS, SCRIPTS]
        .join(" ")
}
