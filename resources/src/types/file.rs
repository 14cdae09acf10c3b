//! `Local::File`.

mod destination;
mod diff;
mod owners;
mod props;
mod writer;

use std::path::{Path, PathBuf};
use std::time::Duration;

use blocking::unblock;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stepclock::{Backoff, Cx, Debounce};

use self::destination::Destination;
use self::owners::{Owner, Owners};
use self::props::{Contents, Props};
use self::writer::{WriteError, Writer};
use super::local::inputs::hex;
use crate::command::keeper::Keeper;
use crate::render::{Rendered, Rendering, Sources};
use crate::resource::{
    Health, PendingChange, Previous, Recovered, Resource, ResourceError, Schema, Site, Types,
    Updated,
};

/// For a write that the system refused. A full disk sends no word when it has room again.
const BACKOFF: Backoff = Backoff::exponential(Duration::from_secs(1)).cap(Duration::from_secs(60));

/// `Local::File`, with templates that read from `sources`. Needs the `local` feature.
///
/// [`local`](super::local) has it with the built-in sources. Add this after it to give templates a
/// [source](crate::render::Source) of your own. `check` and `on_change` run under the keeper
/// that the sources are [isolated](Sources::isolated) with, if there is one.
///
/// ```
/// use stepclock_resources::{render::Sources, types};
///
/// let types = types::standard().with_all(types::file(Sources::new()));
/// assert!(types.schema("Local::File").unwrap().is_host_bound());
/// ```
pub fn file(sources: Sources) -> Types {
    let file = LocalFile {
        keeper: sources.keeper().cloned(),
        sources,
        owners: Owners::default(),
    };
    Types::new().with("Local::File", file)
}

struct LocalFile {
    sources: Sources,
    owners: Owners,
    keeper: Option<Keeper>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
struct State {
    path: String,
    /// The file that was not there until we wrote it, relative to the stack's folder if it is in
    /// that. It is not `path` if that is a link.
    created: Option<PathBuf>,
    reads_sources: bool,
}

impl Resource for LocalFile {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        Props::schema()
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        let writer = Writer::for_create(cx, site, &props, self.keeper.as_ref())?;
        self.write_first(cx, site, &props, writer).await
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        previous: Previous<Props, State>,
    ) -> Result<Updated<State>, ResourceError> {
        let writer = Writer::new(cx, site, &props, self.keeper.as_ref(), previous.state);
        let state = self.write_first(cx, site, &props, writer).await?;
        Ok(Updated::InPlace(state))
    }

    async fn delete(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: Option<State>,
    ) -> Result<(), ResourceError> {
        let created = state.or(site.last_checkpoint()?).and_then(|it| it.created);
        let (destination, owners) = (Destination::new(site, &props), self.owners.clone());
        let owner = Owner::of(cx, site).await;
        let removed = unblock(move || {
            let target = destination.target();
            let inherited = owners.leave(&target, &owner).then_some(target);
            match created.map(|it| destination.locate(&it)).or(inherited) {
                Some(ours) if !owners.pass_on(&ours, &owner)? => destination.remove(Some(ours)),
                _ => destination.remove(None),
            }
        });
        Ok(cx.io(removed).await??)
    }

    /// A write is all or nothing, and the same bytes are not written twice.
    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Result<Recovered<State>, ResourceError> {
        Ok(Recovered::Redo)
    }

    async fn input_digest(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Option<String>, ResourceError> {
        if matches!(props.contents(site), Contents::Text(_)) {
            return Ok(None);
        }
        let text = self.preview(cx, site, &props).await?;
        Ok(text.ok().map(|text| hex(&Sha256::digest(text))))
    }

    async fn drift(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: Option<State>,
    ) -> Result<Option<String>, ResourceError> {
        if state.is_some() {
            self.own(cx, site, &props).await?;
        }
        let text = self.preview(cx, site, &props).await?;
        let destination = Destination::new(site, &props);
        let compare = move || match text {
            Ok(text) => diff::describe(&destination, &text).unwrap_or_else(|e| Some(e.to_string())),
            Err(reason) => Some(reason),
        };
        Ok(cx.io(unblock(compare)).await?)
    }

    fn stays_live(&self, state: &State) -> bool {
        state.reads_sources
    }

    async fn supervise(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: State,
    ) -> Result<(), ResourceError> {
        let Contents::Template(template) = props.contents(site) else {
            return Ok(());
        };
        let writer = Writer::new(cx, site, &props, self.keeper.as_ref(), state);
        let follow = |rendering| follow(cx, site, props.settle(), rendering, writer);
        self.sources.with_rendering(cx, template, follow).await
    }

    async fn after_change(&self, cx: &Cx, site: &Site, props: Props) -> Result<(), ResourceError> {
        writer::run_on_change(cx, site, &props, self.keeper.as_ref()).await
    }
}

impl LocalFile {
    /// What a write would put in the file now, or why there is nothing to write.
    async fn preview(
        &self,
        cx: &Cx,
        site: &Site,
        props: &Props,
    ) -> stepclock::Result<Result<String, String>> {
        let template = match props.contents(site) {
            Contents::Text(text) => return Ok(Ok(text)),
            Contents::Template(template) => template,
        };
        let patience = props.timeout();
        let render_once = |mut rendering: Rendering| async move {
            match cx.timeout(patience, rendering.render(cx)).await {
                Ok(Rendered::Text(text)) => Ok(Ok(text)),
                Ok(Rendered::Failed(reason)) => Ok(Err(reason)),
                _ => cx.interrupt().map_or(Ok(Err(rendering.status())), Err),
            }
        };
        self.sources.with_rendering(cx, template, render_once).await
    }

