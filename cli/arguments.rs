//! Takes secrets off the command line, where any user of the machine can read them.
//!
//! The process executes itself again with the secrets masked. The real arguments go through a file
//! that is only in memory, and the last argument names its descriptor.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use stepclock_resources::text::masked;

const OPTION: &str = "--arguments-from=";
const FILE_NAME: &str = "stepclock-arguments";

/// Those that an earlier image of this process has passed on, if it has.
static PASSED_ON: OnceLock<Option<Vec<OsString>>> = OnceLock::new();

/// The arguments as the user gave them, with the program's name.
pub(crate) fn real() -> Vec<OsString> {
    let passed_on = PASSED_ON.get_or_init(receive).clone();
    passed_on.unwrap_or_else(|| env::args_os().collect())
}

fn receive() -> Option<Vec<OsString>> {
    let last = env::args_os().next_back()?.into_string().ok()?;
    let descriptor: i32 = last.strip_prefix(OPTION)?.parse().ok()?;
    let path = format!("/proc/self/fd/{descriptor}");
    fs::read_link(&path)
        .ok()
        .filter(|it| it.to_string_lossy().contains(FILE_NAME))?;
    let bytes = fs::read(&path).ok()?;
    nix::unistd::close(descriptor).ok()?;
    let words = bytes.split(|&byte| byte == 0);
    Some(
        words
            .map(|word| OsString::from_vec(word.to_vec()))
            .collect(),
    )
}

/// Returns only if there is nothing to hide, or it cannot be done. `parameters` are those of `-p`:
/// whether one is hidden is not known yet.
pub(crate) fn conceal(parameters: &[String]) {
    let real = real();
    let mut shown = Vec::from_iter(real.iter().map(|word| without_secrets(word, parameters)));
    for (at, word) in real.iter().enumerate() {
        let option = word
            .to_str()
            .filter(|it| it.starts_with('-'))
            .unwrap_or_default();
        match option.split_once('=') {
            Some((name, _)) if is_secret_option(name) => shown[at] = format!("{name}=***").into(),
            None if is_secret_option(option) && at + 1 < real.len() => shown[at + 1] = "***".into(),
            _ => {}
        }
    }
    if PASSED_ON.get_or_init(receive).is_none()
        && shown != real
        && let Err(error) = execute(&real, &shown)
    {
        tracing::warn!(%error, "secrets stay in the command line");
    }
}

fn is_secret_option(option: &str) -> bool {
    matches!(
        option.trim_start_matches('-'),
        "consul-auth" | "consul-token" | "vault-token"
    )
}

fn without_secrets(word: &OsString, parameters: &[String]) -> OsString {
    let Some(text) = word.to_str() else {
        return word.clone();
    };
    let ending = parameters
        .iter()
        .filter(|it| text.ends_with(*it))
        .max_by_key(|it| it.len());
    if let Some((key, value)) = ending.and_then(|it| it.split_once('=')) {
        let option = &text[..text.len() - key.len() - 1 - value.len()];
        return format!("{option}{key}=***").into();
    }
    masked(text).into_owned().into()
}

#[cfg(target_os = "linux")]
fn execute(real: &[OsString], shown: &[OsString]) -> std::io::Result<()> {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;

    use rustix::fs::{MemfdFlags, memfd_create};

    let mut file = fs::File::from(memfd_create(FILE_NAME, MemfdFlags::empty())?);
    file.write_all(real.join("\0".as_ref()).as_encoded_bytes())?;
    // Without `/proc` the new image could not read it.
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let mut command = std::process::Command::new(env::current_exe()?);
    if let Some((name, rest)) = shown.split_first() {
        command.arg0(name).args(rest);
    }
    Err(command.arg(format!("{OPTION}{}", file.as_raw_fd())).exec())
}

#[cfg(not(target_os = "linux"))]
fn execute(_: &[OsString], _: &[OsString]) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
