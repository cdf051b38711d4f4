//! Where results go: standard output, or a file or S3 object that is written whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use keyward_s3::{Location, Store};
use tempfile::NamedTempFile;

#[derive(clap::Args, Clone, Default)]
pub struct OutputArgs {
    /// Write to this file or s3:// object, whole or not at all, instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

/// Standard output was closed by its reader.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct Closed;

static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Marks a file as an input of this run, which no output may replace.
pub fn protect(path: impl AsRef<Path>) {
    let path = path.as_ref();
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).push(path.canonicalize().unwrap_or(path.into()));
}

fn refuse_input(path: &Path) -> io::Result<()> {
    match INPUTS.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|input| input == path) {
        true => Err(io::Error::other("it is an input of this command")),
        false => Ok(()),
    }
}

pub enum Output {
    Standard,
    /// A device or pipe, which can't be replaced.
    Direct(File, PathBuf),
    Replacement(NamedTempFile, PathBuf),
    /// A file with no name, which is uploaded to this location once it is whole.
    Upload(File, PathBuf, Box<(Store, Location)>),
}

impl OutputArgs {
    /// Call it before the work, so that a bad path costs no time.
    pub fn open(&self) -> Result<Output> {
        match self.output.as_deref().filter(|path| *path != Path::new("-")) {
            None => Ok(Output::Standard),
            Some(path) if Location::is_meant(&path.to_string_lossy()) => open_upload(path),
            Some(path) => open_file(path).with_context(|| format!("can't write {}", path.display())),
        }
    }
}

fn open_upload(path: &Path) -> Result<Output> {
    let location: Location = path.to_string_lossy().parse()?;
    let open = || {
        ensure!(!location.is_prefix(), "it is a prefix; add the object's name");
        refuse_input(path)?;
        // What an interrupted audit has found is still written.
        let store = Store::open(&location, &Default::default())?;
        Ok(Output::Upload(tempfile::tempfile()?, path.into(), Box::new((store, location.clone()))))
    };
    open().with_context(|| format!("can't write {location}"))
}

fn open_file(path: &Path) -> io::Result<Output> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Ok(Output::Direct(File::create(path)?, path.into()));
    }
    let path = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
    refuse_input(&path)?;
    let mut start = [0; keyward_change::journal::MAGIC.len()];
    if File::open(&path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *keyward_change::journal::MAGIC
    {
        return Err(io::Error::other("it is a journal, which is never overwritten"));
    }
    // Made like any new file, so that the umask decides its mode.
    let file = tempfile::Builder::new()
        .prefix(".keyward")
        .make_in(path.parent().unwrap_or(&path), |path| File::create_new(path))?;
    crate::interrupt::remove_on_exit(file.path());
    existing.into_iter().try_for_each(|existing| file.as_file().set_permissions(existing.permissions()))?;
    Ok(Output::Replacement(file, path))
}

impl Output {
    /// Replaces a file that is also an input, for a command that was asked to edit it.
    pub fn in_place(path: &Path) -> Result<Self> {
        let input = path.canonicalize().ok();
        INPUTS.lock().unwrap_or_else(PoisonError::into_inner).retain(|other| Some(other) != input.as_ref());
        open_file(path).with_context(|| format!("can't write {}", path.display()))
    }

    /// The columns to fit text into, if there is such a thing.
    pub fn width(&self) -> Option<usize> {
        let given = || std::env::var("COLUMNS").ok()?.parse().ok();
        let of_terminal = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
        matches!(self, Self::Standard).then(|| given().or_else(of_terminal)).flatten()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_with(|out| out.write_all(bytes))
    }

    fn write_with(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let (file, path) = match self {
            Self::Standard => return standard(write(&mut io::stdout().lock())),
            Self::Direct(file, path) | Self::Upload(file, path, _) => (file, path),
            Self::Replacement(file, path) => (file.as_file_mut(), path),
        };
        write(file).with_context(|| format!("can't write {}", path.display()))
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Standard => standard(io::stdout().flush()),
            Self::Direct(..) => Ok(()),
            Self::Upload(file, path, target) => {
                let (store, location) = *target;
                let upload = || refuse_input(&path).map(|()| store.put(&location.key, &file))?;
                upload().with_context(|| format!("can't write {location}"))
            }
            Self::Replacement(file, path) => refuse_input(&path)
                .and_then(|()| file.as_file().sync_all())
                .and_then(|()| file.persist(&path).map(drop).map_err(Into::into))
                .with_context(|| format!("can't write {}", path.display())),
        }
    }

    pub fn finish_with(self, bytes: &[u8]) -> Result<()> {
        self.finish_after(|out| out.write_all(bytes))
    }

    /// Writes the whole result. A closed pipe is no error here, so that the exit code still tells of the findings.
    fn finish_after(mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.write_with(write).and_then(|()| self.finish()).or_else(|error| error.downcast::<Closed>().map(drop))
    }

    /// Keeps the ANSI styles of `text` only for a terminal.
    pub fn finish_with_text(self, text: &str) -> Result<()> {
        // Making the stream also turns on a Windows console's support for styles.
        let is_styled =
            matches!(self, Self::Standard) && anstream::stdout().current_choice() == anstream::ColorChoice::AlwaysAnsi;
        let plain = || anstream::adapter::strip_str(text).to_string();
        self.finish_with(if is_styled { text.to_owned() } else { plain() }.as_bytes())
    }

    pub fn finish_with_json(self, value: &impl serde::Serialize) -> Result<()> {
        self.finish_after(|out| {
            let mut out = io::BufWriter::with_capacity(1 << 16, out);
            keyward_view::json(value, &mut out).and_then(|()| out.flush())
        })
    }
}

fn standard(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        other => other.context("can't write to standard output"),
    }
}
