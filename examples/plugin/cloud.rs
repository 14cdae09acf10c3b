//! The pretend cloud. Each volume is a file, so that it outlives the program as a real one would.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use stepclock::Cx;
use stepclock_resources::resource::ResourceError;

use crate::Result;

const LATENCY: Duration = Duration::from_millis(100);
const MILLIS_PER_GIGABYTE: u64 = 100;

pub(crate) struct Cloud(PathBuf);

impl Cloud {
    pub(crate) fn in_folder(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Orders a volume, unless there is one with this label, and gives its id.
    pub(crate) async fn order(&self, cx: &Cx, label: &str, size: u64) -> Result<String> {
        let (folder, id) = (self.0.clone(), id(label));
        let (path, record) = (folder.join(&id), serde_json::json!([now(cx), size]));
        request(cx, move || {
            if path.try_exists()? {
                Ok(())
            } else {
                fs::create_dir_all(folder).and_then(|()| fs::write(path, record.to_string()))
            }
        })
        .await?;
        Ok(id)
    }

    /// How ready a volume is, in percent.
    pub(crate) async fn progress(&self, cx: &Cx, id: &str) -> Result<u64> {
        let path = self.0.join(id);
        let record = request(cx, || fs::read(path)).await?;
        let (ordered, size): (u64, u64) =
            serde_json::from_slice(&record).map_err(ResourceError::new)?;
        let needed = size.saturating_mul(MILLIS_PER_GIGABYTE).max(1);
        Ok((now(cx).saturating_sub(ordered) * 100 / needed).min(100))
    }

    /// Destroys the volume with this label, if there is one.
    pub(crate) async fn destroy(&self, cx: &Cx, label: &str) -> Result<()> {
        let path = self.0.join(id(label));
        request(cx, || match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
        .await
    }
}

/// The request takes effect at once, and its answer takes a while to come back.
///
/// It stands for the far side, which no crash of ours can cut in half. That is why it touches the
/// disk in the step itself; a real client would wait under `cx.io`.
async fn request<T>(cx: &Cx, act: impl FnOnce() -> io::Result<T>) -> Result<T> {
    cx.yield_now().await?;
    let answer = act()?;
    cx.sleep(LATENCY).await?;
    Ok(answer)
}

fn id(label: &str) -> String {
    format!("vol-{label:.8}")
}

fn now(cx: &Cx) -> u64 {
    let since = cx.wall_time().duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_millis() as u64
}
