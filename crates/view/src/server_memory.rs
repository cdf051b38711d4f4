//! The account of `used_memory` in plain sentences, which every form of a report shares.

use keyward_audit::Report;
use keyward_audit::report::ServerMemory;
use keyward_core::{HeavyClient, units};

use crate::phrases::percent;

pub(crate) const SHOWN_CLIENTS: usize = 3;

/// The lines that stand atop a report. None if the sources don't tell their memory.
pub fn lines(report: &Report) -> Vec<String> {
    let Some(account) = &report.server_memory else { return Vec::new() };
    let has_shards = report.sources.iter().map(|source| source.nodes.len()).sum::<usize>() > 1;
    let mut lines = match account.parts.tables {
        Some(_) => vec![usage(report, account), format!("of which {}", parts(account, "unexplained"))],
        None => vec![format!("{}: {}", usage(report, account), parts(account, "the rest"))],
    };
    lines.extend(account.clients.iter().take(SHOWN_CLIENTS).map(|heavy| client(heavy, has_shards)));
    lines
}

/// `used_memory 950 MiB of 1.0 GiB (93%), allkeys-lru, 1,204 keys evicted (0.3 a second), fragmentation 40 MiB`
pub fn usage(report: &Report, account: &ServerMemory) -> String {
    let has_limit = report.sources.iter().flat_map(|source| &source.nodes).any(|node| node.max_memory > Some(0));
    let limit = match (account.max, &account.eviction_policy) {
        (Some(max), _) => format!(" of {} ({})", units::size(max), percent(account.used, max)),
        (None, Some(_)) if has_limit => " with no maxmemory on some servers".into(),
        (None, Some(_)) => " with no maxmemory".into(),
        (None, None) => String::new(),
    };
    let mut facts = vec![format!("used_memory {}{limit}", units::size(account.used))];
    facts.extend(account.eviction_policy.clone());
    if let Some((keys @ 1.., rate)) = account.evicted_keys.zip(account.evicted_per_second) {
        let rate = if rate < 0.1 { "<0.1".into() } else { format!("{rate:.1}") };
        facts.push(format!("{} evicted ({rate} a second since the start)", units::counted(keys, "key")));
    }
    facts.extend(account.fragmentation.map(|bytes| format!("fragmentation {}", units::size(bytes))));
    facts.join(", ")
}

/// `keys 600 MiB (63%), clients 224 MiB (24%), …`. Parts of under a thousandth are left out.
fn parts(account: &ServerMemory, other: &str) -> String {
    let shown = account.parts.known().filter(|&(name, bytes)| name == "keys" || bytes > account.used / 1000);
    let part = |(name, bytes)| {
        format!(
            "{} {} ({})",
            if name == "other" { other } else { name },
            units::size(bytes),
            percent(bytes, account.used)
        )
    };
    shown.map(part).collect::<Vec<_>>().join(", ")
}

/// `client export at 10.0.0.7:5123 (id 12, user app, last command get) holds 224 MiB of replies …`
pub fn client(client: &HeavyClient, shows_node: bool) -> String {
    let name = client.name.as_ref().map(|name| format!("{name} at ")).unwrap_or_default();
    let mut facts = vec![format!("id {}", client.id)];
    facts.extend(shows_node.then(|| format!("on {}", client.node)));
    facts.extend(client.user.iter().map(|user| format!("user {user}")));
    facts.extend(client.command.iter().map(|command| format!("last command {command}")));
    let cause = if client.unread > client.memory / 2 { "replies that it has not read" } else { "commands that wait" };
    format!("client {name}{} ({}) holds {} of {cause}", client.address, facts.join(", "), units::size(client.memory))
}
