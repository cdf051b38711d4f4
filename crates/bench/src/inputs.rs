//! Inputs that any suite can use, made by a real server and kept between runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use keyward_testkit::{Binary, Server, ServerBuilder, Shop};
use tempfile::TempDir;

/// The number of keys at which the published figures are measured.
pub const FULL_SIZE: u64 = 5_000_000;

pub struct Inputs {
    pub keys: u64,
    dir: PathBuf,
    server: &'static Binary,
}

impl Inputs {
    pub fn new(cache: &Path, keys: u64) -> Result<Self> {
        // The `rdb` peer reads neither Valkey 9's format nor that of Redis 8.8.
        let readable = |binary: &&Binary| !binary.has_redis(8, 8) && !binary.has_valkey(9, 0);
        let server = Binary::all().iter().rfind(readable).unwrap_or_else(Binary::newest);
        let dir = cache.join(format!("{server}-{keys}"));
        fs::create_dir_all(&dir)?;
        Ok(Self { keys, dir, server })
    }

    pub fn server(&self) -> &Binary {
        self.server
    }

    pub fn settings(&self) -> ServerBuilder {
        Server::builder().binary(self.server)
    }

    /// A file or folder that `make` creates on first use. It appears whole or not at all.
    pub fn cached(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.dir.join(name);
        if !path.exists() {
            let (start, scratch) = (Instant::now(), TempDir::new_in(&self.dir)?);
            let draft = scratch.path().join(name);
            make(&draft)?;
            fs::rename(draft, &path)?;
            eprintln!("Made {} in {:.1?}", path.display(), start.elapsed());
        }
        Ok(path)
    }

    /// The dump of a server that `fill` has written to.
    pub fn dump<T>(&self, name: &str, fill: impl FnOnce(&Server) -> T) -> Result<PathBuf> {
        self.cached(&format!("{name}.rdb"), |path| {
            let server = self.settings().start();
            fill(&server);
            fs::copy(server.save(), path)?;
            Ok(())
        })
    }

    /// Written anew each time, so that it never lags behind the code.
    pub fn schema(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.dir.join(format!("{name}.toml"));
        fs::write(&path, text)?;
        Ok(path)
    }

    pub fn shop_dump(&self) -> Result<PathBuf> {
        self.dump("shop", |server| Shop::new(self.keys).load(server))
    }

    pub fn shop_schema(&self) -> Result<PathBuf> {
        self.schema("shop", Shop::SCHEMA)
    }
}
