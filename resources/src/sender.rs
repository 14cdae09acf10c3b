//! Sending a signal to a handle's URL. Needs the `sender` feature.

use std::fmt;
use std::time::Duration;

use stepclock::{Backoff, Check, Cx, Interrupt, poll};

use crate::http::{Address, Client, ConfigError, Request, Response};
use crate::net::Fault;
use crate::text::{MASK, printable, shortened};
use crate::wait::{HandleFull, Signal};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_MESSAGE_CHARS: usize = 300;

/// Sends signals to one handle's URL, until each is acknowledged.
///
/// The URL holds a token, so nothing here shows more of it than the host and port.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{FakeClock, TaskRunner};
/// use stepclock_resources::{sender::Sender, wait::Signal};
///
/// let sender = Sender::new("http://127.0.0.1:1/v1/signal/0123456789abcdef")?;
/// let signal = Signal::success().id("web-1");
/// let error = TaskRunner::with_clock(FakeClock::new(), async |cx| sender.send(cx, signal).await)
///     .timeout(Duration::from_secs(60))
///     .run()
///     .unwrap_err();
/// assert_eq!(
///     error.to_string(),
///     "timed out before the signal was acknowledged: http://127.0.0.1:1: connection refused",
/// );
/// # Ok::<(), stepclock_resources::http::ConfigError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Sender {
    address: Address,
    client: Client,
}

/// Why a signal was not acknowledged. Its texts are safe to show.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The server answered that it will not take the signal.
    #[error("the signal was refused: {message}")]
    #[non_exhaustive]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The status, and the first line of the answer.
        message: String,
    },
    /// It could not be sent, and trying again would not help: the certificate is refused, say.
    #[error("cannot send the signal: {reason}")]
    #[non_exhaustive]
    Failed {
        /// Why not.
        reason: String,
    },
    /// The task timed out or was cancelled. The signal may have arrived all the same.
    #[error(
        "{} before the signal was acknowledged{}",
        if .interrupt.is_timeout() { "timed out" } else { "interrupted" },
        .last.as_ref().map(|last| format!(": {last}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    Interrupted {
        /// Which of the two.
        #[source]
        interrupt: Interrupt,
        /// What went wrong with the last attempt.
        last: Option<String>,
    },
}

impl SendError {
    /// The interrupt that ended the attempts, if one did.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        match self {
            Self::Interrupted { interrupt, .. } => Some(interrupt),
            _ => None,
        }
    }
}

impl From<Interrupt> for SendError {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupted {
            interrupt,
            last: None,
        }
    }
}

impl Sender {
    /// Makes a sender for this URL. White space round it, as a file leaves, is ignored.
    ///
    /// # Errors
    ///
    /// If it is no HTTP or HTTPS URL.
    pub fn new(url: &str) -> Result<Self, ConfigError> {
        let address = Address::parse(url.trim_start_matches('\u{feff}').trim())
            .map_err(|why| ConfigError(format!("invalid signal URL: {why}")))?;
        Ok(Self {
            address,
            client: Client::new(),
        })
    }

    /// Sets the HTTP client, for its certificates and proxies.
    pub fn client(mut self, client: Client) -> Self {
        self.client = client;
        self
    }

    /// Sends `signal` until the server acknowledges it or the task is interrupted.
    ///
    /// It tries again after a connection error, 408, 429 or 5xx, but no sooner than `Retry-After`
    /// says. What went wrong is the task's note. A handle that is full is a refusal.
    /// A signal with no id is given a random one, so that a repeat cannot count twice.
    ///
    /// # Errors
    ///
    /// Any other answer but 2xx is a refusal. Redirects are not followed.
    pub async fn send(&self, cx: &Cx, signal: Signal) -> Result<(), SendError> {
        let request = self.request(signal)?;
        // The jitter spreads out a fleet that found the listener down.
        let pauses = Backoff::exponential(FIRST_PAUSE)
            .cap(LONGEST_PAUSE)
            .jitter(0.25);
        let sent = poll(pauses, || self.check(cx, request.clone()))
            .run(cx)
            .await;
        sent.map_err(|error| {
            // A whole attempt says more than one that the interrupt cut short.
            let seen = error.last_seen().map(str::to_owned);
            match error.into_inner() {
                SendError::Interrupted { interrupt, last } => SendError::Interrupted {
                    interrupt,
                    last: seen.or(last),
                },
                other => other,
            }
        })
    }

