//! The sources that read Consul.

mod agent;
mod answers;
mod catalog;
mod dedup;
mod lookup;
mod prefix_watch;
mod query;
mod selector;
mod slots;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use stepclock::Cx;

use self::agent::Agent;
use self::answers::{listing, parse};
pub(super) use self::catalog::worst_status;
pub(super) use self::dedup::Member;
use self::lookup::Lookup;
use self::prefix_watch::PrefixWatch;
use self::query::{BACKOFF, Query};
use self::selector::{MARKS, Selector};
use self::slots::Purpose;
use super::inputs::{Answer, Key, Reading};
use super::server::{Method, Settings, escaped};
use super::source::Function;
use super::warnings::Warnings;
use super::{Feed, Source, Variables};

pub(super) const DATACENTERS: &str = "consul.datacenters";
pub(super) const DOTTED_SERVICE: &str = "consul.dotted.service";
pub(super) const FULL_SERVICE: &str = "consul.service";
pub(super) const NODE: &str = "consul.node";
pub(super) const NODES: &str = "consul.nodes";
pub(super) const QUALIFIED_KEY: &str = "consul.key";
pub(super) const SERVICES: &str = "consul.services";
pub(super) const TREE: &str = "consul.tree";

/// The name under which [`DATACENTERS`] has only those that answer.
pub(super) const REACHABLE: &str = "reachable";

const LOOKUPS: [(&str, Lookup); 11] = [
    ("key", Lookup::Key),
    ("ls", Lookup::Folder),
    ("service", Lookup::Service),
    (DATACENTERS, Lookup::Datacenters),
    (DOTTED_SERVICE, Lookup::DottedService),
    (FULL_SERVICE, Lookup::WholeService),
    (NODE, Lookup::Node),
    (NODES, Lookup::Nodes),
    (QUALIFIED_KEY, Lookup::QualifiedKey),
    (SERVICES, Lookup::Services),
    (TREE, Lookup::Pairs),
];

/// Consul has no blocking query for them.
const DATACENTERS_POLL: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct Consul(Arc<Shared>);

struct Shared {
    settings: Settings,
    /// Or what is wrong with the variables. They are read when a template first needs Consul.
    agent: OnceLock<Result<Agent, String>>,
    prefix_watch: PrefixWatch,
}

struct ConsulSource {
    consul: Consul,
    lookup: Lookup,
}

/// Whether a service query that has found nothing may be the name of a service.
pub(super) fn may_be_dotted_name(query: &str) -> bool {
    query.contains('.') && !query.contains(MARKS)
}

/// Whether it is an input from Consul that does not depend on the agent that is asked.
pub(super) fn is_the_same_everywhere(key: &Key) -> bool {
    let Some(lookup) = lookup_of(key) else {
        return false;
    };
    lookup
        .selector(&key.name)
        .is_ok_and(|selector| match lookup {
            Lookup::Datacenters => false,
            Lookup::Node => !selector.name.is_empty(),
            _ => selector.near.is_none_or(|near| !near.starts_with('_')),
        })
}

/// Whether it is a listing of keys that includes those under `prefix`.
pub(super) fn lists(key: &Key, prefix: &str) -> bool {
    let Some(lookup @ (Lookup::Folder | Lookup::Pairs)) = lookup_of(key) else {
        return false;
    };
    let covers = |folder: &str| {
        prefix
            .trim_start_matches('/')
            .starts_with(folder.trim_start_matches('/'))
    };
    lookup.selector(&key.name).is_ok_and(|it| covers(&it.name))
}

fn lookup_of(key: &Key) -> Option<Lookup> {
    let found = LOOKUPS.iter().find(|(name, _)| **name == *key.function);
    found.map(|&(_, lookup)| lookup)
}

