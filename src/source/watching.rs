//! What the commands that keep watch need of their sources.

use std::path::Path;

use anyhow::Result;
use keyward_schema::Address;

pub use super::connect::ConnectArgs;
use super::{Dump, SourceArgs, Sources, copies};

impl Sources {
    /// Looks through the folders again. The schema and the passwords stay as they were read.
    pub fn find_dumps_again(&mut self, args: &SourceArgs) -> Result<()> {
        let paths = args.sources.iter().filter(|source| !Address::is_meant(&source.to_string_lossy()));
        let dumps = paths.map(|path| Dump::all_at(Path::new(path))).collect::<Result<Vec<_>>>()?;
        self.dumps = dumps.into_iter().flat_map(copies::newest_of_each_server).collect();
        Ok(())
    }
}
