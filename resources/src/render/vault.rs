//! The sources that read Vault.
//!
//! What is in a key-value store is simply read again and again. Anything else counts as issued: a
//! second read would make another login or certificate, so it is kept as a [`lease`].

mod client;
mod lease;
mod mount;
#[cfg(test)]
mod tests;
mod token;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::{Map, Value as Json, json};
use stepclock::{Backoff, Cx};

use self::client::{Client, Failure};
use self::lease::Leases;
use self::mount::Mount;
use self::token::TokenKeeper;
use super::inputs::{Answer, Key, from_now, next_change};
use super::server::{Method, Settings, check_name};
use super::source::Function;
use super::warnings::Warnings;
use super::{Feed, Source, Variables};

pub(super) const SECRET: &str = "vault.secret";
pub(super) const LIST: &str = "vault.secrets";

/// As [`SECRET`], and it issues nothing.
pub(super) const PREVIEW: &str = "vault.preview.secret";

/// How often a secret that has no lease is read, unless its file says otherwise.
const REFRESH: Duration = Duration::from_secs(300);

/// How often one that is not there is looked for.
const ABSENT_POLL: Duration = Duration::from_secs(5);

/// The least time between two reads of one secret.
const PACE: Duration = Duration::from_millis(100);

const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(250))
    .cap(Duration::from_secs(5))
    .jitter(0.25);

/// Shorter texts, such as `true`, are not searched for.
const MIN_MASKED_BYTES: usize = 6;

/// Marks a response from version 2 of the key-value store.
const VERSIONED: &str = "stepclock_is_versioned";

pub(super) fn owns(key: &Key) -> bool {
    key.function.starts_with("vault.")
}

/// The name of a secret that is read, or asked for by writing `data`.
pub(super) fn secret_name(path: &str, data: Option<Map<String, Json>>) -> String {
    let path = path.trim().replace('\n', " ");
    match data {
        Some(mut data) => {
            data.sort_keys();
            format!("{path}\n{}", Json::Object(data))
        }
        None => path,
    }
}

pub(super) fn path_of(name: &str) -> &str {
    name.split('\n').next().unwrap_or_default()
}

pub(super) fn is_write(name: &str) -> bool {
    name.contains('\n')
}

/// The fields of the secret in a response.
pub(super) fn fields(response: &Json) -> &Json {
    match &response["data"] {
        data if response[VERSIONED] == true => &data["data"],
        Json::Null => &response["auth"],
        data => data,
    }
}

/// Adds what has to be masked of an answer.
pub(super) fn add_texts(answer: &Json, texts: &mut BTreeSet<String>) {
    let mut parts = match answer {
        Json::Object(_) => vec![fields(answer), &answer["auth"]["client_token"]],
        names => vec![names],
    };
    while let Some(part) = parts.pop() {
        let text = match part {
            Json::Array(items) => {
                parts.extend(items);
                continue;
            }
            Json::Object(entries) => {
                parts.extend(entries.values());
                continue;
            }
            Json::String(text) => text.clone(),
            other => other.to_string(),
        };
        if text.len() >= MIN_MASKED_BYTES {
            texts.extend(as_in_json(&text));
            texts.insert(text);
        }
    }
}

/// What stands between the quotes when a template writes it as JSON: plainly, and as Go does.
fn as_in_json(text: &str) -> [String; 2] {
    let quoted = json!(text).to_string();
    let plain = &quoted[1..quoted.len() - 1];
    let for_html = plain
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
        .replace('&', "\\u0026");
    [plain.to_owned(), for_html]
}

#[derive(Clone)]
pub(super) struct Vault(Arc<Shared>);

struct Shared {
    settings: Settings,
    /// Or what is wrong with the variables. They are read when a template first needs Vault.
    client: OnceLock<Result<Client, String>>,
    token: TokenKeeper,
    leases: Leases,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Secret,
    Preview,
    List,
}

struct VaultSource {
    vault: Vault,
    kind: Kind,
}

impl Vault {
    pub(super) fn new(variables: Variables, warnings: Warnings) -> Self {
        Self(Arc::new(Shared {
            settings: Settings {
                variables,
                warnings,
            },
            client: OnceLock::new(),
            token: TokenKeeper::new(),
            leases: Leases::default(),
        }))
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = (Arc<str>, Function)> {
        let kinds = [
            (SECRET, Kind::Secret),
            (PREVIEW, Kind::Preview),
            (LIST, Kind::List),
        ];
        kinds.into_iter().map(|(name, kind)| {
            let source: Function = Arc::new(VaultSource {
                vault: self.clone(),
                kind,
            });
            (name.into(), source)
        })
    }

    /// Keeps the token alive for a template that has yet to ask for its secret. The variables have
    /// been read by then.
    pub(super) async fn keep_token(self, cx: Cx) -> stepclock::Result<()> {
        match self.client() {
            Ok(client) => self.0.token.keep(&cx, client, &self.0.leases).await,
            Err(_) => Ok(()),
        }
    }

    /// The first call blocks.
    fn client(&self) -> Result<&Client, String> {
        let client = self.0.client.get_or_init(|| Client::find(&self.0.settings));
        client.as_ref().map_err(String::clone)
    }
}

impl Source for VaultSource {
    async fn watch(&self, cx: &Cx, name: &str, feed: &Feed) -> stepclock::Result<()> {
        let Ok(client) = self.vault.client() else {
            return Ok(());
        };
        let follow = self.follow(cx, client, name, feed);
        if self.kind == Kind::Preview {
            return follow.await;
        }
        cx.race(
            follow,
            self.vault.0.token.keep(cx, client, &self.vault.0.leases),
        )
        .await
    }