impl Consul {
    pub(super) fn new(variables: Variables, warnings: Warnings) -> Self {
        Self(Arc::new(Shared {
            settings: Settings {
                variables,
                warnings,
            },
            agent: OnceLock::new(),
            prefix_watch: PrefixWatch::new(),
        }))
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = (Arc<str>, Function)> {
        LOOKUPS.into_iter().map(|(name, lookup)| {
            let source: Function = Arc::new(ConsulSource {
                consul: self.clone(),
                lookup,
            });
            (name.into(), source)
        })
    }

    /// The first call blocks.
    fn agent(&self) -> Result<&Agent, String> {
        let agent = self.0.agent.get_or_init(|| Agent::find(&self.0.settings));
        agent.as_ref().map_err(String::clone)
    }
}

impl Source for ConsulSource {
    async fn watch(&self, cx: &Cx, name: &str, feed: &Feed) -> stepclock::Result<()> {
        let lookup = self.lookup;
        let (Ok(agent), Ok(mut selector)) = (self.consul.agent(), lookup.selector(name)) else {
            return Ok(());
        };
        match lookup {
            Lookup::Datacenters => {
                return follow_datacenters(cx, agent, name == REACHABLE, feed).await;
            }
            Lookup::Node if selector.name.is_empty() => {
                let itself: Json = until_read(cx, agent, "/v1/agent/self", feed).await?;
                selector.name = itself["Config"]["NodeName"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned();
            }
            _ => {}
        }
        let path = lookup.path(&selector);
        let mut query = Query::new(agent, path.clone(), Purpose::Key);
        let can_share_a_query = matches!(lookup, Lookup::Key | Lookup::Folder);
        if !(can_share_a_query && query.reserve(cx)) {
            if can_share_a_query {
                self.consul
                    .0
                    .prefix_watch
                    .join(cx, agent, lookup, name, feed)
                    .await?;
            }
            query = Query::new(agent, path, Purpose::Service);
        }
        self.follow(cx, query, selector, feed).await
    }

    fn name(&self, argument: &str, _: &Path) -> Result<String, String> {
        self.consul.agent()?;
        self.lookup.name(argument)
    }

    fn when_absent(&self) -> Option<Json> {
        self.lookup.when_absent()
    }
}

impl ConsulSource {
    async fn follow(
        &self,
        cx: &Cx,
        mut query: Query<'_>,
        selector: Selector,
        feed: &Feed,
    ) -> stepclock::Result<()> {
        let selector = Arc::new(selector);
        loop {
            let reply = match query.next(cx).await? {
                Ok(reply) => reply,
                Err(failure) => {
                    feed.unavailable(failure.reason);
                    continue;
                }
            };
            let index = reply.index.unwrap_or_default();
            let is_cut = reply.is_cut;
            let (lookup, selector) = (self.lookup, selector.clone());
            match parse(cx, reply, move |body| lookup.answer(&selector, body)).await? {
                Ok(answer) if is_cut && is_empty(&answer) => {
                    feed.unavailable(format!(
                        "Consul's ACLs hide all of {} from this token",
                        feed.key()
                    ));
                }
                Ok(answer) => {
                    if is_cut {
                        self.consul.0.settings.warnings.warn(&format!(
                            "Consul's ACLs hide a part of what `{}` lists from this token",
                            feed.key().as_written().0
                        ));
                    }
                    feed.give(Reading {
                        answer,
                        index,
                        is_cut,
                    });
                }
                Err(reason) => feed.unavailable(reason),
            }
        }
    }
}

fn is_empty(answer: &Answer) -> bool {
    match answer {
        Answer::Found(json) => json.as_object().is_some_and(|it| it.is_empty()),
        other => *other == Answer::Absent,
    }
}

/// Tells `feed` of each failure on the way.
async fn until_read<T: DeserializeOwned + Send + 'static>(
    cx: &Cx,
    agent: &Agent,
    path: &str,
    feed: &Feed,
) -> stepclock::Result<T> {
    let mut failures = 0;
    loop {
        let reason = match agent.ask(cx, Method::GET, path.to_owned(), None).await? {
            Ok(reply) if reply.status == 404 => {
                agent.failure(reply.refusal("is that Consul?")).reason
            }
            Ok(reply) => match parse(cx, reply, |body| serde_json::from_slice(body)).await? {
                Ok(value) => return Ok(value),
                Err(reason) => reason,
            },
            Err(failure) => failure.reason,
        };
        feed.unavailable(reason);
        cx.sleep(BACKOFF.delay(cx, failures)).await?;
        failures = failures.saturating_add(1);
    }
}

async fn follow_datacenters(
    cx: &Cx,
    agent: &Agent,
    only_reachable: bool,
    feed: &Feed,
) -> stepclock::Result<()> {
    loop {
        let all: Vec<String> = until_read(
            cx,
            agent,
            &Lookup::Datacenters.path(&Selector::default()),
            feed,
        )
        .await?;
        let mut names = Vec::new();
        for name in all {
            let path = format!("/v1/catalog/services?consistent&dc={}", escaped(&name));
            if !only_reachable || agent.ask(cx, Method::GET, path, None).await?.is_ok() {
                names.push(name);
            }
        }
        names.sort();
        feed.answer(listing(names.into_iter().map(Json::from)));
        cx.sleep(DATACENTERS_POLL).await?;
    }
}
