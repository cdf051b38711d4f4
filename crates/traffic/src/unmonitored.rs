//! Hot keys without MONITOR: from HOTKEYS on Redis 8.6 and later, or else from the counters of an LFU policy.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::time::Instant;

use keyward_client::{Dialer, Error, Idle, Node, Probes, Result, Shard, Topology, Value, Wire};
use keyward_core::at_once;
use keyward_names::Masker;
use keyward_schema::Scope;

use crate::groups::Groups;
use crate::key_class::KeyClassifier;
use crate::report::{self, FORMAT, Heat, HotKeyList, Method, NamedHotKey};
use crate::wire::{ask, require};
use crate::{Options, scanning};

/// The most keys that HOTKEYS tracks.
const MAX_TRACKED: &str = "64";

struct Found {
    name: Vec<u8>,
    db: Option<u32>,
    group: u32,
    heat: Heat,
}

/// Keeps the hottest of the selected keys.
struct Ranking<'w> {
    classifier: KeyClassifier<'w>,
    keys: Vec<Found>,
    top: usize,
}

impl Ranking<'_> {
    fn offer(&mut self, name: &[u8], db: Option<u32>, heat: Heat) {
        let class = self.classifier.class(db.unwrap_or(0), name);
        self.keys.extend(class.is_selected.then(|| Found { name: name.into(), db, group: class.group, heat }));
        if self.keys.len() > self.top.saturating_mul(2) {
            keep_hottest(&mut self.keys, self.top);
        }
    }
}

fn keep_hottest(keys: &mut Vec<Found>, top: usize) {
    keys.sort_by(|a, b| (Reverse(a.heat), &a.name).cmp(&(Reverse(b.heat), &b.name)));
    keys.truncate(top);
}

/// Asks the primary of every shard for its hot keys. It fails unless all can name them in the same way.
pub fn hot_keys(scope: Scope<'_>, dialer: &Dialer, topology: &Topology, options: &Options) -> Result<HotKeyList> {
    let probes = Probes { deadline: true, idle: Idle::Always, ..Probes::NAMES };
    let open = |shard: &Shard| Node::open_to_scan(dialer, shard, false, probes);
    let nodes: Vec<Node> = at_once(&topology.shards, open).into_iter().collect::<Result<_>>()?;
    let tracks = |node: &Node| {
        node.info.product().is_some_and(|(is_valkey, _)| !is_valkey) && node.info.release() >= Some((8, 6))
    };
    let counts = |node: &Node| node.info.get("maxmemory_policy").is_some_and(|policy| policy.ends_with("lfu"));
    let method = match nodes.iter().all(tracks) {
        true => Method::Hotkeys,
        false if nodes.iter().all(counts) => Method::Lfu,
        false => {
            let need = "without MONITOR, hot keys take Redis 8.6 or later, or a maxmemory-policy that ends in lfu";
            return Err(Error::Refused(need.into()));
        }
    };
    let groups = &Groups::new(scope);
    let shards = at_once(nodes, |mut node| -> Result<_> {
        let classifier = KeyClassifier::new(scope, groups, options.selector(scope)?);
        let (mut ranking, start) = (Ranking { classifier, keys: Vec::new(), top: options.top }, Instant::now());
        let outcome = match method {
            Method::Hotkeys => track(&node, options, &mut ranking),
            Method::Lfu if !node.abilities.object => {
                Err(Error::Refused("OBJECT FREQ is not allowed, or the server has no room for it".into()))
            }
            Method::Lfu => scanning::each_key(&mut node, options.db, probes, |key| {
                let heat = Heat { frequency: key.frequency, ..Heat::default() };
                key.frequency.into_iter().for_each(|_| ranking.offer(key.name, Some(key.db), heat));
                ControlFlow::Continue(())
            }),
        };
        let failure = match outcome {
            Err(error @ Error::Refused(_)) if ranking.keys.is_empty() => return Err(error),
            other => other.err().map(|error| error.to_string()),
        };
        let is_too_wide = method == Method::Hotkeys && options.db.is_some();
        let notes =
            is_too_wide.then(|| "HOTKEYS counts the keys of all databases together".into()).into_iter().collect();
        let (server, seconds) = (node.info.server(), start.elapsed().as_secs_f64());
        Ok((report::Node { node: node.endpoint.to_string(), server, seconds, failure, notes }, ranking.keys))
    });
    let (nodes, keys): (Vec<_>, Vec<_>) = shards.into_iter().collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let mut keys: Vec<_> = keys.into_iter().flatten().collect();
    keep_hottest(&mut keys, options.top);
    let mut masker = Masker::new(scope.schema, options.reveal);
    let named = |Found { name, db, group, heat }| NamedHotKey {
        key: masker.show(&name),
        db,
        family: (group != groups.undeclared()).then(|| groups.all[group as usize].name.clone()),
        heat,
    };
    let complete = nodes.iter().all(|node| node.failure.is_none());
    Ok(HotKeyList { format: FORMAT, complete, method, nodes, hot_keys: keys.into_iter().map(named).collect() })
}

/// Has the server track its keys for a while. It stops by itself if this process dies.
fn track(node: &Node, options: &Options, ranking: &mut Ranking<'_>) -> Result<()> {
    // After Ctrl-C the connection still has to end the tracking.
    let wire = &mut Dialer { interrupt: Default::default(), ..node.dialer.clone() }.dial(&node.endpoint)?;
    let hotkeys = |wire: &mut Wire, words: &[&str]| require("HOTKEYS", ask(wire, &[&["HOTKEYS"], words].concat())?);
    // A server has one session, and a new one would wipe somebody's results.
    if hotkeys(wire, &["GET"])? != Value::Nil {
        let cause = "the server holds another HOTKEYS session; if nobody needs it, run HOTKEYS STOP and HOTKEYS RESET";
        return Err(Error::Refused(cause.into()));
    }
    let seconds = (options.duration.as_secs() + 1).to_string();
    hotkeys(wire, &["START", "METRICS", "2", "CPU", "NET", "COUNT", MAX_TRACKED, "DURATION", &seconds])?;
    _ = options.stop.sleep(options.duration);
    hotkeys(wire, &["STOP"])?;
    let reply = hotkeys(wire, &["GET"])?;
    hotkeys(wire, &["RESET"])?;
    // The result may be wrapped in an array of one.
    let result = if let [only] = reply.items() { only } else { &reply };
    let [by_time, by_bytes] = ["by-cpu-time-us", "by-net-bytes"].map(|field| result.field(field).map(Value::items));
    let (by_time, by_bytes) = by_time.zip(by_bytes).ok_or(Error::Protocol)?;
    let figure = |list: &[Value], key: &Value| list.chunks_exact(2).find(|pair| pair[0] == *key)?[1].number();
    let only_by_bytes = by_bytes.iter().step_by(2).filter(|key| figure(by_time, key).is_none());
    for key in by_time.iter().step_by(2).chain(only_by_bytes) {
        let Value::Text(name) = key else { return Err(Error::Protocol) };
        let heat = Heat { server_time_us: figure(by_time, key), network_bytes: figure(by_bytes, key), frequency: None };
        ranking.offer(name, None, heat);
    }
    Ok(())
}
