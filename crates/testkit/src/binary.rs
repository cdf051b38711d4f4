//! The version matrix: which server programs the tests run against.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fmt, fs};

const PROGRAMS: [&str; 2] = ["valkey-server", "redis-server"];

/// Which project a server comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Product {
    /// Valkey, the fork of Redis 7.2.
    Valkey,
    /// Redis itself.
    Redis,
}

/// An installed server program. Displays as `redis-7.4.7`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Binary {
    /// Whether it is Redis or Valkey.
    pub product: Product,
    /// Major, minor and patch, in the product's own numbering.
    pub version: [u32; 3],
    /// The server's executable.
    pub path: PathBuf,
}

impl Binary {
    /// Every server: those in `KEYWARD_TEST_SERVERS` (a list like `PATH`), or else those that `scripts/test`
    /// installed, or else those on `PATH`. Never empty. Valkey comes first, and each product from old to new.
    pub fn all() -> &'static [Binary] {
        static ALL: OnceLock<Vec<Binary>> = OnceLock::new();
        ALL.get_or_init(|| {
            let paths = [listed, installed, on_path].iter().map(|find| find()).find(|paths| !paths.is_empty());
            let paths = paths.expect("no Redis or Valkey server found: run scripts/test, which installs one");
            let mut all: Vec<_> = paths.into_iter().map(Binary::at).collect();
            all.sort();
            all.dedup_by_key(|binary| (binary.product, binary.version));
            all
        })
    }

    /// The default server: the newest Redis or, without any, the newest Valkey.
    pub fn newest() -> &'static Binary {
        Self::all().last().expect("the list is never empty")
    }

    /// Asks the program at `path` what it is.
    pub fn at(path: impl Into<PathBuf>) -> Binary {
        let path = path.into();
        let output = Command::new(&path).arg("--version").output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {}: {error}", path.display()));
        let banner = String::from_utf8_lossy(&output.stdout);
        let version =
            parse_version(&banner).unwrap_or_else(|| panic!("{} gave no version: {output:?}", path.display()));
        let product = if banner.starts_with("Redis") { Product::Redis } else { Product::Valkey };
        Binary { product, version, path }
    }

    /// Whether it has the features of that Redis release. Valkey counts as 7.2, the release it was forked from.
    pub fn has_redis(&self, major: u32, minor: u32) -> bool {
        let level = if self.product == Product::Redis { self.version } else { [7, 2, 4] };
        level >= [major, minor, 0]
    }

    /// Whether it is that Valkey release or a later one.
    pub fn has_valkey(&self, major: u32, minor: u32) -> bool {
        self.product == Product::Valkey && self.version >= [major, minor, 0]
    }
}

impl fmt::Display for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.product == Product::Redis { "redis" } else { "valkey" };
        let [major, minor, patch] = self.version;
        write!(f, "{name}-{major}.{minor}.{patch}")
    }
}

fn parse_version(banner: &str) -> Option<[u32; 3]> {
    let text = banner.split_whitespace().find_map(|word| word.strip_prefix("v="))?;
    let mut numbers = text.split(['.', '-']).map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

fn path_list(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default()).filter(|path| path != Path::new("")).collect()
}

fn listed() -> Vec<PathBuf> {
    path_list("KEYWARD_TEST_SERVERS")
}

/// Where `scripts/test` installs servers and tools.
pub fn tools_folder() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|cache| !cache.is_empty()).map(PathBuf::from);
    cache.or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_default().join("keyward-dev")
}

/// The layout is that of `scripts/setup/servers.sh`.
fn installed() -> Vec<PathBuf> {
    fs::read_dir(tools_folder().join("servers"))
        .into_iter()
        .flatten()
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|prefix| prefix.join(".installed").exists())
        .filter_map(|prefix| PROGRAMS.iter().map(|name| prefix.join("bin").join(name)).find(|path| path.is_file()))
        .collect()
}

fn on_path() -> Vec<PathBuf> {
    let folders = path_list("PATH");
    let find = |name| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    PROGRAMS.into_iter().filter_map(find).collect()
}
