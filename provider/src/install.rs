//! Copies this program into a filesystem mirror.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const SOURCE: &str = "stepclock.local/stepclock/stepclock";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn run(mirror: Option<PathBuf>) -> Result<(), String> {
    let default = || Some(env::home_dir()?.join(".terraform.d/plugins"));
    let mirror = mirror
        .or_else(default)
        .ok_or("there is no home folder; name a folder")?;
    let folder = mirror.join(SOURCE).join(VERSION).join(platform());
    copy_into(&folder)
        .map_err(|error| format!("cannot install in {}: {error}", folder.display()))?;
    eprintln!(
        "Installed in {}. Add this to your configuration, and run `init`:\n",
        mirror.display()
    );
    println!(
        "terraform {{\n  required_providers {{\n    stepclock = {{\n      source  = \"{SOURCE}\"\n      version = \"{VERSION}\"\n    }}\n  }}\n}}"
    );
    Ok(())
}

/// As Go names it.
fn platform() -> String {
    let system = if OS == "macos" { "darwin" } else { OS };
    let processor = match ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{system}_{processor}")
}

/// By a rename, since an earlier copy may be running.
fn copy_into(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let staged = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    fs::copy(env::current_exe()?, &staged)?;
    Ok(staged.persist(folder.join(format!("terraform-provider-stepclock_v{VERSION}")))?)
}
