//! One look at a target.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use async_io::Async;
use blocking::unblock;
use stepclock::Cx;

use super::Probe;
use super::target::Kind;
use crate::command::{Command, CommandError};
use crate::http::{Address, Request};
use crate::net::{self, Fault, Stage, describe};
use crate::text::{Colours, Search, masked, readable, shortened};

const FILE_PIECE_BYTES: u64 = 256 * 1024;
const MAX_LINE_CHARS: usize = 200;

/// Gives the evidence that the target is up. [`Fault::Absent`] is evidence that it is not.
pub(super) async fn attempt(cx: &Cx, probe: &Probe) -> Result<String, Fault> {
    match &probe.target.kind {
        Kind::Tcp(endpoint) => net::connect(cx, endpoint).await.map(|_| "connected".into()),
        Kind::Unix(path) => socket(cx, path).await,
        Kind::File(path) => file(cx, probe, probe.folder.join(path)).await,
        Kind::Http(address) => Box::pin(get(cx, probe, address)).await,
        Kind::Database(database) => Box::pin(database.ask(cx)).await,
        #[cfg(feature = "local")]
        Kind::Printed(flag) => printed(cx, flag.clone()).await,
        Kind::Command(_) => Box::pin(run(cx, &probe.command)).await,
    }
}

async fn socket(cx: &Cx, path: &Path) -> Result<String, Fault> {
    let connect = Async::<UnixStream>::connect(path);
    match (Stage::Connect { is_local: true }).io(cx, connect).await? {
        Ok(_) => Ok("connected".into()),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            Err(Fault::Absent(describe(&error)))
        }
        Err(error) => Err(path_fault(error)),
    }
}

#[cfg(feature = "local")]
async fn printed(cx: &Cx, flag: PathBuf) -> Result<String, Fault> {
    if Stage::File.io(cx, unblock(move || flag.exists())).await? {
        return Ok("printed".into());
    }
    Err(Fault::Absent("not printed yet".into()))
}

fn path_fault(error: io::Error) -> Fault {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Fault::Absent("no such file".into()),
        _ => Fault::Unclear(describe(&error)),
    }
}

async fn file(cx: &Cx, probe: &Probe, path: PathBuf) -> Result<String, Fault> {
    if let Some(time) = probe.newer_than {
        let path = path.clone();
        let modified = Stage::File.io(cx, unblock(move || path.metadata()?.modified()));
        if modified.await?.map_err(path_fault)? <= time {
            return Err(Fault::Absent("exists, but is left from before".into()));
        }
    }
    let Some(text) = probe.contains.as_deref() else {
        Stage::File
            .io(cx, unblock(move || path.metadata()))
            .await?
            .map_err(path_fault)?;
        return Ok("exists".into());
    };
    let open = unblock(move || {
        // Reading a pipe or a device would take its data, and might never end.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        File::open(path)
    });
    let mut file = Stage::File.io(cx, open).await?.map_err(path_fault)?;
    let mut search = Search::new(text);
    loop {
        let read = unblock(move || {
            let mut piece = Vec::new();
            (&file)
                .take(FILE_PIECE_BYTES)
                .read_to_end(&mut piece)
                .map(|_| (file, piece))
        });
        let piece;
        (file, piece) = Stage::File.io(cx, read).await?.map_err(path_fault)?;
        if search.feed(&piece) {
            return Ok(format!("contains {text:?}"));
        }
        if (piece.len() as u64) < FILE_PIECE_BYTES {
            return Err(Fault::Absent(format!(
                "exists, but does not contain {text:?}"
            )));
        }
    }
}

async fn get(cx: &Cx, probe: &Probe, address: &Address) -> Result<String, Fault> {
    let request = Request {
        address: address.clone(),
        headers: probe.headers.clone(),
        method: hyper::Method::GET,
        json: None,
        follow_except: probe.follows_redirects.then(|| probe.statuses.clone()),
    };
    let mut response = probe.client.send(cx, request).await?;
    let summary = response.summary();
    if !probe.statuses.contains(response.status()) {
        return Err(Fault::Absent(summary));
    }
    let Some(text) = &probe.contains else {
        return Ok(summary);
    };
    let mut search = Search::new(text);
    while let Some(piece) = response.piece(cx).await? {
        if search.feed(&piece) {
            return Ok(summary);
        }
    }
    let kind = response
        .header("content-type")
        .unwrap_or_default()
        .to_lowercase();
    let charset = kind
        .split_once("charset=")
        .map(|(_, it)| it.trim_start_matches('"'));
    let hides_text = |it: &str| {
        ["utf-16", "utf-32"].iter().any(|wide| it.starts_with(wide))
            || !(text.is_ascii() || it.starts_with("utf"))
    };
    if charset.is_some_and(hides_text) {
        return Err(Fault::Unclear(format!(
            "{summary}, but the body is not in UTF-8"
        )));
    }
    Err(Fault::Absent(format!(
        "{summary}, but the body does not contain {text:?}"
    )))
}

async fn run(cx: &Cx, command: &Command) -> Result<String, Fault> {
    let mut process = command.spawn(cx).await.map_err(command_fault)?;
    let exit = process.wait(cx).await;
    // Also after an exit: a check that is repeated twice a second must leave nothing behind.
    if let Err(survivors @ CommandError::Survivors(_)) = process.stop(cx).await {
        return Err(command_fault(survivors));
    }
    let exit = exit.map_err(command_fault)?;
    if exit.success() {
        return Ok(exit.headline());
    }
    let detail = match exit.last_output().lines().next_back() {
        Some(line) => {
            let line = shortened(
                &masked(&readable(line.trim(), Colours::Drop)),
                MAX_LINE_CHARS,
            );
            format!("{}: {line}", exit.headline())
        }
        None => exit.headline(),
    };
    // From 126 up the status is the shell's: the check could not run, or was killed.
    Err(if (126..255).contains(&exit.shell_code()) {
        Fault::Unclear(detail)
    } else {
        Fault::Absent(detail)
    })
}

fn command_fault(error: CommandError) -> Fault {
    match error {
        CommandError::Interrupted(interrupt) => Fault::Stuck(Stage::Command, interrupt),
        // The folder may yet be made, and the system may have processes to spare again.
        CommandError::Start(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::ArgumentListTooLong
            ) =>
        {
            Fault::Hopeless(error.to_string())
        }
        CommandError::Survivors(_) => Fault::Hopeless(error.to_string()),
        _ => Fault::Unclear(error.to_string()),
    }
}