    async fn check(&self, cx: &Cx, request: Request) -> Result<Check<()>, SendError> {
        let attempt = cx.timeout(ATTEMPT_TIMEOUT, self.attempt(cx, request)).await;
        match (attempt, cx.interrupt()) {
            (Ok(Answer::Accepted), _) => Ok(Check::Ready(())),
            (Ok(Answer::Refused(error)), _) => Err(error),
            (Ok(Answer::Later(fault, pause)), _) => {
                let last = self.describe(&fault);
                cx.note(format!(
                    "{last}; it asks for a pause of {}",
                    humantime::format_duration(pause)
                ));
                match cx.sleep(pause).await {
                    Ok(()) => Ok(Check::transient(last)),
                    Err(interrupt) => Err(SendError::Interrupted {
                        interrupt,
                        last: Some(last),
                    }),
                }
            }
            (Err(fault @ (Fault::Untrusted(_) | Fault::Hopeless(_))), _) => {
                Err(SendError::Failed {
                    reason: self.describe(&fault),
                })
            }
            (Err(fault @ Fault::Stuck(..)), Some(interrupt)) => Err(SendError::Interrupted {
                interrupt,
                last: Some(self.describe(&fault)),
            }),
            (Err(fault), _) => Ok(Check::transient(self.describe(&fault))),
        }
    }

    fn request(&self, mut signal: Signal) -> Result<Request, SendError> {
        let failed = |error: &dyn fmt::Display| SendError::Failed {
            reason: error.to_string(),
        };
        if signal.given_id().is_none() && !self.address.has_parameter("id") {
            let random = getrandom::u64().map_err(|error| failed(&error))?;
            signal = signal.id(format!("{random:016x}"));
        }
        let json = serde_json::to_vec(&signal).map_err(|error| failed(&error))?;
        Ok(Request {
            address: self.address.clone(),
            headers: Vec::new(),
            method: hyper::Method::POST,
            json: Some(json.into()),
            follow_except: None,
        })
    }

    /// Gives the server's verdict, or a fault if there was none.
    async fn attempt(&self, cx: &Cx, request: Request) -> Result<Answer, Fault> {
        let mut response = self.client.send(cx, request).await?;
        let status = response.status();
        if (200..300).contains(&status) {
            return Ok(Answer::Accepted);
        }
        let message = self.message(cx, &mut response).await;
        match (status, retry_after(cx, &response)) {
            (408 | 413 | 429 | 500.., Some(pause)) => {
                Ok(Answer::Later(Fault::Unclear(message), pause))
            }
            (408 | 500.., None) => Err(Fault::Unclear(message)),
            (429, None) if !message.contains(HandleFull::WORDS) => Err(Fault::Unclear(message)),
            _ => Ok(Answer::Refused(SendError::Refused { status, message })),
        }
    }

    async fn message(&self, cx: &Cx, response: &mut Response) -> String {
        // The status is the verdict. The body only explains it, so a failure to read it is let pass.
        let piece = response.piece(cx).await.ok().flatten().unwrap_or_default();
        let body = String::from_utf8_lossy(&piece);
        let mut line = body.lines().next().unwrap_or_default().trim().to_owned();
        // Servers like to repeat the path that they could not find.
        let parts = self.address.path_and_query().split(['/', '?', '&', '=']);
        for secret in parts.filter(|part| part.len() >= 8) {
            line = line.replace(secret, MASK);
        }
        line = shortened(&line, MAX_MESSAGE_CHARS);
        if line.is_empty() || line.starts_with('<') {
            return response.summary();
        }
        format!("{}: {}", response.summary(), printable(&line))
    }

    fn describe(&self, fault: &Fault) -> String {
        format!(
            "{}: {}",
            self.address.origin(),
            printable(&fault.to_string())
        )
    }
}

enum Answer {
    Accepted,
    Refused(SendError),
    /// The server has named the pause before the next attempt.
    Later(Fault, Duration),
}

/// The header holds seconds or a date. A date counts from the server's own clock, if it gives that.
fn retry_after(cx: &Cx, response: &Response) -> Option<Duration> {
    let value = response.header("retry-after")?;
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = |text: &str| httpdate::parse_http_date(text.trim()).ok();
    let now = response.header("date").and_then(|it| date(&it));
    let pause = date(&value)?.duration_since(now.unwrap_or(cx.wall_time()));
    Some(Duration::from_secs(
        pause.unwrap_or_default().as_secs_f64().ceil() as u64,
    ))
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sender")
            .field(&self.address.origin())
            .finish()
    }
}
