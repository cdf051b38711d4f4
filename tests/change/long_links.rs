//! Changes on servers that are far away, where much is in flight at once.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use keyward_testkit::{Cluster, Proxy, slot};

use super::crashes::finish;
use super::relay::{is_publish, relay};
use super::*;

const DELAY: Duration = Duration::from_millis(3);
const MOVED: usize = 1500;

/// A desk that reaches each node by a long link, and then a relay that shows `see` each command.
fn far_desk(
    cluster: &Cluster,
    see: impl Fn(&[Vec<u8>]) -> Option<&'static str> + Send + Sync + 'static,
) -> (Desk, Vec<Proxy>) {
    let (mut desk, see) = (Desk::new(String::new(), SCHEMA), Arc::new(see));
    let proxies = Vec::from_iter(cluster.nodes().map(|node| {
        let see = see.clone();
        let url = relay(node, move |words| see(words));
        let proxy = Proxy::to_port(url.rsplit(':').next().unwrap().parse().unwrap());
        proxy.delay(DELAY);
        desk.options.push(format!("--address-map={}={}", node.address(), proxy.address()));
        proxy
    }));
    desk.url = proxies[0].url();
    (desk, proxies)
}

fn cluster_with_old_keys() -> Cluster {
    let cluster = Cluster::start(3);
    cluster.load(|loader| (0..MOVED).for_each(|id| loader.send("SET", format!("old:{id}"), &[id.to_string()])));
    cluster
}

#[test]
fn each_change_and_its_undo() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    proxy.delay(DELAY);
    let desk = Desk::new(proxy.url(), SCHEMA);
    fill(&server, 1000);
    apply_and_undo_each(&desk, &server);
    let before = keys(&server);
    assert_eq!(desk.apply(&["rename", "--to-db", "1"], "move").expect(0).changed(), 3000);
    desk.undo("move").expect(0);
    assert_same(&keys(&server), &before);
}

#[test]
fn shards_are_changed_together_and_few_keys_are_nameless() {
    let cluster = cluster_with_old_keys();
    let (nameless, most) = (AtomicI64::new(0), Arc::new(AtomicI64::new(0)));
    let seen = most.clone();
    let (desk, _proxies) = far_desk(&cluster, move |words| {
        let held = words.iter().filter(|word| words[0] == b"EVALSHA" && word.ends_with(b":held")).count();
        let change = held as i64 - i64::from(is_publish(words));
        seen.fetch_max(nameless.fetch_add(change, Ordering::SeqCst) + change, Ordering::SeqCst);
        None
    });
    let before = keys(&cluster);
    desk.apply(&["rename"], "j").expect(0);
    assert_done(&["rename"], &before, &keys(&cluster));
    desk.undo("j").expect(0);
    assert_same(&keys(&cluster), &before);
    assert!((1..=250).contains(&most.load(Ordering::SeqCst)), "{most:?}");

    let bytes = std::fs::read(desk.path("j")).unwrap();
    let first = &keyward_change::journal::Index::read(&bytes[..]).unwrap().chunks[0];
    // A frame's head has 17 bytes, of which the first four are the length of its body.
    let (head, rest) = bytes[first.offset as usize..].split_first_chunk::<17>().unwrap();
    let length = u32::from_le_bytes(*head.first_chunk().unwrap()) as usize;
    let records = keyward_change::Record::read_all(&rest[..length]).unwrap();
    let slots = Vec::from_iter(records.iter().map(|record| usize::from(slot(&record.key.name))));
    assert!(cluster.shards().iter().all(|(own, _)| slots.iter().any(|slot| own.contains(slot))));
}

#[test]
fn moves_that_are_refused_or_overtaken_half_way_lose_nothing() {
    let cluster = Arc::new(cluster_with_old_keys());
    let (before, publishes, writer) = (keys(&*cluster), AtomicI64::new(0), Arc::downgrade(&cluster));
    let taken = Arc::new(Mutex::new(Vec::new()));
    let noted = taken.clone();
    let (desk, _proxies) =
        far_desk(&cluster, move |words| match is_publish(words).then(|| publishes.fetch_add(1, Ordering::SeqCst))? {
            500 => {
                writer.upgrade()?.run(&[b"SET", &words[4][..], b"theirs"]);
                noted.lock().unwrap().clone_from(&words[4]);
                None
            }
            900 => Some("ERR not now"),
            _ => None,
        });
    desk.apply(&["rename"], "j").expect(2);
    let (stopped, taken) = (keys(&*cluster), taken.lock().unwrap().clone());
    assert!(stopped.len() == MOVED + 1 && !stopped.keys().any(|name| name.starts_with(b"keyward:")));
    assert_eq!(cluster.query::<String>(&[b"GETDEL", &taken[..]]), "theirs");
    finish(&desk, &["rename"], "j");
    assert_done(&["rename"], &before, &keys(&*cluster));
    desk.undo("j").expect(0);
    assert_same(&keys(&*cluster), &before);
}

#[test]
fn kill_9_among_many_moves() {
    let cluster = cluster_with_old_keys();
    let (before, (reached, has_reached)) = (keys(&cluster), std::sync::mpsc::channel());
    let publishes = AtomicI64::new(0);
    let (desk, _proxies) = far_desk(&cluster, move |words| {
        if is_publish(words) && publishes.fetch_add(1, Ordering::SeqCst) == 900 {
            reached.send(()).unwrap();
            loop {
                std::thread::park();
            }
        }
        None
    });
    let mut child = desk.start(&["rename"], "j");
    has_reached.recv().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    // What had left for the other shards is let in first.
    wait_until("only the stalled connection is left", || {
        let clients = cluster.nodes().map(|node| node.query::<String>(&["CLIENT", "LIST"]));
        clients.map(|list| list.matches("cmd=evalsha").count()).sum::<usize>() <= 1
    });
    let stopped = keys(&cluster);
    let named = stopped.keys().filter(|name| !name.starts_with(b"keyward:")).count();
    assert!((MOVED - 250..MOVED).contains(&named), "{named}");
    finish(&desk, &["rename"], "j");
    assert_done(&["rename"], &before, &keys(&cluster));
    desk.undo("j").expect(0);
    assert_same(&keys(&cluster), &before);
}

#[test]
fn after_a_lost_connection_keys_get_names_before_anything_is_cleared_up() {
    let cluster = cluster_with_old_keys();
    let (before, publishes) = (keys(&cluster), AtomicI64::new(0));
    let (links, steps) = (Arc::new(Mutex::new(Vec::<Proxy>::new())), Arc::new(Mutex::new(Vec::new())));
    let (to_cut, noted) = (Arc::downgrade(&links), steps.clone());
    let (desk, proxies) = far_desk(&cluster, move |words| {
        let mut steps = noted.lock().unwrap();
        steps.extend(is_publish(words).then_some("publish").or((words[0] == b"UNLINK").then_some("unlink")));
        if is_publish(words) && publishes.fetch_add(1, Ordering::SeqCst) == 1200 {
            to_cut.upgrade()?.lock().unwrap().iter().for_each(Proxy::cut);
            steps.clear();
        }
        None
    });
    *links.lock().unwrap() = proxies;
    desk.apply(&["rename"], "j").expect(2);
    let mut steps = steps.lock().unwrap().clone();
    steps.dedup();
    assert!(steps.iter().skip_while(|&&step| step == "publish").eq(&["unlink"]), "{steps:?}");
    finish(&desk, &["rename"], "j");
    assert_done(&["rename"], &before, &keys(&cluster));
}
