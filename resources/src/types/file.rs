//! `Local::File`.

mod destination;
mod diff;
mod leases;
mod owners;
mod props;
mod renders;
mod syntax;
mod writer;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use blocking::unblock;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stepclock::Cx;

use self::destination::Destination;
use self::owners::{Owner, Owners};
use self::props::{Contents, Props};
use self::renders::Preview;
use self::writer::{WriteError, Writer};
use crate::command::keeper::Keeper;
use crate::render::{Facts, Memory, Occasion, Sources};
use crate::resource::{Previous, Recovered, Resource, ResourceError, Schema, Site, Types, Updated};
use crate::sync::lock;
use crate::text::hex;

/// `Local::File`, with templates that read from `sources`. Needs the `local` feature.
///
/// [`local`](super::local) already includes this type, with the built-in sources. Add this one
/// after `local` to give templates a [source](crate::render::Source) of your own. `check` and
/// `on_change` run under the keeper that the sources are [isolated](Sources::isolated) with, if
/// there is one.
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
        memories: Mutex::default(),
    };
    Types::new().with("Local::File", file)
}

struct LocalFile {
    sources: Sources,
    owners: Owners,
    keeper: Option<Keeper>,
    /// By the id of the resource.
    memories: Mutex<HashMap<String, Memory>>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
struct State {
    path: String,
    /// The file that was not there until we wrote it, relative to the stack's folder if it is in
    /// that. It is not `path` if that is a link.
    created: Option<PathBuf>,
    reads_sources: bool,
    /// Whether it ever has. Its old text may then hold a secret.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_read_vault: bool,
}

impl Resource for LocalFile {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        Props::schema(self.sources.names())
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
        lock(&self.memories).remove(site.id());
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
        if !props.has_template() {
            return Ok(None);
        }
        let Preview { output, facts } = self.preview(cx, site, &props).await?;
        // The digest of a secret would let it be guessed.
        let text = output
            .ok()
            .filter(|_| !facts.reads_vault && !facts.reads_time);
        Ok(text.map(|text| hex(&Sha256::digest(text))))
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
        let Preview { output, facts } = self.preview(cx, site, &props).await?;
        let mut destination = Destination::new(site, &props);
        if facts.is_withheld {
            let is_there = cx.io(unblock(move || destination.path().exists())).await?;
            let is_kept = is_there && state.is_some() && leases::are_held(cx, site).await?;
            return Ok((!is_kept).then(|| "it needs a secret that Vault has to issue".into()));
        }
        destination.is_private = facts.reads_vault || state.is_some_and(|it| it.has_read_vault);
        let compare = move || match output {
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
        let Contents::Template(template) = self.contents(site, &props, Occasion::Other) else {
            return Ok(());
        };
        let writer = Writer::new(cx, site, &props, self.keeper.as_ref(), state);
        let follow = |rendering| renders::follow(cx, site, props.settle(), rendering, writer);
        self.sources.with_rendering(cx, *template, follow).await
    }

    async fn after_change(&self, cx: &Cx, site: &Site, props: Props) -> Result<(), ResourceError> {
        writer::run_on_change(cx, site, &props, self.keeper.as_ref()).await
    }
}

impl LocalFile {
    fn contents(&self, site: &Site, props: &Props, occasion: Occasion) -> Contents {
        let mut memories = lock(&self.memories);
        let memory = match occasion {
            Occasion::Preview => memories.get(site.id()).cloned().unwrap_or_default(),
            _ => memories.entry(site.id().to_owned()).or_default().clone(),
        };
        props.contents(site, occasion, memory)
    }

    async fn preview(&self, cx: &Cx, site: &Site, props: &Props) -> stepclock::Result<Preview> {
        match self.contents(site, props, Occasion::Preview) {
            Contents::Text(text) => Ok(Preview {
                output: Ok(text.into_bytes()),
                facts: Facts::default(),
            }),
            Contents::Template(template) => {
                let preview = |rendering| renders::preview(cx, props.timeout(), rendering);
                self.sources.with_rendering(cx, *template, preview).await
            }
        }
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
        let (change, text, reads_sources) = match self.contents(site, props, Occasion::First) {
            Contents::Text(text) => (site.begin_change(), text.into_bytes(), false),
            Contents::Template(template) => {
                self.sources
                    .with_rendering(cx, *template, |rendering| {
                        renders::first(cx, site, props, rendering, &mut writer)
                    })
                    .await?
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
