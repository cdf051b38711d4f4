use std::{env, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=keyward.toml");
    let file = Path::new(&env::var_os("OUT_DIR").unwrap()).join("keys.rs");
    let mut keyward = Command::new("keyward");
    keyward.args(["generate", "rust", "-o"]).arg(file);
    assert!(keyward.status().expect("keyward is on PATH").success());
}
