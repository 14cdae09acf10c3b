//! Keeps what Vault has issued, renews it, and says when another is needed.
//!
//! A lease outlasts its watch, so a file's supervision goes on with the login that its first render
//! got. Times are those of the wall, which goes on while a machine is suspended, as Vault's does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value as Json, json};
use stepclock::Cx;

use super::VERSIONED;
use super::client::{Client, Failure};
use super::mount::Mount;
use crate::render::inputs::Answer;
use crate::render::server::Method;
use crate::sync::lock;

/// Longer times count as this, so that no sum of times overflows.
const MAX_LIFETIME: Duration = Duration::from_secs(100 * 365 * 86_400);

#[derive(Default)]
pub(super) struct Leases(Mutex<HashMap<String, Lease>>);

#[derive(Clone)]
struct Lease {
    response: Arc<Json>,
    /// The token that it was issued to. Vault revokes it with that.
    token: Option<String>,
    /// When it was issued or last renewed.
    began: SystemTime,
    term: Term,
}

#[derive(Clone, Copy)]
enum Term {
    /// It does not expire, and is asked for again as its file's `refresh` says.
    Endless,
    /// Vault changes it after this long.
    Rotating(Duration),
    Expiring {
        /// How long it was issued for.
        whole: Duration,
        /// How long it lasts from when it began.
        left: Duration,
        is_renewable: bool,
    },
}

pub(super) fn seconds(json: &Json) -> Option<Duration> {
    json.as_u64()
        .filter(|&it| it > 0)
        .map(|it| Duration::from_secs(it).min(MAX_LIFETIME))
}

/// A login has its lease in `auth`.
fn lease_part(response: &Json) -> &Json {
    if response["auth"].is_object() {
        &response["auth"]
    } else {
        response
    }
}

impl Term {
    fn of(response: &Json, now: SystemTime) -> Self {
        let data = &response["data"];
        if data["rotation_period"].is_u64() || data["rotation_schedule"].is_string() {
            return Self::Rotating(
                seconds(&data["ttl"]).unwrap_or_default() + Duration::from_secs(1),
            );
        }
        let expiry = data["certificate"]
            .as_str()
            .and(seconds(&data["expiration"]));
        let until_expiry = expiry.and_then(|it| (UNIX_EPOCH + it).duration_since(now).ok());
        let lease = lease_part(response);
        match seconds(&lease["lease_duration"])
            .or(until_expiry)
            .or(seconds(&data["secret_id_ttl"]))
        {
            Some(whole) => Self::Expiring {
                whole,
                left: whole,
                is_renewable: lease["renewable"] == true,
            },
            None => Self::Endless,
        }
    }
}

impl Lease {
    fn age(&self, cx: &Cx) -> Duration {
        cx.wall_time()
            .duration_since(self.began)
            .unwrap_or_default()
    }

    /// The time until it has to be renewed or replaced. That is when a third of its whole time is left.
    fn until_due(&self, cx: &Cx, refresh: Duration) -> Duration {
        let due = match self.term {
            Term::Endless => refresh,
            Term::Rotating(after) => after,
            Term::Expiring { whole, left, .. } => left.saturating_sub(whole / 3),
        };
        due.saturating_sub(self.age(cx))
    }

    /// None if it does not expire.
    fn until_expiry(&self, cx: &Cx) -> Option<Duration> {
        match self.term {
            Term::Endless => None,
            Term::Rotating(left) | Term::Expiring { left, .. } => {
                Some(left.saturating_sub(self.age(cx)))
            }
        }
    }

    fn has_expired(&self, cx: &Cx) -> bool {
        self.until_expiry(cx) == Some(Duration::ZERO)
    }

    fn answer(&self) -> Answer {
        Answer::Found(self.response.clone())
    }

