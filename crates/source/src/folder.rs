//! Finds the dumps in a folder, and knows an AOF folder when it sees one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

const ENDINGS: [&str; 4] = [".rdb", ".rdb.gz", ".rdb.zst", ".rdb.zstd"];

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The file itself, or the dumps in a folder and below it, in order of name.
pub fn dumps_at(path: &Path) -> Result<Vec<PathBuf>> {
    let looks_like_a_server =
        |text: &str| text == "localhost" || text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if !path.exists() && path.to_str().is_some_and(looks_like_a_server) {
        bail!("there is no such file; if it is a server, put redis:// before its name");
    }
    let metadata = path.metadata().with_context(|| format!("can't read {}", path.display()))?;
    if !metadata.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !file_name(entry.path()).starts_with('.')) {
        let file = entry?.into_path();
        let name = file_name(&file);
        // A server writes `temp-PID.rdb` while it saves.
        if ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.starts_with("temp-") && !file.is_dir() {
            files.push(file);
        }
    }
    // A server's folder holds its keys twice if it has both a dump and an AOF.
    let is_base = |file: &Path| file_name(file).ends_with(".base.rdb");
    if !files.iter().all(|file| is_base(file)) {
        files.retain(|file| !is_base(file));
    }
    if files.is_empty() {
        bail!("{} holds no dump: no file ends in {}", path.display(), ENDINGS.join(", "));
    }
    Ok(files)
}

/// Fails if commands were logged after this base of an AOF.
pub fn refuse_stale_base(base: &Path) -> Result<()> {
    let base = std::path::absolute(base)?;
    for sibling in base.parent().unwrap_or(&base).read_dir()? {
        let sibling = sibling?.path();
        if file_name(&sibling).ends_with(".incr.aof") && sibling.metadata()?.len() > 0 {
            bail!(keyward_rdb::ErrorKind::AofTail);
        }
    }
    Ok(())
}
