use std::os::unix::fs::PermissionsExt;

use keyward_core::ValueType;

use super::*;
use crate::{Action, DbKey, Seen};

fn random_record(random: &mut fastrand::Rng) -> Record {
    let bytes = |random: &mut fastrand::Rng| (0..random.usize(..40)).map(|_| random.u8(..)).collect::<Vec<_>>();
    let place = |random: &mut fastrand::Rng| DbKey { db: random.u32(..), name: bytes(random) };
    let deadline = |random: &mut fastrand::Rng| random.bool().then(|| random.i64(1..));
    let action = match random.u8(..3) {
        0 => Action::Delete,
        1 => Action::Rename(place(random)),
        _ => Action::Expire(deadline(random)),
    };
    let seen = random.bool().then(|| Seen {
        value_type: ValueType::from_name(random.choice(["string", "zset", "ReJSON-RL"]).unwrap().as_bytes()),
        deadline: deadline(random),
        memory: random.u64(..1 << 30),
        value: random.bool().then(|| bytes(random)),
    });
    Record { key: place(random), action, seen }
}

fn begin(path: &Path) -> Result<Journal> {
    Journal::begin(
        path,
        Request::new(&Job::FixTtl, &Criteria::default(), None, None),
        false,
        ServerIdentity::default(),
        true,
    )
}

/// Gives each chunk's records, and where its frame ends.
fn write_sample(path: &Path) -> Vec<(Vec<Record>, u64)> {
    let (mut random, mut journal) = (fastrand::Rng::with_seed(7), begin(path).unwrap());
    let chunks = (0..5).map(|_| {
        let records: Vec<_> = (0..4).map(|_| random_record(&mut random)).collect();
        let offset = journal.announce(records.iter(), false).unwrap().wait().unwrap();
        let end = journal.index.end;
        journal.conclude(offset, records.iter().map(|_| Outcome::Done)).unwrap();
        (records, end)
    });
    chunks.collect()
}

#[test]
fn cut_anywhere_it_gives_every_whole_chunk_and_can_be_appended_to() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("journal");
    let written = write_sample(&path);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    let bytes = fs::read(&path).unwrap();
    let start = Index::read(&bytes[..]).unwrap().chunks[0].offset as usize;
    assert!((0..start).all(|cut| Index::read(&bytes[..cut]).is_err()));
    for cut in start..=bytes.len() {
        fs::write(&path, &bytes[..cut]).unwrap();
        let mut journal = begin(&path).unwrap();
        let read: Vec<_> = journal.index.chunks.iter().map(|chunk| journal.records(chunk).unwrap()).collect();
        assert!(read.iter().eq(written.iter().filter(|(_, end)| *end <= cut as u64).map(|(records, _)| records)));
        journal.note_storms(&[]).unwrap();
        let index = Index::read(File::open(&path).unwrap()).unwrap();
        assert_eq!((index.chunks.len(), index.torn_bytes, index.damaged_bytes), (read.len(), 0, 0));
    }
}

#[test]
fn a_flipped_bit_is_noticed_and_costs_one_chunk_at_most() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("journal");
    write_sample(&path);
    let bytes = fs::read(&path).unwrap();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << (at % 8);
        if let Ok(index) = Index::read(&damaged[..]) {
            assert!(index.chunks.len() >= 4 && index.damaged_bytes + index.torn_bytes > 0, "at {at}");
        }
    }
}

#[test]
fn one_run_at_a_time() {
    let dir = tempfile::tempdir().unwrap();
    let _first = begin(&dir.path().join("journal")).unwrap();
    assert!(begin(&dir.path().join("journal")).err().unwrap().to_string().contains("another keyward"));
}
