//! The folders of a service's starts.
//!
//! Each start has a numbered folder in the resource's own, made before its keeper is. So the
//! highest number leads to the only process that can be running, whatever crashed when.

use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stepclock::Cx;

use super::State;
use crate::command::keeper::{Outcome, Peek, Run};
use crate::command::shortage;
use crate::resource::{ProcessInfo, ResourceError, Site};
use crate::text::cannot;

pub(super) fn folder(home: &Path, start: u64) -> PathBuf {
    home.join(start.to_string())
}

/// The number of the latest start, or 0.
pub(super) async fn latest(cx: &Cx, home: &Path) -> Result<u64, ResourceError> {
    let folder = home.to_owned();
    let latest = shortage::unblock(cx, move || read_latest(&folder)).await?;
    Ok(latest.map_err(cannot("read", home))?)
}

/// Whether this start is the latest, and is running. It changes nothing.
pub(super) async fn is_running(cx: &Cx, site: &Site, start: u64) -> Result<bool, ResourceError> {
    let home = site.own_folder(cx).await?;
    Ok(latest(cx, home).await? == start && Run::is_running_in(cx, folder(home, start)).await?)
}

/// What is stored, corrected by what the latest keeper shows. It blocks.
pub(super) fn process_info(site: &Site, state: State) -> ProcessInfo {
    let mut info = ProcessInfo {
        pid: state.pid,
        started_at: state.started_at,
        has_ended: true,
        is_unhealthy: state.failed_checks > 0,
        restarts: state.total_restarts,
        last_exit: state.last_exit,
    };
    let peek = |home| {
        let start = read_latest(home).ok()?;
        Some((start, Run::peek(folder(home, start)).ok()?))
    };
    match site.own_path().and_then(peek) {
        Some((start, Peek::Running { id })) => {
            info.has_ended = false;
            info.pid = id;
            info.started_at.take_if(|_| start != state.start);
        }
        Some((_, Peek::Ended(Some(Outcome::Ended { exit, .. })))) => {
            info.last_exit = Some(exit.headline());
        }
        _ => {}
    }
    info
}

/// Makes a start's folder and removes the others. Gives the time, as files are stamped with it.
pub(super) fn make_room(new: &Path) -> io::Result<SystemTime> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(new)?;
    for (_, old) in list(&new.with_file_name(""))? {
        if old != new {
            // What stays is tried again next time, and goes with the resource.
            let _ = fs::remove_dir_all(old);
        }
    }
    new.metadata()?.modified()
}

fn read_latest(home: &Path) -> io::Result<u64> {
    Ok(list(home)?
        .iter()
        .map(|(number, _)| *number)
        .max()
        .unwrap_or(0))
}

fn list(home: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let entries = fs::read_dir(home)?.collect::<io::Result<Vec<_>>>()?;
    let numbered =
        |entry: fs::DirEntry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()));
    Ok(entries.into_iter().filter_map(numbered).collect())
}
