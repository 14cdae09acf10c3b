//! From the signal options to a listener, and from its traffic to the display.

use std::io::ErrorKind;
use std::path::PathBuf;

use stepclock_engine::Listen;
use stepclock_resources::wait::{
    Barrier, Inbox, InboxError, ListenError, Listener, MemoryHandle, MemoryInbox, Refusal, Signal,
    Token, WaitCondition,
};

use super::display::Display;
use crate::args::ListenArgs;
use crate::exit::{Exit, Fatal};

pub(super) struct Listening {
    listener: Listener,
    token: Token,
    condition: WaitCondition<MemoryHandle>,
    /// The certificate that a sender on this machine has to trust.
    own_certificate: Option<PathBuf>,
}

impl Listening {
    pub(super) fn open(
        args: &ListenArgs,
        condition: WaitCondition<MemoryHandle>,
    ) -> Result<Self, Fatal> {
        let listener = bind(args).map_err(|error| match &error {
            ListenError::Bind { error: cause, .. } if cause.kind() == ErrorKind::InvalidInput => {
                Fatal::usage(format!("{error}; write HOST:PORT, as in 0.0.0.0:7070"))
            }
            _ => Fatal::new(Exit::of_listener(&error), error),
        })?;
        let token = match &args.token_file {
            Some(path) => Token::load_or_create(path).map_err(Fatal::usage)?,
            None => Token::random().map_err(Fatal::failure)?,
        };
        if let Some(path) = &args.url_file {
            listener.write_url(&token, path).map_err(Fatal::usage)?;
        }
        let own_certificate = args.tls_cert.clone().filter(|_| args.advertise.is_none());
        Ok(Self {
            listener,
            token,
            condition,
            own_certificate,
        })
    }

    pub(super) fn url(&self) -> String {
        self.listener.url(&self.token)
    }

    pub(super) fn warning(&self) -> Option<String> {
        self.listener.reachability_warning()
    }

    /// A shell line that reports success, as `id` if there is one.
    pub(super) fn curl_line(&self, id: Option<&str>) -> String {
        let mut line = "curl -fsS".to_owned();
        // Unlike `stepclock signal`, curl would ask a proxy for loopback.
        if self.listener.local_addr().ip().is_loopback() && has_proxy_variable() {
            line += &format!(" --noproxy {}", self.listener.local_addr().ip());
        }
        if let Some(path) = &self.own_certificate {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            line += &format!(" --cacert {}", quoted(&path.to_string_lossy()));
        }
        line += " -d status=success";
        match id {
            Some(id) if id.chars().all(is_plain) => line += &format!(" -d id={id}"),
            Some(id) => line += &format!(" --data-urlencode {}", quoted(&format!("id={id}"))),
            None => {}
        }
        format!("{line} {}", quoted(&self.url()))
    }

    /// Makes the barrier wait for the signals, and serve the listener meanwhile.
    pub(super) fn join<'a>(&'a self, barrier: Barrier<'a>, display: &'a Display) -> Barrier<'a> {
        let inbox = MemoryInbox::new();
        inbox.insert(self.token.clone(), self.condition.handle().clone());
        barrier
            .signals(self.condition.clone())
            .listener(&self.listener, Shown { inbox, display })
    }
}

fn bind(args: &ListenArgs) -> Result<Listener, ListenError> {
    let mut listen = Listen::new();
    listen.address.clone_from(&args.listen);
    listen.advertise.clone_from(&args.advertise);
    listen.tls = args.tls_cert.clone().zip(args.tls_key.clone());
    listen.bind()
}

fn has_proxy_variable() -> bool {
    [
        "http_proxy",
        "https_proxy",
        "HTTPS_PROXY",
        "all_proxy",
        "ALL_PROXY",
    ]
    .iter()
    .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

/// Whether it means only itself, to a shell and in a form.
fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_./:".contains(c)
}

fn quoted(word: &str) -> String {
    if word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// An inbox that tells the display what passes through it.
struct Shown<'a> {
    inbox: MemoryInbox,
    display: &'a Display,
}

impl Inbox for Shown<'_> {
    async fn check(&self, token: &Token) -> Result<(), InboxError> {
        self.inbox.check(token).await
    }

    async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
        let (id, status) = (signal.given_id().map(str::to_owned), signal.status());
        self.inbox.deliver(token, signal).await?;
        self.display.signal_arrived(id.as_deref(), status);
        Ok(())
    }

    async fn refused(&self, refusal: &Refusal) {
        self.inbox.refused(refusal).await;
        self.display.refused(refusal);
    }
}
