//! Renews the token, and notices when its file has another.

use std::time::Duration;

use serde_json::json;
use stepclock::{Cx, Semaphore, Watch};

use super::BACKOFF;
use super::client::{Client, Failure};
use super::lease::{Leases, seconds};
use crate::render::Source;
use crate::render::file::Files;
use crate::render::inputs::{Feed, Notifiers, next_change};
use crate::render::server::{Method, Token};

/// Each watch of a secret queues to keep the token, and the first does it for all.
pub(super) struct TokenKeeper {
    turn: Semaphore,
    changes: Watch<()>,
}

impl TokenKeeper {
    pub(super) fn new() -> Self {
        Self {
            turn: Semaphore::new(1),
            changes: Watch::empty(),
        }
    }

    /// Is set when the token's file changes, and when the token ends.
    pub(super) fn changes(&self) -> &Watch<()> {
        &self.changes
    }

    /// Runs until it is interrupted.
    pub(super) async fn keep(
        &self,
        cx: &Cx,
        client: &Client,
        leases: &Leases,
    ) -> stepclock::Result<()> {
        let _turn = self.turn.acquire(cx).await?;
        let (Token::File(path) | Token::OptionalFile(path)) = &client.token else {
            return self.follow_to_its_end(cx, client, leases).await;
        };
        let files = Files::default();
        let path = files
            .name(&path.to_string_lossy(), ".".as_ref())
            .unwrap_or_default();
        let notifiers = Notifiers::new(None);
        let feed = Feed::of_its_own(&notifiers);
        let follow = async {
            let mut changes = notifiers.changes.reader();
            next_change(cx, &mut changes).await?;
            loop {
                cx.race(
                    next_change(cx, &mut changes),
                    self.follow_to_its_end(cx, client, leases),
                )
                .await?;
                self.changes.set(());
            }
        };
        cx.race(files.watch(cx, &path, &feed), follow).await
    }

    /// Runs until it is interrupted.
    async fn follow_to_its_end(
        &self,
        cx: &Cx,
        client: &Client,
        leases: &Leases,
    ) -> stepclock::Result<()> {
        let was_renewed = client.renews_token && renew(cx, client).await?;
        if until_expired(cx, client, was_renewed).await? {
            // Vault has revoked them. Each secret is asked for again, and says that it is refused.
            leases.clear();
            self.changes.set(());
        }
        cx.sleep(Duration::MAX).await
    }
}

/// False if the token has no end, or Vault will not say.
async fn until_expired(cx: &Cx, client: &Client, mut has_end: bool) -> stepclock::Result<bool> {
    let mut failures = 0;
    loop {
        let pause = match client
            .ask(cx, Method::GET, "auth/token/lookup-self", None)
            .await
        {
            Ok(Some(found)) if found["data"]["expire_time"].is_string() => {
                has_end = true;
                seconds(&found["data"]["ttl"]).unwrap_or_default() + Duration::from_secs(1)
            }
            Ok(_) => return Ok(false),
            Err(Failure::Refused(_)) => return Ok(has_end),
            Err(Failure::Interrupted(interrupt)) => return Err(interrupt),
            Err(Failure::Unavailable(_)) => {
                failures += 1;
                BACKOFF.delay(cx, failures - 1)
            }
        };
        cx.sleep(pause).await?;
    }
}

/// Renews the token at two thirds of its time, for as long as Vault lets it. Says whether it ever has.
async fn renew(cx: &Cx, client: &Client) -> stepclock::Result<bool> {
    let mut failures = 0;
    let mut left = None;
    loop {
        let pause = match renew_once(cx, client).await {
            Ok(Some(time)) => {
                failures = 0;
                *left.insert(time) - time / 3
            }
            Ok(None) | Err(Failure::Refused(_)) => return Ok(left.is_some()),
            Err(Failure::Interrupted(interrupt)) => return Err(interrupt),
            Err(Failure::Unavailable(_)) => {
                failures += 1;
                BACKOFF
                    .delay(cx, failures - 1)
                    .min(left.map_or(Duration::MAX, |it: Duration| it / 12))
            }
        };
        cx.sleep(pause).await?;
    }
}

/// Gives the token's new time, unless it has no end.
async fn renew_once(cx: &Cx, client: &Client) -> Result<Option<Duration>, Failure> {
    let Some(token) = client.current_token(cx).await? else {
        return Ok(None);
    };
    let renewal = client
        .ask_with(
            cx,
            Some(token),
            Method::PUT,
            "auth/token/renew-self",
            Some(json!({})),
        )
        .await?;
    Ok(renewal.and_then(|it| seconds(&it["auth"]["lease_duration"])))
}
