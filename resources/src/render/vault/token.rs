//! Renews the token, and notices when its file has another.

use std::time::Duration;

use serde_json::json;
use stepclock::{Cx, Semaphore, Watch};

use super::BACKOFF;
use super::client::{Client, Failure};
use super::lease::seconds;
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

    /// Is set when the token's file changes.
    pub(super) fn changes(&self) -> &Watch<()> {
        &self.changes
    }

    /// Runs until it is interrupted.
    pub(super) async fn keep(&self, cx: &Cx, client: &Client) -> stepclock::Result<()> {
        let _turn = self.turn.acquire(cx).await?;
        let (Token::File(path) | Token::OptionalFile(path)) = &client.token else {
            return renew(cx, client).await;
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
                cx.race(next_change(cx, &mut changes), renew(cx, client))
                    .await?;
                self.changes.set(());
            }
        };
        cx.race(files.watch(cx, &path, &feed), follow).await
    }
}

/// Renews the token at two thirds of its time, for as long as Vault lets it. It never ends.
async fn renew(cx: &Cx, client: &Client) -> stepclock::Result<()> {
    let mut failures = 0;
    let mut left = None;
    if !client.renews_token {
        return cx.sleep(Duration::MAX).await;
    }
    loop {
        let pause = match renew_once(cx, client).await {
            Ok(Some(time)) => {
                failures = 0;
                *left.insert(time) - time / 3
            }
            // Each secret says so, if the token is no good.
            Ok(None) | Err(Failure::Refused(_)) => break,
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
    cx.sleep(Duration::MAX).await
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
