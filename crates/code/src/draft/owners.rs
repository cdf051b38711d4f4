//! Who owns a file: whoever CODEOWNERS names, or else its module.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

const CODEOWNERS: [&str; 4] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"];
/// A folder that holds one of these is a module.
const MANIFESTS: [&str; 8] = [
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "go.mod",
    "package.json",
    "Cargo.toml",
    "pyproject.toml",
    "setup.py",
];

/// The owners of files, with each CODEOWNERS file read once.
#[derive(Default)]
pub struct Owners {
    /// By the folder that they are for. Each rule has its first owner, which is empty if it names none.
    rules: HashMap<PathBuf, Vec<(Gitignore, String)>>,
}

impl Owners {
    pub fn of(&mut self, path: &str) -> Option<String> {
        let path = fs::canonicalize(path).ok()?;
        let repository = path.ancestors().position(|folder| folder.join(".git").exists());
        let folders = || path.ancestors().take(repository.map_or(usize::MAX, |depth| depth + 1)).skip(1);
        let named = folders().find_map(|folder| {
            let rules = self.rules.entry(folder.into()).or_insert_with(|| read_rules(folder));
            rules
                .iter()
                .rfind(|(glob, _)| glob.matched_path_or_any_parents(&path, false).is_ignore())
                .map(|(_, owner)| owner.clone())
        });
        let module = || folders().find(|folder| MANIFESTS.iter().any(|name| folder.join(name).is_file()));
        named.filter(|owner| !owner.is_empty()).or_else(|| Some(module()?.file_name()?.to_string_lossy().into()))
    }
}

fn read_rules(folder: &Path) -> Vec<(Gitignore, String)> {
    let text = CODEOWNERS.iter().find_map(|name| fs::read_to_string(folder.join(name)).ok()).unwrap_or_default();
    let rule = |line: &str| {
        let mut words = line.split(" #").next()?.split_whitespace();
        let glob = words.next().filter(|glob| !glob.starts_with(['#', '[', '^']))?;
        // `@shop/checkout` is the team `checkout`.
        let owner = words.next().and_then(|owner| owner.trim_start_matches('@').rsplit('/').next()?.split('@').next());
        Some((
            GitignoreBuilder::new(folder).add_line(None, glob).ok()?.build().ok()?,
            owner.unwrap_or_default().to_owned(),
        ))
    };
    text.trim_start_matches('\u{feff}').lines().filter_map(rule).collect()
}