    async fn own(&self, cx: &Cx, site: &Site, props: &Props) -> stepclock::Result<()> {
        let (destination, owners) = (Destination::new(site, props), self.owners.clone());
        let owner = Owner::of(cx, site).await;
        cx.io(unblock(move || owners.enter(destination.target(), owner)))
            .await
    }

    async fn write_first(
        &self,
        cx: &Cx,
        site: &Site,
        props: &Props,
        mut writer: Writer<'_>,
    ) -> Result<State, ResourceError> {
        let (change, text, reads_sources) = match props.contents(site) {
            Contents::Text(text) => (site.begin_change(), text, false),
            Contents::Template(template) => {
                let first = |rendering| render_first(cx, site, props, rendering);
                self.sources.with_rendering(cx, template, first).await?
            }
        };
        writer
            .write(&change, text)
            .await
            .map_err(WriteError::into_error)?;
        cx.shield(self.own(cx, site, props)).await?;
        Ok(State {
            path: Destination::new(site, props)
                .path()
                .to_string_lossy()
                .into(),
            reads_sources,
            ..writer.into_state()
        })
    }
}

/// Gives the first whole output, as soon as there is one, and whether it read any source.
async fn render_first<'a>(
    cx: &Cx,
    site: &'a Site,
    props: &Props,
    mut rendering: Rendering,
) -> Result<(PendingChange<'a>, String, bool), ResourceError> {
    let path = Destination::new(site, props).path().to_owned();
    let first = async {
        loop {
            let change = site.begin_change();
            match render(cx, &mut rendering, &path).await? {
                Rendered::Text(text) => return Ok((change, text, rendering.inputs().len() > 0)),
                Rendered::Failed(reason) => return Err(ResourceError::new(reason)),
                Rendered::Waiting => drop(change),
            }
            let mut at_once = Debounce::new(Duration::ZERO);
            rendering.changed(cx, &mut at_once).await?;
        }
    };
    match cx.timeout(props.timeout(), first).await {
        Err(error) if error.interrupt().is_some() && cx.interrupt().is_none() => {
            let after = humantime::format_duration(props.timeout());
            let message = format!("timed out after {after} {}", rendering.status());
            Err(ResourceError::new(message.trim_end()))
        }
        ended => ended,
    }
}

/// Writes the file whenever its inputs have changed and settled, until it is interrupted.
async fn follow(
    cx: &Cx,
    site: &Site,
    mut settle: Debounce,
    mut rendering: Rendering,
    mut writer: Writer<'_>,
) -> Result<(), ResourceError> {
    let mut refusals = 0;
    loop {
        // It begins before the render, so that files with an input in common change together.
        let change = site.begin_change();
        let written = match render(cx, &mut rendering, writer.path()).await? {
            Rendered::Text(text) => Some(writer.write(&change, text).await),
            Rendered::Failed(reason) => Some(Err(WriteError::Rejected(reason))),
            Rendered::Waiting => None,
        };
        drop(change);
        let is_refused = matches!(written, Some(Err(WriteError::Refused(_))));
        match written {
            None => {}
            Some(Ok(())) => site.report(cx, Health::Ready).await?,
            Some(Err(WriteError::Ended(error))) => return Err(error),
            Some(Err(WriteError::Rejected(reason) | WriteError::Refused(reason))) => {
                site.report(cx, Health::Failing(reason)).await?;
            }
        }
        let changed = rendering.changed(cx, &mut settle);
        if is_refused {
            cx.race(changed, cx.sleep(BACKOFF.delay(cx, refusals)))
                .await?;
            refusals = refusals.saturating_add(1);
        } else {
            changed.await?;
            refusals = 0;
        }
    }
}

async fn render(cx: &Cx, rendering: &mut Rendering, path: &Path) -> stepclock::Result<Rendered> {
    let rendered = rendering.render(cx).await?;
    let is_own = |(function, name)| function == "file" && path == Path::new(name);
    if rendering.inputs().any(is_own) {
        let reason = "the template reads its own output, and would never settle";
        return Ok(Rendered::Failed(reason.into()));
    }
    Ok(rendered)
}
