//! Adds up the commands, bytes and server time of all shards, by family and by client.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use keyward_names::Masker;

use crate::clients::Caller;
use crate::key_class::Subject;
use crate::monitor::Watched;
use crate::report::{Client, Cost, SlowCommands};
use crate::usage::{Calls, SlowCalls};

/// A client as the report shows it, before it is masked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity<'s> {
    host: &'s str,
    name: Option<&'s [u8]>,
    pub user: Option<&'s [u8]>,
}

impl Watched {
    /// Who is behind a caller, by the feed and by CLIENT LIST.
    pub fn identity(&self, caller: Caller) -> Identity<'_> {
        let clients = &self.counted.clients;
        let client = &clients.all[caller.client as usize];
        let listed = caller.connection.and_then(|id| self.connections.get(&clients.addresses[id as usize]));
        Identity {
            host: &client.host,
            name: client
                .name
                .as_deref()
                .or(listed.filter(|_| !clients.is_renamed(caller)).and_then(|listed| listed.name.as_deref())),
            user: listed.and_then(|listed| listed.user.as_deref()),
        }
    }
}

impl Cost {
    /// No commands. Their time is 0 only if the servers measure it.
    fn zero(is_timed: bool) -> Self {
        Self { commands: 0, request_bytes: 0, server_time_us: is_timed.then_some(0) }
    }

    fn add(&mut self, calls: &Calls) {
        self.commands += calls.count;
        self.request_bytes += calls.request_bytes;
        self.server_time_us = self.server_time_us.zip(calls.micros).map(|(sum, more)| sum.saturating_add(more));
    }

    /// Sorts by time, or by commands where time is unknown.
    pub(crate) fn rank(self) -> Reverse<(Option<u64>, u64)> {
        Reverse((self.server_time_us, self.commands))
    }
}

/// The costs of a whole watch.
pub struct Spending {
    pub total: Cost,
    /// The most costly first.
    pub clients: Vec<Client>,
    /// The most time first.
    pub slow_commands: Vec<SlowCommands>,
    /// Each family's cost, and the bytes of its large replies.
    families: BTreeMap<String, (Cost, u64)>,
    zero: Cost,
    logs_large_replies: bool,
}

impl Spending {
    /// `family_of` names the family of a shard's subject.
    pub fn new(
        shards: &[Watched],
        mut family_of: impl FnMut(&Watched, Subject) -> Option<String>,
        masker: &mut Masker<'_>,
    ) -> Self {
        let zero = Cost::zero(shards.iter().all(|shard| shard.is_timed));
        let kinds = || {
            let all = shards.iter().enumerate().flat_map(|(index, shard)| {
                shard.counted.usage.kinds.iter().map(move |(kind, calls)| (index, shard, kind, calls))
            });
            all.filter(|(_, _, kind, _)| kind.is_reported)
        };
        let known: BTreeSet<_> = kinds().map(|(_, shard, kind, _)| shard.identity(kind.caller)).collect();
        let (mut total, mut families) = (zero, BTreeMap::new());
        let (mut clients, mut slow) = (BTreeMap::new(), BTreeMap::<_, SlowCalls>::new());
        let mut counted_connections = BTreeSet::new();
        for (index, shard, kind, calls) in kinds() {
            let (who, family) = (with_likely_user(shard.identity(kind.caller), &known), family_of(shard, kind.subject));
            total.add(calls);
            let (cost, reply_bytes) = clients.entry(who).or_insert((zero, Some(0)));
            cost.add(calls);
            if counted_connections.insert((index, kind.caller.connection, who)) {
                let address = kind.caller.connection.map(|id| &shard.counted.clients.addresses[id as usize]);
                let sent = address.and_then(|address| shard.connections.get(address)?.reply_bytes);
                *reply_bytes = reply_bytes.zip(sent).map(|(sum, more): (u64, u64)| sum.saturating_add(more));
            }
            if calls.slow.count > 0 {
                slow.entry((family.clone(), &calls.command, who)).or_default().add(calls.slow);
            }
            if let Some(family) = family {
                let (cost, large_replies) = families.entry(family).or_insert((zero, 0_u64));
                cost.add(calls);
                *large_replies = large_replies.saturating_add(calls.large_reply_bytes);
            }
        }
        let mut show = |name: Option<&[u8]>| name.map(|name| masker.show(name));
        let mut clients = Vec::from_iter(clients.into_iter().map(|(who, (cost, reply_bytes))| Client {
            client: who.host.into(),
            client_name: show(who.name),
            user: show(who.user),
            cost,
            reply_bytes,
        }));
        clients.sort_by_key(|client| client.cost.rank());
        let mut slow_commands = Vec::from_iter(slow.into_iter().map(|((family, command, who), calls)| SlowCommands {
            command: command.to_uppercase().replace('|', " "),
            family,
            client: who.host.into(),
            client_name: show(who.name),
            count: calls.count,
            total_us: calls.micros,
            longest_us: calls.longest_micros,
        }));
        slow_commands.sort_by_key(|slow| Reverse(slow.total_us));
        let logs_large_replies = shards.iter().all(|shard| shard.logs_large_replies);
        Self { total, clients, slow_commands, families, zero, logs_large_replies }
    }

    /// A family's cost, and the bytes of its large replies if the servers log them.
    pub fn of_family(&self, name: &str) -> (Cost, Option<u64>) {
        let (cost, large_replies) = self.families.get(name).copied().unwrap_or((self.zero, 0));
        (cost, self.logs_large_replies.then_some(large_replies))
    }
}

/// A connection that closed before it was listed gets the user of its client's other connections, if they have just one.
fn with_likely_user<'s>(who: Identity<'s>, known: &BTreeSet<Identity<'s>>) -> Identity<'s> {
    let siblings = known.range(who..).skip(1).take_while(|other| (other.host, other.name) == (who.host, who.name));
    match Vec::from_iter(siblings.take(2))[..] {
        [only] if who.user.is_none() => *only,
        _ => who,
    }
}
