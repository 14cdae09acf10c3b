//! The program under test.

use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Builds the real binary, and gives its path.
pub fn build_stepclock(profile: &str) -> PathBuf {
    build("--bin=stepclock", profile)
}

/// The same, for the Terraform provider.
pub fn build_provider(profile: &str) -> PathBuf {
    build("--package=terraform-provider-stepclock", profile)
}

fn build(selection: &str, profile: &str) -> PathBuf {
    let built = Command::new(env!("CARGO"))
        .args([
            "build",
            selection,
            "--message-format=json-render-diagnostics",
        ])
        .args(["--profile", profile])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .stderr(Stdio::inherit())
        .output()
        .expect("cannot run cargo");
    assert!(built.status.success(), "cannot build {selection}");
    serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<serde_json::Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .expect("cargo named no executable")
}
