use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use keyward_codegen::builders::{self, Language};
use keyward_codegen::{Generated, acl, catalogue};
use keyward_schema::{Level, Schema, nearest};

use crate::output::OutputArgs;
use crate::schema::{self, SchemaArgs};
use crate::{Status, tell};

/// Make key builders, ACL users, a key catalogue or alert rules from the schema
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward generate python -o shop/keys.py
  keyward generate java -o src/main/java/com/shop/ShopKeys.java --check
  keyward generate acl --env prod --where tenant=de
  keyward generate docs -o KEYS.md")]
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
    /// The package [default: for Go, keys; for Java, the folders below src/main/java]
    #[arg(long, value_name = "NAME", help_heading = "Java and Go")]
    package: Option<String>,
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Target {
    Rust,
    Java,
    Python,
    Go,
    #[value(alias = "ts")]
    Typescript,
    /// A user for each owner, and users for auditing and repairing
    Acl,
    /// The families by owner, in Markdown
    Docs,
    /// Prometheus rules for the metrics of `serve`
    Alerts,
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
    ensure!(matches!(args.target, Target::Java | Target::Go) || args.package.is_none(), "--package is for Java and Go");
    let schema = schema::load_valid(&args.schema.required_path()?)?;
    let generated = match args.target {
        Target::Rust => args.builders(&schema, Language::Rust)?,
        Target::Java => args.builders(&schema, Language::Java)?,
        Target::Python => args.builders(&schema, Language::Python)?,
        Target::Go => args.builders(&schema, Language::Go)?,
        Target::Typescript => args.builders(&schema, Language::TypeScript)?,
        Target::Acl => args.acl(&schema)?,
        Target::Docs => catalogue::generate(&schema),
        Target::Alerts => Generated { text: keyward_watch::alerts(&schema), ..Generated::default() },
    };
    generated.remarks.iter().for_each(|(level, message)| tell(*level, message));
    if args.check {
        return check(args.file().context("--check needs a file to compare with")?, &generated.text);
    }
    args.output.open()?.finish_with(generated.text.as_bytes())?;
    Ok(Status::Clean)
}

impl Args {
    fn file(&self) -> Option<&Path> {
        self.output.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn builders(&self, schema: &Schema, language: Language) -> Result<Generated> {
        let options = builders::Options { path: self.file(), package: self.package.as_deref() };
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

/// Line endings don't count: Git may have changed them.
fn check(path: &Path, wanted: &str) -> Result<Status> {
    let fault = match fs::read(path) {
        Ok(found) if found.lines().eq(wanted.as_bytes().lines()) => return Ok(Status::Clean),
        Ok(_) => "is out of date",
        Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist",
        Err(error) => bail!("can't read {}: {error}", path.display()),
    };
    tell(Level::Error, &format!("{} {fault}; run this command without --check", path.display()));
    Ok(Status::Findings)
}
