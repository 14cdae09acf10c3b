//! A provider for Terraform and OpenTofu that holds an apply until new machines report in.
//!
//! [`plugin`] speaks the host's protocol, and [`provider`] answers its calls. The two types of
//! resource are in [`handle`] and [`wait`].

mod handle;
mod inbox;
mod install;
mod object;
mod plugin;
mod progress;
mod protocol;
mod provider;
mod settings;
mod wait;

use std::env;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

const USAGE: &str = "\
Terraform and OpenTofu run this program themselves. To let them find it:

  terraform-provider-stepclock install [FOLDER]

FOLDER is a filesystem mirror. The default is ~/.terraform.d/plugins.";

fn main() -> ExitCode {
    let arguments = Vec::from_iter(env::args_os().skip(1));
    let is_option = |word: &std::ffi::OsString| word.as_encoded_bytes().starts_with(b"-");
    let ended = match &arguments[..] {
        [] if plugin::is_started_by_host() => plugin::serve(),
        [word] if word == "install" => install::run(None),
        [word, folder] if word == "install" && !is_option(folder) => {
            install::run(Some(folder.into()))
        }
        [.., word] if word == "--help" || word == "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(reason) = ended {
        eprintln!("terraform-provider-stepclock: {reason}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
