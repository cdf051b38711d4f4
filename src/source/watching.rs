//! What the commands that keep watch need of their sources.

use std::path::Path;

use anyhow::Result;
use keyward_schema::Address;

pub use super::connect::ConnectArgs;
use super::{SourceArgs, Sources, folder};

impl Sources {
    /// Looks through the folders again. The schema and the passwords stay as they were read.
    pub fn find_dumps_again(&mut self, args: &SourceArgs) -> Result<()> {
        let paths = args.sources.iter().filter(|source| !Address::is_meant(&source.to_string_lossy()));
        let dumps = paths.map(|path| folder::dumps_at(Path::new(path))).collect::<Result<Vec<_>>>()?;
        self.dumps = dumps.into_iter().flatten().collect();
        Ok(())
    }
}
