//! Finds the dumps and AOFs at a path, and chooses between the two where a server's folder has both.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use crate::aof::Aof;
use crate::dump::{Dump, Origin};
use crate::file_kind::{self, FileKind};

/// The file itself, or the dumps and AOFs in a folder and below it, in order of name.
pub fn dumps_at(path: &Path) -> Result<Vec<Dump>> {
    let looks_like_a_server =
        |text: &str| text == "localhost" || text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if !path.exists() && path.to_str().is_some_and(looks_like_a_server) {
        bail!("there is no such file; if it is a server, put redis:// before its name");
    }
    let metadata = path.metadata().with_context(|| format!("can't read {}", path.display()))?;
    if !metadata.is_dir() {
        return Ok(vec![named(path)?]);
    }
    let mut files = Vec::new();
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !file_kind::is_hidden(entry.file_name())) {
        let file = entry?.into_path();
        files.extend(FileKind::of(&file).filter(|_| !file.is_dir()).map(|kind| (file, kind)));
    }
    let has_manifest =
        |part: &Path| files.iter().any(|(file, kind)| *kind == FileKind::Manifest && file.parent() == part.parent());
    let mut by_server = BTreeMap::<_, Vec<_>>::new();
    for (file, kind) in &files {
        match kind {
            FileKind::AofBase | FileKind::AofPart if has_manifest(file) => {}
            FileKind::AofPart if file.metadata()?.len() == 0 => {}
            _ => by_server.entry(data_folder(file, *kind)).or_default().push((*kind, named(file)?)),
        }
    }
    let mut dumps = Vec::new();
    for (folder, found) in by_server {
        let (saved, logged): (Vec<_>, Vec<_>) = found.into_iter().partition(|(kind, _)| *kind == FileKind::Dump);
        let [saved, logged] = [saved, logged].map(|found| found.into_iter().map(|(_, dump)| dump).collect());
        dumps.extend(newer(folder, saved, logged)?);
    }
    if dumps.is_empty() {
        bail!("{} holds no dump: {}", path.display(), file_kind::NO_DUMP);
    }
    dumps.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(dumps.into_iter().map(|dump| Dump { folder: Some(path.into()), ..dump }).collect())
}

/// One file, which is a dump unless its name or its first bytes show an AOF.
fn named(file: &Path) -> Result<Dump> {
    let mut start = [0; 4];
    _ = file.is_file() && File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    let aof = match (FileKind::of(file), &start) {
        (Some(FileKind::Manifest), _) | (_, b"file") => Aof::of_manifest(file)?,
        (Some(FileKind::AofPart), _) => {
            bail!("{} is only a part of an AOF; name the manifest that lists it", file.display())
        }
        (Some(FileKind::Aof), _) | (_, [b'*', b'0'..=b'9', ..] | b"#TS:") if file.is_file() => Aof::of_file(file),
        (Some(FileKind::AofBase), _) => return refuse_stale_base(file).map(|()| Dump::at(file, Origin::File)),
        (None, b"REDI" | b"VALK") if Dump::at(file, Origin::File).header().is_some_and(|header| header.aof_base) => {
            Aof::of_file(file)
        }
        _ => return Ok(Dump::at(file, Origin::File)),
    };
    Ok(match aof.unchanged_base() {
        Some(base) => Dump { passed_over: vec![file.into()], ..Dump::at(base, Origin::File) },
        None => Dump::at(file, Origin::Aof(aof, Default::default())),
    })
}

/// The `dir` of the server that wrote this file. From Redis 7 on, an AOF is in a folder below it.
fn data_folder(file: &Path, kind: FileKind) -> &Path {
    let folder = file.parent().unwrap_or(file);
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_below =
        matches!(kind, FileKind::Manifest | FileKind::AofBase) && (name.contains("append") || name.contains("aof"));
    folder.parent().filter(|_| is_below).unwrap_or(folder)
}

/// A server's folder holds its keys twice if it has both a dump and an AOF. The dump is taken only if it was saved
/// after the AOF's last write.
fn newer(folder: &Path, mut saved: Vec<Dump>, mut logged: Vec<Dump>) -> Result<Vec<Dump>> {
    match (&mut saved[..], &mut logged[..]) {
        ([], _) => Ok(logged),
        (_, []) => Ok(saved),
        ([dump], [aof]) => {
            let saved_at = dump.header().and_then(|header| header.ctime).map(i64::unsigned_abs);
            let saved_at = saved_at.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
            let logged_at = match &aof.origin {
                Origin::Aof(aof, _) => aof.modified(),
                _ => aof.path.as_deref().and_then(|base| Aof::of_file(base).modified()),
            };
            if saved_at.zip(logged_at).is_some_and(|(saved_at, logged_at)| saved_at > logged_at) {
                dump.notes.push(format!("it was saved after the last write to the AOF; left out {}", aof.name()));
                dump.passed_over = aof.files();
                return Ok(saved);
            }
            aof.notes.push(format!("the AOF was written to last; left out {}", dump.name()));
            aof.passed_over = dump.files();
            Ok(logged)
        }
        _ => bail!(
            "{} holds dumps and AOFs, and it is unclear which are of one server; name the files to read",
            folder.display()
        ),
    }
}

/// Fails if commands were logged after this base of an AOF.
fn refuse_stale_base(base: &Path) -> Result<()> {
    let base = std::path::absolute(base)?;
    for sibling in base.parent().unwrap_or(&base).read_dir()? {
        let sibling = sibling?.path();
        if FileKind::of(&sibling) == Some(FileKind::AofPart) && sibling.metadata()?.len() > 0 {
            bail!(
                "{} is the base of an AOF with later commands, so it is not the current state; name the AOF's manifest",
                base.display()
            );
        }
    }
    Ok(())
}
