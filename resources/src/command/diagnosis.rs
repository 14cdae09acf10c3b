//! Saying why a program does not start. The kernel's "no such file" may mean the program, its
//! interpreter or the folder, and does not say which.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::shortage::Shortage;
use super::{Command, Program, StartError};

pub(super) const SHELL: &str = "/bin/sh";

/// As much of a `#!` line as Linux reads.
const HEAD_BYTES: u64 = 256;

pub(super) fn explain(command: &Command, error: &io::Error) -> StartError {
    let program = match &command.program {
        Program::Direct(program) => program,
        Program::ShellLine(_) => OsStr::new(SHELL),
    };
    let reason = error
        .raw_os_error()
        .and_then(|_| cause(command, program, error));
    StartError {
        program: crate::text::masked(&program.to_string_lossy()).into_owned(),
        reason: reason.unwrap_or_else(|| error.to_string()),
        kind: error.kind(),
        shortage: Shortage::behind(error),
    }
}

/// Looks for a broken script behind the "not found" of a shell or of `env`.
pub(super) fn hint(command: &Command) -> Option<String> {
    let program = match &command.program {
        Program::Direct(program) => program,
        Program::ShellLine(line) => first_word(line.as_bytes())?,
    };
    let fault = script_fault(command, &head(&locate(command, program)?)?)?;
    Some(format!("{}: {fault}", program.display()))
}

fn cause(command: &Command, program: &OsStr, error: &io::Error) -> Option<String> {
    if let Some(folder) = command.cwd.as_ref().filter(|folder| !folder.is_dir()) {
        return Some(format!(
            "there is no folder \"{}\" to run it in",
            folder.display()
        ));
    }
    let is_missing = error.kind() == ErrorKind::NotFound;
    let Some(path) = locate(command, program) else {
        return is_missing.then(|| match (is_path(program), &command.cwd) {
            (false, _) => "no such program in PATH".to_owned(),
            (true, Some(folder)) if Path::new(program).is_relative() => {
                format!("no such file in \"{}\"", folder.display())
            }
            (true, _) => "no such file".to_owned(),
        });
    };
    if path.is_dir() {
        return Some("it is a folder".into());
    }
    if path.metadata().ok()?.permissions().mode() & 0o111 == 0 {
        return Some("it is not executable; try chmod +x".into());
    }
    let head = head(&path)?;
    let is_binary = head.starts_with(b"\x7fELF");
    let is_unknown_format = Errno::from_io_error(error) == Some(Errno::NOEXEC);
    script_fault(command, &head).or_else(|| match (is_binary, is_missing, is_unknown_format) {
        (true, true, _) => Some("its loader is missing; was it built for another system?".into()),
        (false, _, true) => Some("it is no program, and has no usable #! line".into()),
        _ => None,
    })
}

fn script_fault(command: &Command, head: &[u8]) -> Option<String> {
    if head.starts_with(b"\xef\xbb\xbf#!") {
        return Some("a byte order mark hides its #! line; save it without one".into());
    }
    let line = head
        .strip_prefix(b"#!")?
        .split(|byte| *byte == b'\n')
        .next()?;
    if line.ends_with(b"\r") {
        return Some("its #! line ends in CRLF; save it with Unix line endings".into());
    }
    let mut interpreter = first_word(line)?;
    if interpreter.as_bytes().ends_with(b"/env") && locate(command, interpreter).is_some() {
        let argument = first_word(&line.trim_ascii_start()[interpreter.len()..])?;
        let is_program = !argument.as_bytes().starts_with(b"-");
        interpreter = is_program.then_some(argument)?;
    }
    let is_missing = locate(command, interpreter).is_none();
    is_missing.then(|| format!("its interpreter \"{}\" is missing", interpreter.display()))
}

fn first_word(line: &[u8]) -> Option<&OsStr> {
    line.split(u8::is_ascii_whitespace)
        .find(|word| !word.is_empty())
        .map(OsStr::from_bytes)
}

fn is_path(program: &OsStr) -> bool {
    program.as_bytes().contains(&b'/')
}

/// Finds `program` as the command's own process would.
fn locate(command: &Command, program: &OsStr) -> Option<PathBuf> {
    let folder = command.cwd.clone().unwrap_or_default();
    if is_path(program) {
        return Some(folder.join(program)).filter(|path| path.exists());
    }
    let own_path = command.env.iter().rev().find(|(name, _)| name == "PATH");
    let search = own_path
        .map(|(_, value)| value.clone())
        .or_else(|| std::env::var_os("PATH"))?;
    std::env::split_paths(&search)
        .map(|entry| folder.join(entry).join(program))
        .find(|path| path.is_file())
}

fn head(path: &Path) -> Option<Vec<u8>> {
    // Opening a named pipe would block.
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    Some(head)
}
