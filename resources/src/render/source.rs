//! What a template reads from.

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value as Json;
use stepclock::Cx;

use super::Feed;

/// A function that templates call as `function(name)` or `function(name, default)`.
///
/// ```
/// use std::time::Duration;
/// use stepclock::Cx;
/// use stepclock_resources::render::{Feed, Source, Sources};
///
/// /// `ticks("any name")` goes up once a minute.
/// struct Ticks;
///
/// impl Source for Ticks {
///     async fn watch(&self, cx: &Cx, _: &str, feed: &Feed) -> stepclock::Result<()> {
///         for count in 0_u64.. {
///             feed.found(count);
///             cx.sleep(Duration::from_secs(60)).await?;
///         }
///         Ok(())
///     }
/// }
///
/// let sources = Sources::new().with("ticks", Ticks);
/// ```
pub trait Source: Send + Sync + 'static {
    /// Tells `feed` the value of `name`, or why it cannot be read. It should do so promptly, and
    /// again after each change. It is interrupted when it is no longer needed. `Ok` means that
    /// nothing will change.
    ///
    /// There is one call at a time for a name, however many templates read it. If the template that
    /// started the call goes away while others still read the name, the call is interrupted and
    /// made again.
    fn watch(
        &self,
        cx: &Cx,
        name: &str,
        feed: &Feed,
    ) -> impl Future<Output = stepclock::Result<()>> + Send;

    /// Turns a template's argument into the name to watch, so that two spellings share a watch.
    /// The template's paths are relative to `directory`. The default is the argument as it is.
    ///
    /// # Errors
    ///
    /// If the argument can name nothing. The text becomes the template's error.
    fn name(&self, argument: &str, directory: &Path) -> Result<String, String> {
        let _ = directory;
        Ok(argument.to_owned())
    }

    /// What an absent name gives when the call has no default. By default the template waits.
    fn when_absent(&self) -> Option<Json> {
        None
    }
}

pub(super) type Function = Arc<dyn Erased>;

type Watching<'a> = Pin<Box<dyn Future<Output = stepclock::Result<()>> + Send + 'a>>;

pub(super) trait Erased: Send + Sync {
    fn watch<'a>(&'a self, cx: &'a Cx, name: &'a str, feed: &'a Feed) -> Watching<'a>;
    fn name(&self, argument: &str, directory: &Path) -> Result<String, String>;
    fn when_absent(&self) -> Option<Json>;
}

impl<S: Source> Erased for S {
    fn watch<'a>(&'a self, cx: &'a Cx, name: &'a str, feed: &'a Feed) -> Watching<'a> {
        Box::pin(Source::watch(self, cx, name, feed))
    }

    fn name(&self, argument: &str, directory: &Path) -> Result<String, String> {
        Source::name(self, argument, directory)
    }

    fn when_absent(&self) -> Option<Json> {
        Source::when_absent(self)
    }
}