    fn name(&self, argument: &str, _: &Path) -> Result<String, String> {
        self.vault.client()?;
        let path = path_of(argument);
        let trimmed = path.trim().trim_matches('/');
        check_name(trimmed.split('?').next().unwrap_or_default())?;
        Ok(format!("{trimmed}{}", &argument[path.len()..]))
    }

    fn when_absent(&self) -> Option<Json> {
        (self.kind == Kind::List).then(|| json!([]))
    }
}

impl VaultSource {
    async fn follow(
        &self,
        cx: &Cx,
        client: &Client,
        name: &str,
        feed: &Feed,
    ) -> stepclock::Result<()> {
        let mut new_token = from_now(self.vault.0.token.changes());
        let mut arrivals = from_now(feed.arrivals());
        let mut last = None;
        let mut failures = 0;
        loop {
            let pause = match self.look(cx, client, name, feed.refresh(REFRESH)).await {
                Ok((answer, pause)) => {
                    // Each response has an id of its own, which is no change.
                    let answer = last
                        .take()
                        .filter(|last| has_the_data_of(last, &answer))
                        .unwrap_or(answer);
                    feed.answer(last.insert(answer).clone());
                    failures = 0;
                    pause
                }
                Err(Failure::Interrupted(interrupt)) => return Err(interrupt),
                Err(failure) => {
                    feed.unavailable(client.explain(&failure));
                    failures += 1;
                    BACKOFF
                        .delay(cx, failures - 1)
                        .min(self.vault.0.leases.time_to_retry(cx, name))
                }
            };
            cx.sleep(PACE).await?;
            let due = cx.sleep(pause.saturating_sub(PACE));
            cx.race_all((
                due,
                next_change(cx, &mut new_token),
                next_change(cx, &mut arrivals),
            ))
            .await?;
        }
    }

    /// Gives the answer, and the time until the next look.
    async fn look(
        &self,
        cx: &Cx,
        client: &Client,
        name: &str,
        refresh: Duration,
    ) -> Result<(Answer, Duration), Failure> {
        let leases = &self.vault.0.leases;
        if self.kind == Kind::Preview
            && let Some(answer) = leases.peek(cx, name)
        {
            return Ok((answer, refresh));
        }
        if self.kind == Kind::Secret
            && let Some(kept) = leases.keep(cx, client, name, refresh).await?
        {
            return Ok(kept);
        }

        let path = path_of(name);
        let mount = Mount::of(cx, client, path).await?;
        let found = match self.kind {
            Kind::List => return Ok((list(cx, client, &mount, path).await?, refresh)),
            _ if mount.is_store() && !is_write(name) => {
                read_stored(cx, client, &mount, path, refresh).await?
            }
            Kind::Preview => match mount {
                Mount::Hidden(reason) if !is_write(name) => return Err(Failure::Refused(reason)),
                _ => Some((Answer::Withheld, ABSENT_POLL)),
            },
            // What has been issued must not be lost to an interrupt.
            Kind::Secret => {
                cx.shield(leases.issue(cx, client, &mount, name, refresh))
                    .await?
            }
        };
        Ok(found.unwrap_or((Answer::Absent, refresh.min(ABSENT_POLL))))
    }
}

fn has_the_data_of(old: &Answer, new: &Answer) -> bool {
    match (old, new) {
        (Answer::Found(old), Answer::Found(new)) if old.is_object() => ["data", "auth", "lease_id"]
            .iter()
            .all(|part| old[part] == new[part]),
        _ => false,
    }
}

async fn list(cx: &Cx, client: &Client, mount: &Mount, path: &str) -> Result<Answer, Failure> {
    let Some(response) = client
        .ask(
            cx,
            Method::GET,
            &format!("{}?list=true", mount.for_listing(path)),
            None,
        )
        .await?
    else {
        return Ok(Answer::Absent);
    };
    let keys = response["data"]["keys"].as_array().into_iter().flatten();
    let names = BTreeSet::from_iter(keys.filter_map(Json::as_str));
    Ok(Answer::Found(Arc::new(json!(names))))
}

async fn read_stored(
    cx: &Cx,
    client: &Client,
    mount: &Mount,
    path: &str,
    refresh: Duration,
) -> Result<Option<(Answer, Duration)>, Failure> {
    let Some(mut response) = client
        .ask(cx, Method::GET, &mount.for_data(path), None)
        .await?
    else {
        return Ok(None);
    };
    response[VERSIONED] = json!(mount.is_data(path));
    // Version 1 gives a secret's `ttl` as a hint of when to read it again.
    let hint = response["lease_duration"]
        .as_u64()
        .filter(|&it| it > 0)
        .map(Duration::from_secs);
    let pause = hint.map_or(refresh, |hint| refresh.min(hint - hint / 3));
    Ok(Some((Answer::Found(Arc::new(response)), pause)))
}
