//! Finds out by trying which optional commands a server and the user's ACL allow.

use crate::connection::time_ms;
use crate::error::is_about_the_key;
use crate::headroom::Headroom;
use crate::{Command, Connection, Idle, Info, Probes, Result, Value};

/// Asked about to see which commands work. It need not exist.
const TRIAL_KEY: &[u8] = b"keyward";
const TRIALS: [Command; 6] =
    [Command::NoTouch, Command::Time, Command::Type, Command::Deadline, Command::Memory, Command::Idle];

/// What the server and the user's ACL allow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    /// Whether TIME is allowed.
    pub clock: bool,
    /// Whether TYPE is allowed.
    pub value_type: bool,
    /// PEXPIRETIME. Without it, deadlines are worked out from PTTL.
    pub deadline: bool,
    /// Whether MEMORY USAGE is allowed.
    pub memory: bool,
    /// Whether OBJECT is allowed.
    pub object: bool,
    /// Whether reading a value leaves its idle time and frequency alone.
    pub no_touch: bool,
    /// Whether CLIENT NO-TOUCH has been put off until a length is wanted, because the server is full.
    pub(crate) is_no_touch_untried: bool,
}

/// The trials that would make a full server evict, and that a scan with these probes may never need.
pub(crate) fn not_worth_trying(probes: Probes, info: &Info, headroom: &Headroom) -> Vec<Command> {
    let policy = info.get("maxmemory_policy").unwrap_or_default();
    // A full server that may evict any key keeps none that has lain idle for long.
    let may_find_idle_keys = !policy.starts_with("allkeys") && !policy.ends_with("lfu") && !info.is_young();
    let can_wait = |command| match command {
        Command::Deadline => !probes.deadline && headroom.would_evict(command),
        Command::Memory => !probes.memory && headroom.would_evict(command),
        Command::Time => info.get("server_time_usec").is_some() && headroom.would_evict(command),
        Command::Idle if probes.idle == Idle::WithoutTtl && may_find_idle_keys => false,
        Command::Idle => {
            let of_all_keys = [Command::Idle, Command::Sharers].into_iter();
            let mut asked = of_all_keys
                .chain(probes.encoding.then_some(Command::Encoding))
                .chain(policy.ends_with("lfu").then_some(Command::Frequency));
            asked.any(|command| headroom.would_evict(command))
        }
        _ => headroom.would_evict(command),
    };
    TRIALS.into_iter().filter(|&command| can_wait(command)).collect()
}

/// Tries all but the `untried` commands, and gives the server's clock too if it told. Of the untried, OBJECT and
/// CLIENT NO-TOUCH count as not allowed, and the others as allowed.
pub(crate) fn find(connection: &mut Connection, untried: &[Command]) -> Result<(Abilities, Option<i64>)> {
    for command in TRIALS.into_iter().filter(|command| !untried.contains(command)) {
        let takes_key = !matches!(command, Command::NoTouch | Command::Time);
        connection.send(command, if takes_key { &[TRIAL_KEY] } else { &[] });
    }
    let mut reply = |command| if untried.contains(&command) { Ok(None) } else { connection.value().map(Some) };
    let (no_touch, mut time) = (reply(Command::NoTouch)?, reply(Command::Time)?);
    let mut works = |command, if_untried| {
        reply(command).map(|reply| match reply {
            Some(Value::Error(reply)) => is_about_the_key(&reply),
            Some(_) => true,
            None => if_untried,
        })
    };
    let (value_type, deadline) = (works(Command::Type, true)?, works(Command::Deadline, true)?);
    let (memory, object) = (works(Command::Memory, true)?, works(Command::Idle, false)?);
    // PTTL is exact only with TIME beside it.
    if !deadline && time.is_none() {
        connection.send(Command::Time, &[]);
        time = Some(connection.value()?);
    }
    let now_ms = time.as_ref().and_then(time_ms);
    let abilities = Abilities {
        clock: time.is_none() || now_ms.is_some(),
        value_type,
        deadline,
        memory,
        object,
        is_no_touch_untried: no_touch.is_none(),
        no_touch: no_touch.is_some_and(|reply| !reply.is_error()),
    };
    Ok((abilities, now_ms))
}
