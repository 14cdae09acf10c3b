//! Why an attempt got no answer, sorted by what a caller may conclude from it.

use std::{fmt, io};

use stepclock::{Cx, Interrupt};

/// The texts are for the user, and hold no secret.
#[derive(Debug)]
pub(crate) enum Fault {
    /// Nothing is there.
    Absent(String),
    /// Something may be there, and may yet answer.
    Unclear(String),
    /// A server is there, and its certificate was refused.
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    Untrusted(String),
    /// No later attempt can do better.
    Hopeless(String),
    /// The attempt was interrupted at this stage.
    Stuck(Stage, Interrupt),
}

/// What an attempt is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(all(feature = "probe", feature = "tls")), allow(dead_code))]
pub(crate) enum Stage {
    Unknown,
    Lookup,
    Connect { is_local: bool },
    Proxy,
    Handshake,
    Answer,
    Body,
    File,
    Command,
}

impl Stage {
    /// Awaits the outside world, and blames an interrupt on this stage.
    #[track_caller]
    pub(crate) fn io<F: Future>(
        self,
        cx: &Cx,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Fault>> {
        let io = cx.io(future);
        async move { io.await.map_err(|interrupt| Fault::Stuck(self, interrupt)) }
    }
}

impl Fault {
    /// Rewrites the text.
    pub(crate) fn map(self, rewrite: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Absent(why) => Self::Absent(rewrite(why)),
            Self::Unclear(why) => Self::Unclear(rewrite(why)),
            Self::Untrusted(why) => Self::Untrusted(rewrite(why)),
            Self::Hopeless(why) => Self::Hopeless(rewrite(why)),
            stuck @ Self::Stuck(..) => stuck,
        }
    }
}

impl From<Interrupt> for Fault {
    fn from(interrupt: Interrupt) -> Self {
        Self::Stuck(Stage::Unknown, interrupt)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Absent(why) | Self::Unclear(why) | Self::Untrusted(why) | Self::Hopeless(why) => {
                why
            }
            Self::Stuck(Stage::Unknown, _) => "no answer",
            Self::Stuck(Stage::Lookup, _) => "no answer to the name lookup",
            Self::Stuck(Stage::Connect { .. }, _) => "no answer to the connection attempt",
            Self::Stuck(Stage::Proxy, _) => "no answer from the proxy",
            Self::Stuck(Stage::Handshake, _) => "connected, but the TLS handshake did not finish",
            Self::Stuck(Stage::Answer, _) => "connected, but got no complete answer",
            Self::Stuck(Stage::Body, _) => "the answer's body did not finish",
            Self::Stuck(Stage::File, _) => "reading it did not finish",
            Self::Stuck(Stage::Command, _) => "the command did not finish",
        })
    }
}

/// Words a system error as the rest of a sentence: "connection refused".
pub(crate) fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((words, _)) => words.to_lowercase(),
        None => text,
    }
}
