//! Append-only files: which files make up one, and joining them into the single file that every server can load.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use keyward_core::Interrupt;

use crate::unpack::unpacked;

/// A real manifest has a line or two. This keeps a file that only looks like one from being read whole.
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
/// Ctrl-C is heeded after each piece of this size.
const COPY_BYTES: u64 = 16 << 20;

/// One server's AOF.
pub struct Aof {
    /// The base, if there is one, and then the files of later commands in their order.
    parts: Vec<PathBuf>,
}

impl Aof {
    /// The AOF that is all in this file, as before Redis 7.
    pub fn of_file(file: &Path) -> Self {
        Self { parts: vec![file.into()] }
    }

    /// The AOF whose files this manifest lists.
    pub fn of_manifest(manifest: &Path) -> Result<Self> {
        let read = || {
            let mut text = String::new();
            File::open(manifest)?.take(MAX_MANIFEST_BYTES + 1).read_to_string(&mut text)?;
            ensure!(text.len() as u64 <= MAX_MANIFEST_BYTES, "it is over the limit of 1 MiB");
            Ok(Self { parts: listed_files(&text)?.iter().map(|name| manifest.with_file_name(name)).collect() })
        };
        read().with_context(|| format!("can't read the AOF manifest {}", manifest.display()))
    }

    /// The dump that it starts with, if no command has been logged since. That needs no server to be read.
    pub fn unchanged_base(&self) -> Option<&Path> {
        let (base, rest) = self.parts.split_first()?;
        let is_empty = |part: &PathBuf| part.metadata().is_ok_and(|part| part.len() == 0);
        let is_dump = base.extension().is_some_and(|ending| ending == "rdb") || ends_as_a_dump(base).unwrap_or(false);
        (is_dump && rest.iter().all(is_empty)).then_some(base)
    }

    /// The files that hold its data.
    pub fn parts(&self) -> &[PathBuf] {
        &self.parts
    }

    /// When it was last written to, by the times of its files.
    pub fn modified(&self) -> Option<SystemTime> {
        self.parts.iter().filter_map(|part| fs::metadata(part).ok()?.modified().ok()).max()
    }

    /// Writes its files one after another, decompressed.
    pub fn copy_to(&self, copy: &mut File, interrupt: &Interrupt) -> Result<()> {
        // A running server may append to the last, or delete them all after a rewrite. So all are opened and measured first.
        let open = |part: &PathBuf| {
            let file = File::open(part).with_context(|| format!("can't read {}", part.display()))?;
            let size = file.metadata()?.len();
            Ok(file.take(size))
        };
        for part in self.parts.iter().map(open).collect::<Result<Vec<_>>>()? {
            thread::scope(|scope| {
                let mut part = unpacked(part, scope)?;
                while io::copy(&mut part.by_ref().take(COPY_BYTES), copy).context("can't copy the AOF")? > 0 {
                    interrupt.check()?;
                }
                anyhow::Ok(())
            })?;
        }
        Ok(())
    }
}

/// A dump ends with 0xFF and a checksum, and a command with CRLF. A wrong guess is harmless: the dump's reader fails.
fn ends_as_a_dump(file: &Path) -> io::Result<bool> {
    let (mut file, mut end) = (File::open(file)?, [0; 9]);
    file.seek(SeekFrom::End(-9))?;
    file.read_exact(&mut end)?;
    Ok(end[0] == 0xff && !end.ends_with(b"\r\n"))
}

/// From lines such as `file appendonly.aof.1.incr.aof seq 1 type i`. Files of type `h` are history, and left out.
fn listed_files(manifest: &str) -> Result<Vec<String>> {
    let (mut bases, mut increments) = (Vec::new(), Vec::new());
    ensure!(manifest.ends_with('\n'), "it is cut off");
    for (index, line) in manifest.lines().enumerate().filter(|(_, line)| !line.starts_with('#')) {
        let words = shlex::split(line).unwrap_or_default();
        let field = |name| words.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1].as_str());
        let name = field("file").filter(|name| Path::new(name).file_name().is_some_and(|bare| bare == *name));
        match (name, field("type")) {
            (Some(name), Some("b")) => bases.push(name.to_owned()),
            (Some(name), Some("i")) => increments.push(name.to_owned()),
            (Some(_), Some("h")) => {}
            _ => bail!("line {} does not give the type and name of a file beside it", index + 1),
        }
    }
    ensure!(bases.len() < 2, "it lists more than one base");
    ensure!(!bases.is_empty() || !increments.is_empty(), "it lists no file");
    Ok([bases, increments].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_gives_its_base_first_and_no_file_elsewhere() {
        let manifest =
            "# A comment\nfile old seq 1 type h\nfile \"a b\" seq 2 type i startoffset 9\nfile c seq 2 type b\n";
        assert_eq!(listed_files(manifest).unwrap(), ["c", "a b"]);
        for bad in ["", "\n", "file ../a seq 1 type i\n", "file /a seq 1 type b\n", "file a seq 1\n", "file a type b"] {
            assert!(listed_files(bad).is_err(), "{bad}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut text = manifest.to_owned();
            text.insert(random.usize(..text.len()), random.choice(['/', '"', ' ', '\n', '\\', '.']).unwrap());
            assert!(listed_files(&text).unwrap_or_default().iter().all(|name| !name.contains('/')), "{text}");
        }
    }
}
