//! Where the project's files are, so that each language can say which files an import means.

use foldhash::HashMap;

/// The index of a file in the project.
pub type FileId = usize;

/// The paths of the source files, which have `/` between folders.
#[derive(Default)]
pub struct Layout<'s> {
    paths: Vec<&'s str>,
    /// By the file's name without its extension.
    by_stem: HashMap<&'s str, Vec<FileId>>,
    by_package: HashMap<&'s str, Vec<FileId>>,
    /// The name of each Go module, crate or npm package of the project, with its folder.
    pub modules: Vec<(String, &'s str)>,
}

impl<'s> Layout<'s> {
    /// Adds the next file. `package` is empty where the language has none.
    pub fn add(&mut self, path: &'s str, package: &'s str) {
        self.by_stem.entry(stem(path)).or_default().push(self.paths.len());
        self.by_package.entry(package).or_default().push(self.paths.len());
        self.paths.push(path);
    }

    pub fn path(&self, file: FileId) -> &'s str {
        self.paths[file]
    }

    /// The files of a package.
    pub fn package(&self, name: &str) -> &[FileId] {
        self.by_package.get(name).map_or(&[], Vec::as_slice)
    }

    /// The names of all packages, in no order.
    pub fn packages(&self) -> impl Iterator<Item = &'s str> {
        self.by_package.keys().copied()
    }

    /// The file nearest to `from` whose path, less its extension, is `wanted`; or unless `is_whole`, ends with it.
    pub fn find(&self, from: &str, wanted: &str, is_whole: bool) -> Option<FileId> {
        let fits = |&&file: &&FileId| {
            let path = self.paths[file];
            let before = path.rsplit_once('.').and_then(|(path, _)| path.strip_suffix(wanted));
            before.is_some_and(|before| before.is_empty() || (!is_whole && before.ends_with('/')))
        };
        let candidates = self.by_stem.get(wanted.rsplit('/').next()?)?.iter().filter(fits);
        candidates.min_by_key(|&&file| distance(from, self.paths[file])).copied()
    }
}

/// Orders paths by how near they are to `from`: more folders in common first, then the shorter.
pub fn distance(from: &str, to: &str) -> (isize, usize) {
    (-(shared_folders(from, to) as isize), to.len())
}

/// How many leading folders two paths have in common.
pub fn shared_folders(a: &str, b: &str) -> usize {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    a[..shared].iter().filter(|&&byte| byte == b'/').count()
}

/// All of a path but the file's name.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The file's name.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The file's name without its extension.
pub fn stem(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or(file_name(path), |(stem, _)| stem)
}

/// `relative` as seen from `folder`, with `.` and `..` worked out.
pub fn joined(folder: &str, relative: &str) -> String {
    let mut parts: Vec<_> = folder.split('/').filter(|_| !folder.is_empty()).collect();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
