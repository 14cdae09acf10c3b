//! The source `file`.

#[cfg(target_os = "linux")]
mod follow;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use blocking::unblock;
use rustix::fs::{Mode, OFlags};
use stepclock::Cx;

use super::inputs::Answer;
use super::{Feed, MAX_TEXT_BYTES, Source};
use crate::net::describe;
use crate::text::decode;

/// How often a file is read where the system will not report its changes.
const POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Files {
    #[cfg(target_os = "linux")]
    notifier: crate::notifier::Shared,
}

impl Source for Files {
    async fn watch(&self, cx: &Cx, name: &str, feed: &Feed) -> stepclock::Result<()> {
        loop {
            #[cfg(target_os = "linux")]
            follow::follow(cx, &self.notifier, name.as_ref(), feed).await?;
            feed.answer(look(cx, name.as_ref()).await?);
            cx.sleep(POLL).await?;
        }
    }

    fn name(&self, argument: &str, directory: &Path) -> Result<String, String> {
        if argument.is_empty() {
            return Err("the path is empty".into());
        }
        let path = std::path::absolute(directory.join(argument));
        let path = path.map_err(|error| describe(&error))?.into_os_string();
        let path = path.into_string();
        path.map_err(|_| "the path of its folder is not UTF-8".into())
    }
}

pub(super) async fn look(cx: &Cx, path: &Path) -> stepclock::Result<Answer> {
    let path = PathBuf::from(path);
    cx.io(unblock(move || match read(&path) {
        Ok(text) => Answer::Found(Arc::new(text.into())),
        Err(error) if is_absence(&error) => Answer::Absent,
        Err(error) => Answer::Unusable(describe(&error).into()),
    }))
    .await
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(crate) fn read(path: &Path) -> io::Result<String> {
    // To open a named pipe would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if file
        .take(MAX_TEXT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?
        > MAX_TEXT_BYTES
    {
        let mebibytes = MAX_TEXT_BYTES >> 20;
        return Err(io::Error::other(format!("it is over {mebibytes} MiB")));
    }
    Ok(decode(&bytes).map_err(io::Error::other)?.into_owned())
}
