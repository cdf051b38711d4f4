//! Builds dumps by hand.

use crc_fast::CrcAlgorithm;

/// Joins anything that holds bytes.
macro_rules! bytes {
    ($($part:expr),* $(,)?) => { [$(AsRef::<[u8]>::as_ref(&$part)),*].concat() };
}
pub(crate) use bytes;

pub fn dump(header: &str, records: &[u8]) -> Vec<u8> {
    let body = bytes![header, records, [255]];
    if ("REDIS0000".."REDIS0005").contains(&header) {
        return body;
    }
    bytes![body, crc_fast::checksum(CrcAlgorithm::Crc64Redis, &body).to_le_bytes()]
}

pub fn length(len: usize) -> Vec<u8> {
    match len {
        0..0x40 => vec![len as u8],
        0x40..0x4000 => (len as u16 | 0x4000).to_be_bytes().to_vec(),
        0x4000..=0xffff_ffff => bytes![[0x80], (len as u32).to_be_bytes()],
        _ => bytes![[0x81], (len as u64).to_be_bytes()],
    }
}

pub fn string(text: impl AsRef<[u8]>) -> Vec<u8> {
    bytes![length(text.as_ref().len()), text]
}

pub fn key(type_byte: u8, name: &str, value: &[u8]) -> Vec<u8> {
    bytes![[type_byte], string(name), value]
}

pub fn aux(name: &str, value: &str) -> Vec<u8> {
    key(250, name, &string(value))
}

/// A string in LZF, by a plain greedy compressor.
pub fn compressed(text: &[u8]) -> Vec<u8> {
    let mut seen = std::collections::HashMap::new();
    let (mut out, mut run_start, mut at) = (Vec::new(), 0, 0);
    let literals = |run: &[u8]| run.chunks(32).flat_map(|run| bytes![[run.len() as u8 - 1], run]).collect::<Vec<_>>();
    while at + 3 <= text.len() {
        let Some(earlier) = seen.insert(&text[at..at + 3], at).filter(|earlier| at - earlier <= 8192) else {
            at += 1;
            continue;
        };
        let len = text[earlier..].iter().zip(&text[at..]).take(264).take_while(|(a, b)| a == b).count();
        let [high, low] = ((at - earlier - 1) as u16).to_be_bytes();
        out.extend(literals(&text[run_start..at]));
        out.extend(if len < 9 {
            vec![(len as u8 - 2) << 5 | high, low]
        } else {
            vec![0xe0 | high, (len - 9) as u8, low]
        });
        at += len;
        run_start = at;
    }
    out.extend(literals(&text[run_start..]));
    bytes![[0xc3], length(out.len()), length(text.len()), out]
}

/// The count that means "walk the entries".
pub const OVERFLOWED: u16 = u16::MAX;

pub fn listpack(count: u16, entries: &[u8]) -> Vec<u8> {
    bytes![(entries.len() as u32 + 7).to_le_bytes(), count.to_le_bytes(), entries, [255]]
}

/// A listpack of the number 7, `count` times.
pub fn sevens(count: u16) -> Vec<u8> {
    listpack(count, &[7, 1].repeat(count.into()))
}

/// A listpack of words of under 64 bytes. Those from 0 to 127 are stored as numbers.
pub fn words(words: &str) -> Vec<u8> {
    let entry = |word: &str| match word.parse::<i8>() {
        Ok(number @ 0..) => vec![number as u8, 1],
        _ => bytes![[0x80 | word.len() as u8], word, [word.len() as u8 + 1]],
    };
    listpack(words.split(' ').count() as u16, &Vec::from_iter(words.split(' ').flat_map(entry)))
}

/// Each word as a string.
pub fn strings(words: &str) -> Vec<u8> {
    words.split(' ').flat_map(string).collect()
}

pub fn ziplist(count: u16, entries: &[u8]) -> Vec<u8> {
    bytes![(entries.len() as u32 + 11).to_le_bytes(), [0; 4], count.to_le_bytes(), entries, [255]]
}