    /// Says whether Vault has given it more time.
    async fn renew(&mut self, cx: &Cx, client: &Client) -> Result<bool, Failure> {
        let Term::Expiring {
            whole,
            is_renewable: true,
            ..
        } = self.term
        else {
            return Ok(false);
        };
        let began = cx.wall_time();
        let mut request = json!({"increment": whole.as_secs()});
        let (token, path) = match self.response["auth"]["client_token"].as_str() {
            Some(own) => (Some(own.to_owned()), "auth/token/renew-self"),
            None => {
                request["lease_id"] = self.response["lease_id"].clone();
                (self.token.clone(), "sys/leases/renew")
            }
        };
        let renewal = match client
            .ask_with(cx, token, Method::PUT, path, Some(request))
            .await
        {
            Ok(Some(renewal)) => renewal,
            Ok(None) | Err(Failure::Refused(_)) => return Ok(false),
            // Another may still be had, while this one works.
            Err(Failure::Unavailable(_)) if self.until_expiry(cx) < Some(whole / 6) => {
                return Ok(false);
            }
            Err(failure) => return Err(failure),
        };
        let lease = lease_part(&renewal);
        let left = seconds(&lease["lease_duration"]).unwrap_or_default();
        // Less than was asked for means that it has come to its longest time.
        let is_renewable = left >= whole && lease["renewable"] == true;
        self.began = began;
        self.term = Term::Expiring {
            whole,
            left,
            is_renewable,
        };
        Ok(true)
    }
}

impl Leases {
    fn get(&self, cx: &Cx, name: &str) -> Option<Lease> {
        lock(&self.0)
            .get(name)
            .filter(|it| !it.has_expired(cx))
            .cloned()
    }

    pub(super) fn clear(&self) {
        lock(&self.0).clear();
    }

    pub(super) fn peek(&self, cx: &Cx, name: &str) -> Option<Answer> {
        self.get(cx, name).map(|lease| lease.answer())
    }

    /// The longest pause after a failure that leaves time for more tries before the lease expires.
    pub(super) fn time_to_retry(&self, cx: &Cx, name: &str) -> Duration {
        let left = self.get(cx, name).and_then(|lease| lease.until_expiry(cx));
        left.map_or(Duration::MAX, |left| left / 4)
    }

    /// Renews the secret if that is due, and gives it with the time until it is due again. None
    /// means that another has to be issued.
    pub(super) async fn keep(
        &self,
        cx: &Cx,
        client: &Client,
        name: &str,
        refresh: Duration,
    ) -> Result<Option<(Answer, Duration)>, Failure> {
        let Some(mut lease) = self.get(cx, name) else {
            return Ok(None);
        };
        if lease.token != client.current_token(cx).await? {
            return Ok(None);
        }
        if lease.until_due(cx, refresh).is_zero() && lease.renew(cx, client).await? {
            lock(&self.0).insert(name.to_owned(), lease.clone());
        }
        let pause = lease.until_due(cx, refresh);
        Ok((!pause.is_zero()).then(|| (lease.answer(), pause)))
    }

    /// None if there is nothing at the path.
    pub(super) async fn issue(
        &self,
        cx: &Cx,
        client: &Client,
        mount: &Mount,
        name: &str,
        refresh: Duration,
    ) -> Result<Option<(Answer, Duration)>, Failure> {
        let token = client.current_token(cx).await?;
        let (path, method, written) = match name.split_once('\n') {
            Some((path, data)) => (path, Method::PUT, serde_json::from_str::<Json>(data).ok()),
            None => (name, Method::GET, None),
        };
        let written = written.map(|data| {
            if mount.is_data(path) {
                json!({"data": data})
            } else {
                data
            }
        });
        let began = cx.wall_time();
        let Some(mut response) = client
            .ask_with(cx, token.clone(), method, &mount.for_data(path), written)
            .await?
        else {
            return Ok(None);
        };
        response[VERSIONED] = json!(false);
        let lease = Lease {
            term: Term::of(&response, began),
            response: Arc::new(response),
            token,
            began,
        };
        let issued = (lease.answer(), lease.until_due(cx, refresh));
        let mut leases = lock(&self.0);
        leases.retain(|_, other| !other.has_expired(cx));
        leases.insert(name.to_owned(), lease);
        Ok(Some(issued))
    }
}
