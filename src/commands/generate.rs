use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use clap::builder::PossibleValue;
use keyward_codegen::builders::{self, Language};
use keyward_codegen::{Generated, acl, catalogue};
use keyward_core::{Level, nearest};
use keyward_schema::Schema;

use crate::output::OutputArgs;
use crate::schema::{self, SchemaArgs};
use crate::{Status, tell};

/// Make key builders, ACL users, a key catalogue or alert rules from the schema, or a JSON Schema for editing it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward generate python -o shop/keys.py
  keyward generate java -o src/main/java/com/shop/ShopKeys.java --check
  keyward generate typescript --owner catalog --client-prefix mall: -o src/keys.ts
  keyward generate acl --env prod --where tenant=de
  keyward generate docs -o KEYS.md
  keyward generate json-schema -o keyward.schema.json")]
pub struct Args {
    /// What to make
    #[arg(ignore_case = true)]
    target: Target,
    #[command(flatten)]
    schema: SchemaArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Write nothing, and exit with 1 if the file named by --output is not up to date
    #[arg(long, requires = "output")]
    check: bool,
    /// Only this owner's families, for builders and docs
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// The package, in a language whose files name one [default: from the file's path, or keys]
    #[arg(long, value_name = "NAME", help_heading = "Builders")]
    package: Option<String>,
    /// What the Redis client puts before every key, after the env's prefix; builders leave out both
    #[arg(long, value_name = "TEXT", help_heading = "Builders")]
    client_prefix: Option<String>,
    /// Limit the users to this env's prefix and its `only` values
    #[arg(long, value_name = "NAME", help_heading = "ACLs")]
    env: Option<String>,
    /// Limit the users to keys in which a parameter has this value; repeat it for more values
    #[arg(long = "where", value_name = "PARAM=VALUE", value_parser = parse_pair, help_heading = "ACLs")]
    values: Vec<(String, String)>,
    /// Print ACL SETUSER commands, which keep existing passwords, instead of the lines of an ACL file
    #[arg(long, help_heading = "ACLs")]
    setuser: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Builders(Language),
    Acl,
    Docs,
    Alerts,
    JsonSchema,
}

impl clap::ValueEnum for Target {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Target>> = LazyLock::new(|| {
            Language::ALL
                .into_iter()
                .map(Target::Builders)
                .chain([Target::Acl, Target::Docs, Target::Alerts, Target::JsonSchema])
                .collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Builders(language) => PossibleValue::new(language.names()[0]).aliases(&language.names()[1..]),
            Self::Acl => PossibleValue::new("acl").help("A user for each owner, and users for auditing and repairing"),
            Self::Docs => PossibleValue::new("docs").help("The families by owner, in Markdown"),
            Self::Alerts => PossibleValue::new("alerts").help("Prometheus rules for the metrics of `serve`"),
            Self::JsonSchema => {
                PossibleValue::new("json-schema").help("For editors, to complete and check keyward.toml")
            }
        })
    }
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as in tenant=de")
}

pub fn run(args: Args) -> Result<Status> {
    let has_acl_options = args.env.is_some() || !args.values.is_empty() || args.setuser;
    ensure!(
        args.target == Target::Acl || !has_acl_options,
        "--env, --where and --setuser are for `generate acl`; builders are given their env when they run"
    );
    let language = if let Target::Builders(language) = args.target { Some(language) } else { None };
    let with_package: Vec<_> = Language::ALL.iter().filter(|it| it.has_package()).map(|it| it.names()[0]).collect();
    ensure!(
        language.is_some_and(Language::has_package) || args.package.is_none(),
        "--package is for {}",
        with_package.join(" and ")
    );
    ensure!(language.is_some() || args.client_prefix.is_none(), "--client-prefix is for builders");
    ensure!(
        language.is_some() || args.target == Target::Docs || args.owner.is_none(),
        "--owner is for builders and docs"
    );
    let schema = match args.target {
        // It describes the format, so it can be made while the schema is missing or has mistakes.
        Target::JsonSchema => {
            args.schema.path().into_iter().for_each(crate::output::protect);
            Schema::default()
        }
        _ => schema::load_valid(&args.schema.required_path()?)?,
    };
    if let Some(owner) = args.owner.as_deref() {
        let owners: BTreeSet<_> = schema.families.iter().filter_map(|family| family.owner.as_deref()).collect();
        ensure!(owners.contains(owner), "no family has the owner `{owner}`: {}", nearest(owner, owners));
    }
    let generated = match args.target {
        Target::Builders(language) => args.builders(&schema, language)?,
        Target::Acl => args.acl(&schema)?,
        Target::Docs => catalogue::generate(&schema, args.owner.as_deref()),
        Target::Alerts => Generated { text: keyward_serve::alerts(&schema), ..Generated::default() },
        Target::JsonSchema => {
            let text = format!("{:#}\n", keyward_schema::json_schema(&schema::rule_summaries()));
            Generated { text, ..Generated::default() }
        }
    };
    generated.remarks.iter().for_each(|(level, message)| tell(*level, message));
    if args.check {
        return check(args.file().context("--check needs a file to compare with")?, &generated.text, language);
    }
    args.output.open()?.finish_with(generated.text.as_bytes())?;
    Ok(Status::Clean)
}

impl Args {
    fn file(&self) -> Option<&Path> {
        self.output.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn builders(&self, schema: &Schema, language: Language) -> Result<Generated> {
        let options = builders::Options {
            path: self.file(),
            package: self.package.as_deref(),
            owner: self.owner.as_deref(),
            client_prefix: self.client_prefix.as_deref(),
        };
        Ok(builders::generate(schema, language, &options)?)
    }

    fn acl(&self, schema: &Schema) -> Result<Generated> {
        let env = self.env.as_deref().map(|name| {
            let names = schema.envs.iter().map(|env| &*env.name);
            schema.env(name).with_context(|| format!("unknown env `{name}`: {}", nearest(name, names)))
        });
        let options = acl::Options { env: env.transpose()?, values: &self.values, as_commands: self.setuser };
        Ok(acl::generate(schema, &options)?)
    }
}

/// Line endings don't count, since Git may have changed them. In builders, neither does the layout.
fn check(path: &Path, wanted: &str, language: Option<Language>) -> Result<Status> {
    let is_up_to_date = |found: &[u8]| match language {
        Some(language) => builders::is_up_to_date(found, wanted, language),
        None => found.lines().eq(wanted.as_bytes().lines()),
    };
    let fault = match fs::read(path) {
        Ok(found) if is_up_to_date(&found) => return Ok(Status::Clean),
        Ok(_) => "is out of date",
        Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist",
        Err(error) => bail!("can't read {}: {error}", path.display()),
    };
    tell(Level::Error, &format!("{} {fault}; run this command without --check", path.display()));
    Ok(Status::Findings)
}
