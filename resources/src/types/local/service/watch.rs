//! The `watch` property: notices that a service's files have changed.
//!
//! Each action and each reload first [records](record) a digest of the files' names, sizes and times.
//! A change is a difference from that, so none is missed while the service starts or nobody supervises
//! it. The system's events only say when to look.

mod patterns;
mod scan;
mod subscription;

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use blocking::unblock;
use serde::Deserialize;
use stepclock::{Cx, Debounce};

use self::patterns::Patterns;
use self::scan::Scan;
use self::subscription::Subscription;
use crate::resource::{Property, ResourceError, Site, Value};
use crate::text::{cannot, printable};
use crate::types::local::{Strings, missing};

/// Changes have settled once there has been none for the first time, or after the second.
const QUIET: Duration = Duration::from_millis(200);
const MAX_DELAY: Duration = Duration::from_secs(5);

/// How often the files are looked at where the system will not report their changes.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// In the resource's own folder.
const DIGEST_FILE: &str = "watched";

#[derive(Clone, Default, Deserialize)]
#[serde(from = "Strings")]
pub(super) struct Paths(Vec<String>);

#[derive(Default)]
pub(super) struct Watcher {
    #[cfg(target_os = "linux")]
    notifier: crate::notifier::Shared,
}

impl From<Strings> for Paths {
    fn from(paths: Strings) -> Self {
        Self(paths.as_slice().to_vec())
    }
}

impl Paths {
    pub(super) fn property() -> Property {
        let about = "Paths or globs whose change reloads it. One that begins with ! is left out.";
        Property::new("watch", Strings::kind(), about).check(|paths| {
            let paths = paths.parts().chain([paths]).filter_map(Value::as_str);
            patterns::check(&Vec::from_iter(paths))
        })
    }

    async fn compile(&self, cx: &Cx, site: &Site) -> Result<Arc<Patterns>, ResourceError> {
        let paths = self.0.clone();
        let directory = site.stack_folder().to_owned();
        let state = site.state_folder().map(ToOwned::to_owned);
        let compile = move || Patterns::new(&paths, &directory, state.as_deref());
        Ok(Arc::new(
            cx.io(unblock(compile)).await?.map_err(ResourceError::new)?,
        ))
    }
}

/// A misspelt path would never reload anything.
pub(super) async fn require(cx: &Cx, site: &Site, paths: &Paths) -> Result<(), ResourceError> {
    if paths.0.is_empty() {
        return Ok(());
    }
    let patterns = paths.compile(cx, site).await?;
    let look = move || {
        let mut roots = patterns.included.iter().map(|it| &it.root);
        let Some(root) = roots.find(|root| !patterns.directory.join(root).exists()) else {
            return Ok(());
        };
        let advice = missing::suggestion(&patterns.directory, root);
        Err(ResourceError::new(format!(
            "watch: \"{}\" does not exist{}",
            printable(&root.to_string_lossy()),
            advice
                .as_deref()
                .unwrap_or("; paths begin in the stack file's folder")
        )))
    };
    cx.io(unblock(look)).await?
}

/// Notes that the service is about to take in the files as they are now.
pub(super) async fn record(cx: &Cx, site: &Site, paths: &Paths) -> Result<(), ResourceError> {
    if paths.0.is_empty() {
        return Ok(());
    }
    let patterns = paths.compile(cx, site).await?;
    let file = site.own_folder(cx).await?.join(DIGEST_FILE);
    let write = move || {
        let digest = Scan::run(&patterns, None)?.digest;
        Ok(fs::write(&file, digest).map_err(cannot("write", &file))?)
    };
    cx.io(unblock(write)).await?
}

impl Watcher {
    /// Gives `false` at once if there is nothing to watch.
    pub(super) async fn until_changed(
        &self,
        cx: &Cx,
        site: &Site,
        paths: &Paths,
    ) -> Result<bool, ResourceError> {
        if paths.0.is_empty() {
            return Ok(false);
        }
        let patterns = paths.compile(cx, site).await?;
        #[cfg(target_os = "linux")]
        if let Ok(notifier) = self.notifier.open() {
            let subscription = Subscription::new(&notifier);
            let listen = async {
                notifier.listen(cx).await?;
                Err(ResourceError::new("the system's events cannot be read"))
            };
            let look = until_different(cx, site, &patterns, Some(subscription));
            return cx.race(look, listen).await;
        }
        until_different(cx, site, &patterns, None).await
    }
}

async fn until_different(
    cx: &Cx,
    site: &Site,
    patterns: &Arc<Patterns>,
    mut subscription: Option<Subscription>,
) -> Result<bool, ResourceError> {
    let file = site.own_folder(cx).await?.join(DIGEST_FILE);
    let recorded = cx.io(unblock(move || fs::read_to_string(file))).await?;
    // One that is missing or was cut short cannot tell what has changed so far.
    let mut recorded = recorded.ok().filter(|digest| !digest.is_empty());
    let mut changes = subscription.as_ref().map(|it| it.changes().reader());
    let mut changed_path = None;
    let mut _watches = None;
    loop {
        let scan = {
            let patterns = patterns.clone();
            let subscription = subscription.as_ref().map(Subscription::renewed);
            cx.io(unblock(move || Scan::run(&patterns, subscription)))
                .await??
        };
        if *recorded.get_or_insert_with(|| scan.digest.clone()) != scan.digest {
            let what = changed_path.unwrap_or_else(|| "a watched file".to_owned());
            // The reload is due, whatever becomes of the remark.
            let _ = site.log(cx, format!("stepclock: {what} has changed")).await;
            return Ok(true);
        }
        if let Some(reason) = &scan.refusal {
            site.log(
                cx,
                format!("stepclock: watch looks every 2 s, since {reason}"),
            )
            .await?;
            subscription = None;
            changes = None;
        }
        _watches = Some(scan).filter(|_| changes.is_some());
        match &mut changes {
            Some(changes) => {
                let path = Debounce::new(QUIET)
                    .max(MAX_DELAY)
                    .settled(cx, changes)
                    .await?;
                changes.acknowledge(&path);
                changed_path = Some(printable(&path.to_string_lossy()).into_owned())
                    .filter(|it| !it.is_empty());
            }
            None => cx.sleep(POLL_INTERVAL).await?,
        }
    }
}
