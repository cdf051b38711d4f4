//! What Redis commands do to a key and its TTL, which a server's COMMAND does not tell.

/// The commands that `dangerous-command` is about: they block the server, or empty it.
pub const DANGEROUS: [&str; 3] = ["KEYS", "FLUSHALL", "FLUSHDB"];

/// How a command treats its keys, or what else makes it of interest.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Where it writes a key, it always has this effect.
    Writes(Effect),
    /// A TTL is among its options, which start at this word.
    TakesTtl(usize),
    /// It takes from its first key and gives to its second.
    Moves,
    /// RESTORE, whose TTL is the word after the key, and 0 for none.
    Restore,
    /// GETEX, whose options may set or clear the TTL.
    GetEx,
    /// It runs a script or a function.
    Script,
    /// One of [`DANGEROUS`], by that name.
    Dangerous(&'static str),
    /// HELLO and CLIENT SETNAME.
    NamesClient,
}

/// What a write does to its key.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It leaves the key with no TTL.
    ClearsTtl,
    /// It keeps the TTL that the key has, and gives a new key none.
    KeepsTtl,
    /// It writes the value and a TTL together.
    SetsTtl,
    /// It only sets a TTL.
    Expires,
    /// It can't create a key.
    Shrinks,
}

/// The role of a command, by its name in lower case. A subcommand is written as in `client|setname`.
///
/// It does not say whether a command writes at all: one that is not listed gets the role of an ordinary write.
pub fn role_of(name: &str) -> Role {
    if let Some(command) = DANGEROUS.into_iter().find(|command| command.eq_ignore_ascii_case(name)) {
        return Role::Dangerous(command);
    }
    Role::Writes(match name {
        "eval" | "evalsha" | "eval_ro" | "evalsha_ro" | "fcall" | "fcall_ro" => return Role::Script,
        "hello" | "client|setname" => return Role::NamesClient,
        "set" => return Role::TakesTtl(3),
        "msetex" => return Role::TakesTtl(4),
        "rename" | "renamenx" | "smove" | "lmove" | "blmove" | "rpoplpush" | "brpoplpush" => return Role::Moves,
        "restore" => return Role::Restore,
        "getex" => return Role::GetEx,
        "mset" | "getset" | "persist" => Effect::ClearsTtl,
        "setex" | "psetex" => Effect::SetsTtl,
        "expire" | "pexpire" | "expireat" | "pexpireat" => Effect::Expires,
        "del" | "unlink" | "getdel" | "delex" | "delifeq" | "migrate" | "hdel" | "hgetdel" | "srem" | "lrem"
        | "ltrim" | "xdel" | "xtrim" | "xack" => Effect::Shrinks,
        "lpop" | "rpop" | "blpop" | "brpop" | "lmpop" | "blmpop" | "spop" | "zmpop" | "bzmpop" => Effect::Shrinks,
        _ if ["zrem", "zpop", "bzpop"].iter().any(|start| name.starts_with(start)) => Effect::Shrinks,
        _ => Effect::KeepsTtl,
    })
}
