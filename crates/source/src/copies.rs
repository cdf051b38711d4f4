//! Tells copies from shards. A folder of backups easily holds two nights of one server, or its replica's dump too.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, bail};

use crate::dump::{Dump, ReadDump, server_id};

/// Dumps that share this percentage of the smaller one's keys are copies. Shards share none but for a stray few, such
/// as a heartbeat, while two nights of a cache may have little more than this in common.
const COPY_PERCENT: usize = 2;

/// Of the dumps that a replication id shows to be one server's, keeps the newest. A file that was named twice is kept
/// once.
pub fn newest_of_each_server(mut dumps: Vec<Dump>) -> Vec<Dump> {
    let mut files = HashSet::new();
    dumps.retain(|dump| {
        dump.path.as_ref().map(|path| path.canonicalize().unwrap_or(path.clone())).is_none_or(|file| files.insert(file))
    });
    if dumps.len() < 2 {
        return dumps;
    }
    let mut by_server = HashMap::<_, Vec<_>>::new();
    for (index, header) in dumps.iter().enumerate().filter_map(|(index, dump)| Some((index, dump.header()?))) {
        if let Some(id) = server_id(&header) {
            // A replica that lags may have been saved later, and still hold older data.
            by_server.entry(id.to_owned()).or_default().push((header.repl_offset, header.ctime, index));
        }
    }
    let mut is_older = vec![false; dumps.len()];
    for mut copies in by_server.into_values() {
        copies.sort_unstable();
        let [older @ .., (_, _, previous), (_, _, newest)] = &copies[..] else { continue };
        older.iter().map(|(_, _, index)| index).chain([previous]).for_each(|&index| is_older[index] = true);
        let more = if older.is_empty() { String::new() } else { format!(" and {} more", older.len()) };
        let note = format!("it is the newest dump of its server; left out {}{more}", dumps[*previous].name());
        dumps[*newest].notes.push(note);
    }
    dumps.into_iter().zip(is_older).filter_map(|(dump, is_older)| (!is_older).then_some(dump)).collect()
}

/// Fails if two dumps from one folder hold the same keys. Dumps that the user named one by one only get a note,
/// since a fleet's instances may share names. One server's dumps fail too, where a pipe hid that until now.
pub fn check(dumps: &[Dump], read: &mut [ReadDump]) -> Result<()> {
    let mut servers = HashMap::new();
    for (index, id) in read.iter().enumerate().filter_map(|(index, dump)| Some((index, server_id(&dump.info)?))) {
        if let Some(other) = servers.insert(id, index) {
            let (first, second) = (dumps[other].name(), dumps[index].name());
            bail!("{first} and {second} have one replication id, so they are one server's; name only the newer");
        }
    }
    let mut notes = BTreeMap::new();
    for ((first, second), shared) in shared_hashes(read) {
        let percent = read[first].names.overlap_percent(&read[second].names, shared);
        let (name, folder) = (dumps[first].name(), &dumps[first].folder);
        if percent >= COPY_PERCENT && folder.is_some() && *folder == dumps[second].folder {
            bail!(
                "{name} and {} hold the same keys (about {percent}% of the smaller), so they are copies and not \
                 shards, and no replication id shows them to be one server's; name the dump to read, such as the \
                 newest, or name each file to count them all",
                dumps[second].name()
            );
        }
        notes.entry(second).or_insert_with(|| format!("some of its keys are also in {name}, and are counted twice"));
    }
    notes.into_iter().for_each(|(index, note)| read[index].source.notes.push(note));
    Ok(())
}

/// How many sampled names each pair of dumps shares. A name that is in many dumps counts only between each and the
/// next, so that the work does not grow with the square of their number.
fn shared_hashes(read: &[ReadDump]) -> BTreeMap<(usize, usize), usize> {
    let hashes = (0..read.len()).flat_map(|index| read[index].names.hashes().iter().map(move |&hash| (hash, index)));
    let mut hashes: Vec<_> = hashes.collect();
    hashes.sort_unstable();
    let mut shared = BTreeMap::new();
    for pair in hashes.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1) {
        *shared.entry((pair[0].1, pair[1].1)).or_default() += 1;
    }
    shared
}
