//! A `--history` folder: plain saved reports, one file for each audit.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};
use jiff::Timestamp;
use keyward_audit::Report;
use keyward_audit::history::{Past, thinning};
use keyward_core::{in_lanes, units};
use walkdir::WalkDir;

/// How the time is written in a file's name. Names then sort by time.
const TIME: &str = "%Y%m%dT%H%M%S%.3fZ";
const INCOMPLETE: &str = "-incomplete";
/// Each reader holds one whole file, so this also bounds the memory.
const MAX_READERS: usize = 4;

/// A folder that reports are saved in, and trends are read from.
pub struct HistoryFolder(PathBuf);

impl HistoryFolder {
    /// Creates the folder if need be. Call it before the audit, so that a bad path costs no time.
    pub fn open(path: &Path) -> Result<Self> {
        let writable = fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path));
        writable.with_context(|| format!("can't keep a history in {}", path.display()))?;
        Ok(Self(path.into()))
    }

    /// Gives the report its trends, from every `.json` file in the folder or below it. A torn file costs only a note.
    pub fn add_trends(&self, report: &mut Report) -> Result<()> {
        let files = self.files().with_context(|| format!("can't read the history in {}", self.0.display()))?;
        let past = Past::of(report);
        let readers = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_READERS);
        let faults = in_lanes(&files, readers, |file| {
            let added = fs::read(file).map_err(anyhow::Error::from).and_then(|json| Ok(past.add(&json)?));
            added.err().map(|error| format!("{}: {error}", file.display()))
        });
        let mut history = past.finish().trends(report);
        let faults: Vec<String> = faults.into_iter().flatten().collect();
        let files = units::counted(faults.len() as u64, "file");
        history.notes.extend(
            faults.first().map(|first| format!("left out {files} that could not be read; the first is {first}")),
        );
        report.history = Some(history);
        Ok(())
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = WalkDir::new(&self.0).sort_by_file_name().into_iter().filter_entry(is_shown);
        let paths = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
        Ok(paths
            .into_iter()
            .filter(|path| path.extension().is_some_and(|ending| ending == "json") && path.is_file())
            .collect())
    }

    /// Saves the report, whole or not at all, and thins out the older ones that keyward saved here.
    pub fn save(&self, report: &Report) -> Result<()> {
        let save = || {
            let name = FileName::of(report);
            // Made like any new file, so that the umask decides its mode.
            let file = tempfile::Builder::new().prefix(".keyward").make_in(&self.0, |path| File::create_new(path))?;
            let mut out = BufWriter::new(file.as_file());
            serde_json::to_writer(&mut out, &Report { history: None, ..report.clone() })?;
            out.flush()?;
            drop(out);
            // Older reports are about to be deleted on the strength of this one.
            file.as_file().sync_all()?;
            file.persist(self.0.join(name.text()?))?;
            // A source whose clock runs ahead must not make the other reports look old.
            self.thin(name.at_ms.min(Timestamp::now().as_millisecond()))
        };
        save().with_context(|| format!("can't save the report in {}", self.0.display()))
    }

    fn thin(&self, now_ms: i64) -> Result<()> {
        let mut fleets: BTreeMap<u32, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().and_then(FileName::parse) {
                let (reports, paths) = fleets.entry(name.fleet).or_default();
                reports.push((name.at_ms, name.is_complete));
                paths.push(entry.path());
            }
        }
        for (reports, paths) in fleets.values() {
            for path in thinning::surplus(reports, now_ms).into_iter().map(|index| &paths[index]) {
                // Another audit may be thinning the same folder.
                fs::remove_file(path).or_else(|error| if path.exists() { Err(error) } else { Ok(()) })?;
            }
        }
        Ok(())
    }
}

/// The name of a file that keyward saved, such as `keyward-20270102T061727.000Z-5f3a9c01.json`. No other is ever deleted.
struct FileName {
    /// The time of its newest instance.
    at_ms: i64,
    /// A checksum of its instances' names, so that audits of different instances can share a folder.
    fleet: u32,
    is_complete: bool,
}

impl FileName {
    fn of(report: &Report) -> Self {
        let instances = report.all_instances();
        let mut checksum = flate2::Crc::new();
        instances.iter().for_each(|instance| checksum.update(format!("{}\n", instance.name).as_bytes()));
        let at_ms = instances.iter().filter(|instance| instance.totals.is_some()).map(|instance| instance.now_ms).max();
        Self { at_ms: at_ms.unwrap_or(report.now_ms), fleet: checksum.sum(), is_complete: report.complete }
    }

    fn text(&self) -> Result<String> {
        let time = Timestamp::from_millisecond(self.at_ms)?.strftime(TIME);
        Ok(format!("keyward-{time}-{:08x}{}.json", self.fleet, if self.is_complete { "" } else { INCOMPLETE }))
    }

    fn parse(text: &str) -> Option<Self> {
        let stem = text.strip_prefix("keyward-")?.strip_suffix(".json")?;
        let (time, fleet) = stem.strip_suffix(INCOMPLETE).unwrap_or(stem).split_once('-')?;
        let at_ms = time.parse::<Timestamp>().ok()?.as_millisecond();
        let name =
            Self { at_ms, fleet: u32::from_str_radix(fleet, 16).ok()?, is_complete: !stem.ends_with(INCOMPLETE) };
        (name.text().ok()? == text).then_some(name)
    }
}
