//! Reads an application's source, for `lint` and for `--code`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use keyward_audit::Report;
use keyward_audit::report::CodeRead;
use keyward_code::{Analysis, Builder, Families, Writers};
use keyward_codegen::builders::{Language, method_names, method_names_of_owner};
use keyward_schema::Schema;
use keyward_source::SchemaChoice;

/// The `--code` option.
#[derive(clap::Args)]
pub struct CodeArgs {
    /// Read the application's source in this folder too, to name the lines that write each key
    #[arg(long, value_name = "PATH")]
    pub code: Vec<PathBuf>,
}

impl CodeArgs {
    /// What the code does with Redis, if `--code` was given. It fails unless every file could be read.
    pub fn analyse(&self, schema: &Schema) -> Result<Option<Analysis>> {
        if self.code.is_empty() {
            return Ok(None);
        }
        let analysis = keyward_code::analyse(&self.code, &families(schema)).narrowed();
        match (analysis.failures.first(), analysis.files) {
            (Some(failure), _) => bail!("can't read the code: {failure}"),
            (None, 0) => bail!("there is no source code in {}", self.code[0].display()),
            _ => Ok(Some(analysis)),
        }
    }

    /// The places that write keys, if `--code` was given.
    pub fn read(&self, schema: impl FnOnce() -> Result<SchemaChoice>) -> Result<Option<Code>> {
        let Some(choice) = (!self.code.is_empty()).then(schema).transpose()? else { return Ok(None) };
        Ok(self.analyse(choice.scope().schema)?.map(|analysis| {
            let writers = Writers::new(&analysis, choice.scope().schema);
            Code {
                summary: CodeRead { files: analysis.files, unresolved_writes: analysis.unresolved_writes() },
                writers,
            }
        }))
    }
}

/// What `--code` adds to a report or an explanation.
pub struct Code {
    pub summary: CodeRead,
    pub writers: Writers,
}

impl Code {
    /// Gives each family of a report the lines that write it.
    pub fn add_writers(&self, report: &mut Report) {
        let places = self.writers.of_patterns(report.families.iter().map(|family| &*family.pattern));
        report.families.iter_mut().zip(places).for_each(|(family, places)| family.written_at = places);
        report.code = Some(self.summary);
    }
}

/// The schema's families, with the names of the methods that `keyward generate` writes for each.
pub fn families(schema: &Schema) -> Families<'_> {
    Families::new(schema, move |name| {
        let Some(language) = Language::ALL.into_iter().find(|language| language.names().contains(&name)) else {
            return Vec::new();
        };
        let builder = |it: keyward_codegen::builders::Methods| Builder {
            build: it.build,
            ttl: it.ttl,
            aliases: Vec::from_iter(it.names),
        };
        let mut builders: Vec<_> =
            method_names(schema, language).into_iter().map(|methods| methods.map(builder)).collect();
        // In its owner's own file, the family `catalog.product` is just `product`.
        let owners = schema
            .families
            .iter()
            .filter(|family| family.name.contains('.'))
            .filter_map(|family| family.owner.as_deref());
        for owner in owners.collect::<std::collections::BTreeSet<_>>() {
            let pairs = builders.iter_mut().zip(method_names_of_owner(schema, language, owner));
            for (builder, own) in pairs.filter_map(|(builder, own)| builder.as_mut().zip(own)) {
                builder.aliases.extend([own.build].into_iter().chain(own.names));
            }
        }
        builders
    })
}