/// A stream of two entries with one group, one consumer and one pending entry.
fn stream(revision: u8) -> Vec<u8> {
    let since = |first: u8, part: &[u8]| if revision >= first { part.to_vec() } else { Vec::new() };
    let (id, time) = ([1; 16], [2; 8]);
    let never_read = length(usize::MAX);
    // The second entry is deleted, and the third has field names of its own.
    let node = words("2 1 1 f 0 2 0 0 v 4 3 0 1 gone 4 0 1 0 2 g w h x 8");
    bytes![
        bytes![[1], string(id), string(node), [2, 1, 1], since(2, &[1, 1, 0, 0, 2])],
        bytes![[1], string("group"), [1, 1], since(2, &never_read), [1], id, time, [1]],
        bytes![[1], string("consumer"), time, since(3, &time), [1], id, since(5, &bytes![[1], id])],
        since(4, &bytes![[60, 9, 1], string("producer"), [1], string("message"), [1, 1, 1, 0]]),
    ]
}

/// One of each kind of item that a module can save, and the end.
pub fn module_items() -> Vec<u8> {
    bytes![[2, 4, 2, 3, 1], length(usize::MAX), [3], [0; 4], [4], [0; 8], [5], string("item"), [0]]
}

fn module(name: &str) -> Vec<u8> {
    let alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let id = name.chars().fold(0, |id, letter| id << 6 | alphabet.find(letter).unwrap());
    bytes![length(id << 10 | 3), module_items()]
}

/// A value of every type in the Redis dialect, with the type, encoding and length it has on Redis 7.4.
pub fn every_value() -> Vec<(u8, Vec<u8>, &'static str)> {
    let (a, long, time) = (string("a"), string([b'x'; 65]), 4_000_000_000_000i64.to_le_bytes());
    let pair = ziplist(2, &[0, 0xf2, 2, 0xf3]);
    vec![
        (0, string(""), "string embstr 0"),
        (0, string([b'x'; 44]), "string embstr 44"),
        (0, compressed(&[b'x'; 45]), "string raw 45"),
        (0, bytes![[0xc0, 0x80]], "string int 4"),
        (0, bytes![[0xc1], 300i16.to_le_bytes()], "string int 3"),
        (0, bytes![[0xc2], i32::MIN.to_le_bytes()], "string int 11"),
        (0, string("-9223372036854775808"), "string int 20"),
        (0, string("9223372036854775808"), "string embstr 19"),
        (0, string("99999999999999999999"), "string embstr 20"),
        (0, string("007"), "string embstr 3"),
        (0, string("-0"), "string embstr 2"),
        (0, string("12a"), "string embstr 3"),
        (1, bytes![[2], a, long], "list quicklist 2"),
        (2, bytes![[2], string("5"), [0xc0, 6]], "set intset 2"),
        (2, bytes![[2], string("5"), a], "set listpack 2"),
        (2, bytes![[2], a, long], "set hashtable 2"),
        (3, bytes![[3], a, string("1.5"), string("b"), [254], string("c"), [255]], "zset listpack 3"),
        (4, bytes![[1], a, a], "hash listpack 1"),
        (4, bytes![[1], a, long], "hash hashtable 1"),
        (5, bytes![[1], long, 0.5f64.to_le_bytes()], "zset skiplist 1"),
        (7, module("ReJSON-RL"), "ReJSON-RL raw"),
        (7, module("vectorset"), "vectorset raw 3"),
        (9, string(b"\x01\x01f\x01\x00v\xff"), "hash listpack 1"),
        (9, string(b"\xfe\x01f\x01\x02v..\x01g\xfe\x01\0\0\0\0w\xff"), "hash listpack 2"),
        (10, string(&pair), "list quicklist 2"),
        (11, compressed(&[4, 0, 0, 0, 1, 0, 0, 0, 9, 0, 0, 0]), "set intset 1"),
        (12, string(&pair), "zset listpack 1"),
        (13, compressed(&pair), "hash listpack 1"),
        (14, bytes![[2], string(&pair), string(&pair)], "list quicklist 4"),
        (15, stream(1), "stream stream 2"),
        (16, compressed(&sevens(40)), "hash listpack 20"),
        (17, string(sevens(4)), "zset listpack 2"),
        (18, bytes![[1, 2], string(sevens(3))], "list listpack 3"),
        (18, bytes![[2, 2], string(sevens(3)), [1], long], "list quicklist 4"),
        (19, stream(2), "stream stream 2"),
        (20, compressed(&listpack(OVERFLOWED, &[7, 1].repeat(30))), "set listpack 30"),
        (21, stream(3), "stream stream 2"),
        (22, bytes![[1], length(1 << 41), a, long], "hash hashtable 1 with TTLs"),
        (23, string(sevens(3)), "hash listpackex 1 with TTLs"),
        (24, bytes![time, [2, 0], a, a, [1], string("b"), long], "hash hashtable 2 with TTLs"),
        (24, bytes![time, [1, 0], a, a], "hash listpackex 1"),
        (25, bytes![time, string(sevens(6))], "hash listpackex 2 with TTLs"),
        (25, bytes![time, compressed(&listpack(OVERFLOWED, &[7, 1, 7, 1, 0, 1].repeat(2)))], "hash listpackex 2"),
        (26, stream(4), "stream stream 2"),
        (27, stream(5), "stream stream 2"),
        (
            28,
            bytes![[4, 1, 9, 0, 0], long, [1, 1], time, [2, 2], time, length(1 << 40), [3], a],
            "array sliced-array 4",
        ),
    ]
}

