//! What comes before and after the records.

use std::io::{self, Read};

use crate::build::*;
use crate::{assert_refused, read};

const MARK: &str = "0123456789abcdef0123456789abcdef01234567";
const COMMAND: &str = "*1\r\n$4\r\nPING\r\n";

fn small_dump() -> Vec<u8> {
    dump("REDIS0012", &key(0, "k", &string("v")))
}

struct Failing(io::ErrorKind);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.into())
    }
}

#[test]
fn says_what_a_file_is_when_it_is_no_dump() {
    for (input, message) in [
        ("", "the input is empty"),
        (COMMAND, "AOF of commands; get a dump with `redis-cli --rdb dump.rdb`"),
        ("#TS:1700000000\r\n", "AOF of commands"),
        ("file appendonly.aof.1.base.rdb seq 1 type b\n", "AOF manifest"),
        ("VCS\x01\x01\0\0", "VCS envelope"),
        ("BZh91AY", "bzip2"),
        ("version = 1\n", "does not start with REDIS"),
        ("REDIS_URL=redis://", "does not start with REDIS"),
        ("$EDITOR notes\r\n", "does not start with REDIS"),
        ("REDIS0000", "unknown dump format REDIS0000"),
        ("VALKEY012", "unknown dump format VALKEY012"),
        ("REDIS00", "cut off or damaged (at byte 7)"),
    ] {
        assert_refused(input.as_bytes(), message);
    }
}

#[test]
fn a_zero_checksum_is_no_checksum() {
    let mut input = small_dump();
    input.truncate(input.len() - 8);
    assert_eq!(read(&bytes![input, [0; 8]][..]).unwrap().len(), 1);
    assert_refused(&bytes![input, [1; 8]], "its checksum is 0101010101010101");
}

#[test]
fn only_a_transfer_mark_may_follow() {
    assert_eq!(read(&bytes![small_dump(), MARK][..]).unwrap().len(), 1);
    assert_refused(&bytes![small_dump(), COMMAND], "not the current state; get a dump with `redis-cli --rdb dump.rdb`");
    assert_refused(&small_dump().repeat(2), "a second dump follows the end of the dump (at byte 23)");
    for rest in [&MARK[1..], &MARK.repeat(2), "\n", &"z".repeat(40)] {
        assert_refused(&bytes![small_dump(), rest], "other data follows");
    }
}

#[test]
fn a_transfer_ends_where_it_says() {
    let resync = format!("\n\n+FULLRESYNC {MARK} 0\r\n\n");
    let diskless = bytes![format!("$EOF:{MARK}\r\n"), small_dump(), MARK];
    let sized = bytes![format!("${}\r\n", small_dump().len()), small_dump()];
    for transfer in [bytes![resync, diskless], bytes![resync, sized], diskless, sized] {
        // A socket would block here.
        assert_eq!(read(transfer.chain(Failing(io::ErrorKind::TimedOut))).unwrap().len(), 1);
        assert_eq!(read(&bytes![transfer, COMMAND][..]).unwrap().len(), 1);
        assert!((0..transfer.len()).all(|len| read(&transfer[..len]).is_err()));
    }
    assert_refused(&bytes![format!("$EOF:{MARK}\r\n"), small_dump(), [b'0'; 40]], "the mark it announced");
    assert_refused(&bytes!["$99\r\n", small_dump()], "the size it announced");
}

#[test]
fn errors_of_the_source_are_passed_on() {
    let message = |kind| read(small_dump()[..12].chain(Failing(kind))).unwrap_err().to_string();
    assert_eq!(message(io::ErrorKind::TimedOut), "reading failed: timed out (at byte 12)");
    assert!(message(io::ErrorKind::UnexpectedEof).contains("cut off"));
}
