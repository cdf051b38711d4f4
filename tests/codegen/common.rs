//! What the tests of generated files share.
#![allow(dead_code)]

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

pub const KEYWARD: &str = env!("CARGO_BIN_EXE_keyward");
pub const MALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mall/keyward.toml");
pub const AWKWARD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/codegen/awkward.toml");

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs what is needed"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

pub fn keyward(folder: &Path, arguments: &[impl AsRef<OsStr>]) -> Ran {
    run(Command::new(KEYWARD).current_dir(folder).args(arguments))
}

impl Ran {
    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// A new folder that holds these files.
pub fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}
