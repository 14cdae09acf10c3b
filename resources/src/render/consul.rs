//! The sources `key`, `ls` and `service`.

mod agent;
mod answers;
mod prefix_watch;
mod query;
mod slots;

use std::path::Path;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};
use stepclock::Cx;

use self::agent::HttpAgent;
use self::answers::{Tree, instances, parse};
use self::prefix_watch::PrefixWatch;
use self::query::{Client, Query};
use self::slots::Purpose;
use super::{Feed, Source};

const MAX_NAME_BYTES: usize = 2048;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'/')
    .remove(b'_');

/// The agent, or what is wrong with the variables that name it.
#[derive(Clone)]
pub(super) struct Consul(Result<Arc<Shared>, String>);

struct Shared {
    client: Client<HttpAgent>,
    prefix_watch: PrefixWatch,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lookup {
    Key,
    Folder,
    Service,
}

pub(super) struct ConsulSource(Consul, Lookup);

impl Consul {
    pub(super) fn find(variable: &impl Fn(&str) -> Option<String>) -> Self {
        Self(HttpAgent::find(variable).map(|agent| {
            Arc::new(Shared {
                client: Client::new(agent),
                prefix_watch: PrefixWatch::new(),
            })
        }))
    }

    pub(super) fn source(&self, lookup: Lookup) -> ConsulSource {
        ConsulSource(self.clone(), lookup)
    }
}

impl Source for ConsulSource {
    async fn watch(&self, cx: &Cx, name: &str, feed: &Feed) -> stepclock::Result<()> {
        let Self(Consul(Ok(shared)), lookup) = self else {
            return Ok(());
        };
        let Shared {
            client,
            prefix_watch,
        } = &**shared;
        let (purpose, path) = match lookup {
            Lookup::Key => (Purpose::Key, format!("/v1/kv/{}?", escaped(name))),
            Lookup::Folder => (Purpose::Key, tree_path(name)),
            Lookup::Service => {
                let path = format!("/v1/health/service/{}?passing&", escaped(name));
                (Purpose::Service, path)
            }
        };
        let mut query = Query::new(client, path, purpose);
        if !query.reserve(cx) && purpose == Purpose::Key {
            return prefix_watch.join(cx, client, *lookup, name, feed).await;
        }
        loop {
            let body = query.next(cx).await?;
            let answer = match lookup {
                Lookup::Service => parse(cx, body, instances).await?,
                _ => (parse(cx, body, Tree::read).await?).map(|tree| tree.answer(*lookup, name)),
            };
            match answer {
                Ok(answer) => feed.answer(answer),
                Err(reason) => feed.unavailable(reason),
            }
        }
    }

    /// A folder's name ends with a slash, since to Consul `app` is a prefix of `apple` too.
    fn name(&self, argument: &str, _: &Path) -> Result<String, String> {
        let Self(Consul(consul), lookup) = self;
        consul.as_ref().map_err(String::clone)?;
        let name = argument.trim_start_matches('/');
        let stem = name.strip_suffix('/').unwrap_or(name);
        if name.is_empty() {
            return match lookup {
                Lookup::Folder => Ok(String::new()),
                _ => Err("the name is empty".into()),
            };
        }
        if name.len() > MAX_NAME_BYTES {
            return Err(format!("the name is over {MAX_NAME_BYTES} bytes"));
        }
        // In a URL these would lead to another name, or to another part of the API.
        if stem.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err("no part of the name can be empty, \".\" or \"..\"".into());
        }
        Ok(match lookup {
            Lookup::Folder => format!("{stem}/"),
            _ => name.to_owned(),
        })
    }

    fn when_absent(&self) -> Option<Json> {
        match self.1 {
            Lookup::Key => None,
            Lookup::Folder => Some(json!({})),
            Lookup::Service => Some(json!([])),
        }
    }
}

fn tree_path(prefix: &str) -> String {
    format!("/v1/kv/{}?recurse&", escaped(prefix))
}

fn escaped(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}