/// A type byte and a value.
type Typed = (u8, Vec<u8>);

/// The start of a dump by each server that has types of its own, with a value of each such type.
pub fn every_dialect() -> [(&'static str, Vec<u8>, Vec<Typed>); 4] {
    let template = |id: usize, names: &str| bytes![[242], length(id), length(names.split(' ').count()), strings(names)];
    let templates = bytes![aux("redis-ver", "8.10.0"), template(1 << 40, "x"), template(5, "7 id name")];
    let bloom_filter = bytes![[0], [0; 16], [1, 2, 3], [2]];
    let chunks = bytes![[5], string("abc"), string("de")];
    let template_hashes = vec![
        (29, bytes![[0], string(words("7 a")), string(words("99 x 1"))]),
        (29, bytes![[1, 1], string("a"), compressed(&words("0 x"))]),
        (30, compressed(&words("5 x 1 ann"))),
        (31, bytes![[0], string(words("a b")), strings("x y")]),
        (31, bytes![[1, 1], strings("a x")]),
        (32, bytes![[5], string("x"), [0xc0, 1], string("bob")]),
        (32, bytes![length(1 << 40), string("y")]),
    ];
    let dragonfly_values = vec![
        (30, string(r#"{"a":1}"#)),
        (31, bytes![[2], strings("f v"), [0xc0, 0xff], strings("g w 4000000000")]),
        (32, bytes![[2], string("m"), [0xc0, 100], strings("n -1")]),
        (33, bytes![bloom_filter, [7], compressed(&[0; 64]), [7], string("bits")]),
        (34, bytes![bloom_filter, [7], chunks, [7, 0]]),
        (35, bytes![[3, 2, 9], [1; 48]]),
        (36, bytes![[0, 2, 8, 7], [0; 8], [1], string("top"), [9], string([0; 224])]),
        (37, bytes![[2, 20, 1, 8, 3, 0, 2], chunks, chunks]),
    ];
    let path_hash = bytes![[2], string("/a"), [2], strings("f v g w"), string("/b"), [1], strings("f x")];
    let job = bytes![string("return 1"), [1; 16], [1], string("key"), [2], strings("a b")];
    [
        ("REDIS0015", templates, template_hashes),
        ("VALKEY081", aux("valkey-ver", "9.2.0"), vec![(23, path_hash)]),
        ("REDIS0009", bytes![aux("redis-ver", "6.2.11"), aux("df-ver", "df-v1.34.1")], dragonfly_values),
        ("REDIS0009", aux("redis-ver", "6.3.4"), vec![(64, job)]),
    ]
}

/// A dump for each server, with a key of each type that it can write.
pub fn every_dump() -> Vec<Vec<u8>> {
    let keys = |values: Vec<Typed>| values.into_iter().flat_map(|(byte, value)| key(byte, "k", &value)).collect();
    let common = every_value().into_iter().map(|(type_byte, value, _)| (type_byte, value)).collect();
    let dumps = [("REDIS0014", every_opcode(), common)].into_iter().chain(every_dialect());
    dumps.map(|(header, start, values)| dump(header, &[start, keys(values)].concat())).collect()
}

/// Every opcode of the Redis dialect, then a key that they apply to.
pub fn every_opcode() -> Vec<u8> {
    bytes![
        bytes![aux("redis-ver", "7.4.7"), [245], string("function"), [247, 1, 2, 1], module_items()],
        bytes![[254, 3, 251, 1, 1, 244, 9, 1, 1, 107, 1, 121, 1]],
        bytes![[253], 1000i32.to_le_bytes(), [248], length(70), [249, 200, 243, 1], [0; 4], module_items()],
        key(0, "first", &string("v")),
    ]
}
