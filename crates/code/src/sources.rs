//! Reads a project's files from disk: its source code, and the settings and manifests that the code refers to.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{fs, io};

use bstr::{ByteSlice, ByteVec};
use ignore::overrides::OverrideBuilder;
use ignore::{DirEntry, WalkBuilder, WalkState};
use regex::bytes::Regex;

use crate::languages::{self, Language};
use crate::layout;

/// Larger files are bundles or data.
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
const FOREIGN_FOLDERS: [&str; 5] = ["node_modules", "bower_components", "vendor", "site-packages", "third_party"];

/// The text of one file.
pub struct Source {
    /// As it is shown, with `/` between folders.
    pub path: String,
    pub text: String,
}

/// The files under some paths, in order of path.
#[derive(Default)]
pub struct Sources {
    pub code: Vec<(Source, &'static Language)>,
    /// Files of settings, and the manifests that name modules.
    pub others: Vec<Source>,
    /// The source files that were left out because a tool wrote them.
    pub generated: Vec<String>,
    /// What could not be read: the file's path or nothing, and a message.
    pub failures: Vec<(String, String)>,
}

impl Sources {
    /// Reads the files under `paths`, but for those that git ignores or that match a glob of `exclude`.
    pub fn read(paths: &[PathBuf], exclude: &[String]) -> Self {
        let Some((first, others)) = paths.split_first() else { return Self::default() };
        let mut walk = WalkBuilder::new(first);
        others.iter().for_each(|path| _ = walk.add(path));
        let mut globs = OverrideBuilder::new(first);
        match exclude.iter().try_for_each(|glob| globs.add(&format!("!{glob}")).map(drop)).and_then(|()| globs.build())
        {
            Ok(globs) => walk.overrides(globs).require_git(false).hidden(false).filter_entry(is_wanted),
            Err(error) => {
                return Self {
                    failures: vec![(String::new(), format!("`exclude` under [code]: {error}"))],
                    ..Self::default()
                };
            }
        };
        let sources = Mutex::new(Self::default());
        walk.build_parallel().run(|| {
            Box::new(|entry| {
                let read = |entry: DirEntry| {
                    read_file(entry.path(), &sources)
                        .map_err(|error| (shown(entry.path()), format!("{}: {error}", shown(entry.path()))))
                };
                if let Err(failure) = entry.map_err(|error| (String::new(), error.to_string())).and_then(read) {
                    sources.lock().expect("no reader panics").failures.push(failure);
                }
                WalkState::Continue
            })
        });
        let mut sources = sources.into_inner().expect("no reader panics");
        sources.code.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
        sources.code.dedup_by(|(a, _), (b, _)| a.path == b.path);
        sources.others.sort_by(|a, b| a.path.cmp(&b.path));
        sources.others.dedup_by(|a, b| a.path == b.path);
        sources.generated.sort();
        sources.generated.dedup();
        sources.failures.sort();
        sources.failures.dedup();
        sources
    }
}

/// A path as it is shown, with `/` between folders and no `./` before it.
pub fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn is_wanted(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_hidden = name.starts_with('.') && !(name.starts_with(".env") && entry.path().is_file());
    entry.depth() == 0 || !(is_hidden || FOREIGN_FOLDERS.contains(&&*name))
}

fn read_file(path: &Path, sources: &Mutex<Sources>) -> io::Result<()> {
    let shown = shown(path);
    let language = path.extension().and_then(|extension| languages::of_extension(extension.to_str()?));
    if !(language.is_some() || is_settings_or_manifest(&shown)) || !path.is_file() {
        return Ok(());
    }
    match (fs::metadata(path)?.len(), language) {
        (size, None) if size > MAX_SETTINGS_BYTES => return Ok(()),
        (size, _) if size > MAX_FILE_BYTES => return Err(io::Error::other("it is larger than the limit of 16 MiB")),
        _ => {}
    }
    let bytes = fs::read(path)?;
    if language.is_some() && bytes.get(..2).is_some_and(|mark| mark == b"\xff\xfe" || mark == b"\xfe\xff") {
        return Err(io::Error::other("it is in UTF-16: save it as UTF-8"));
    }
    let is_generated = language.is_some() && (shown.ends_with(".min.js") || is_generated(&bytes));
    let mut text = bytes.into_string_lossy();
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    let (source, mut sources) = (Source { path: shown, text }, sources.lock().expect("no reader panics"));
    match language {
        _ if is_generated => sources.generated.push(source.path),
        Some(language) => sources.code.push((source, language)),
        None => sources.others.push(source),
    }
    Ok(())
}

fn is_settings_or_manifest(path: &str) -> bool {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        let named = r"(?:application|bootstrap|conf|setting|redis|cache|default|app\b)[^/]*";
        let formats = "ya?ml|properties|toml|json";
        let source = format!(
            r"(?i)(?:^|/)(?:go\.mod|package\.json|[^/]*\.toml|\.env[^/]*|(?:{named}|(?:conf\w*|etc)/[^/]*)\.(?:{formats}))$"
        );
        Regex::new(&source).expect("the expression is valid")
    });
    NAMES.is_match(path.as_bytes()) && !is_test(path)
}

fn is_generated(source: &[u8]) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let words =
            "@generated|code generated|auto-?generated (by|file|code)|generated (by|from|code).*do not (edit|modify)";
        Regex::new(&format!(r"(?im-u)^[ \t]*(//|#|/?\*).*({words})")).expect("the expression is valid")
    });
    let is_minified = source.len() > 5000 && source.len() / source.lines().count() > 500;
    let start = &source[..source.len().min(2000)];
    // go-zero generates an application's models, and the keys of their caches are written nowhere else.
    is_minified || (MARK.is_match(start) && !start.contains_str("go-zero/core/stores/"))
}

/// Whether a file is a test or a mock. Its keys are linted, but say nothing about what the application writes.
pub fn is_test(path: &str) -> bool {
    const FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "__mocks__", "testdata", "e2e"];
    let (folder, stem) = (layout::folder(path), layout::stem(path));
    // The folders above a project that is named by its whole path are not the project's.
    let is_in_tests = !Path::new(path).is_absolute() && folder.split('/').any(|name| FOLDERS.contains(&name));
    is_in_tests
        || folder.contains("src/test/")
        || ["_test", ".test", ".spec", "conftest"].iter().any(|end| stem.ends_with(end))
        || stem.starts_with("test_")
}
