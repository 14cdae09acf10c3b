//! The life of one connection.

use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use async_io::Async;
use futures_lite::{AsyncRead, AsyncReadExt, AsyncWrite};
use stepclock::{Cx, Interrupt};

use super::Listener;
use super::accept::{Activity, Phase};
use super::answer::{self, Rejection};
use super::exchange::{Exchange, Request, Response};
use super::socket::Socket;
use crate::wait::body::id_in_query;
use crate::wait::{Inbox, InboxError, Refusal, Signal, Token};

/// For the first byte, for the TLS handshake, and for each request's head.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const INBOX_TIMEOUT: Duration = Duration::from_secs(30);
/// For the client to take its answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// The first byte of every TLS connection, and of no HTTP request.
const TLS_HANDSHAKE: u8 = 0x16;

pub(super) struct Connection<'a, I> {
    pub(super) cx: &'a Cx,
    pub(super) listener: &'a Listener,
    pub(super) inbox: &'a I,
    pub(super) socket: Async<TcpStream>,
    pub(super) peer: SocketAddr,
    pub(super) activity: Activity<'a>,
}

impl<I: Inbox> Connection<'_, I> {
    /// Answers requests until the client leaves, or is refused. An error means that it was too
    /// slow or was closed from our side.
    pub(super) async fn run(self) -> stepclock::Result<()> {
        // Until it speaks, a client gets no buffers.
        let mut first = [0];
        let Ok(1) = self
            .within(HEAD_TIMEOUT, self.socket.peek(&mut first))
            .await?
        else {
            return Ok(());
        };
        Box::pin(self.converse(first == [TLS_HANDSHAKE])).await?;
        self.linger().await
    }

    async fn converse(&self, speaks_tls: bool) -> stepclock::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(identity) = &self.listener.tls {
            return self.converse_securely(identity, speaks_tls).await;
        }
        if speaks_tls {
            let reason = format!(
                "HTTPS was sent to a port that serves {}",
                self.listener.scheme()
            );
            return self.report(reason, None).await;
        }
        self.answer_requests(Socket::new(&self.socket)).await
    }

    #[cfg(feature = "tls")]
    async fn converse_securely(
        &self,
        identity: &super::TlsIdentity,
        speaks_tls: bool,
    ) -> stepclock::Result<()> {
        use futures_lite::AsyncWriteExt;

        if !speaks_tls {
            let reason = "plain HTTP was sent to a port that serves https";
            self.report(reason.to_owned(), None).await?;
            let answer = format!("HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\n{reason}\n");
            let mut socket = &self.socket;
            return self
                .within(ANSWER_TIMEOUT, socket.write_all(answer.as_bytes()))
                .await
                .map(drop);
        }
        match self
            .within(HEAD_TIMEOUT, identity.0.accept(&self.socket))
            .await?
        {
            Ok(stream) => Box::pin(self.answer_requests(stream)).await,
            Err(error) => {
                self.report(format!("the TLS handshake failed: {error}"), None)
                    .await
            }
        }
    }

    async fn answer_requests<S>(&self, stream: S) -> stepclock::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut exchange = Exchange::new(stream);
        loop {
            let request = match self.within(HEAD_TIMEOUT, exchange.next_request()).await? {
                Ok(Some(request)) => request,
                Err(error) if error.is_parse() => {
                    return self
                        .report(format!("bad HTTP request: {error}"), None)
                        .await;
                }
                Ok(None) | Err(_) => return Ok(()),
            };
            let (token, refused) = match answer::token_of(&request) {
                Ok(token) => match self.take_signal(&mut exchange, request, &token).await {
                    Ok(()) => continue,
                    Err(Stop::Rejected(rejection)) => (Some(token), rejection),
                    Err(Stop::Interrupted(interrupt)) => return Err(interrupt),
                },
                Err(rejection @ Rejection::NoSuchPath) => (None, rejection),
                Err(rejection) => (
                    None,
                    answer::check_method(&request).err().unwrap_or(rejection),
                ),
            };
            // Reported first, so that it is on record by the time the sender knows. Shielded,
            // because a store that fails as the listener closes still owes its answer.
            let refuse = async {
                self.report(refused.to_string(), token).await?;
                self.respond(&mut exchange, refused.response()).await
            };
            return self.cx.shield(refuse).await;
        }
    }

    async fn take_signal<S>(
        &self,
        exchange: &mut Exchange<S>,
        request: Request,
        token: &Token,
    ) -> Result<(), Stop>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        answer::check_method(&request)?;
        answer::check_body(&request)?;
        let unavailable = || Rejection::Inbox(InboxError::Unavailable);
        let checked = self
            .unless_late(INBOX_TIMEOUT, self.inbox.check(token))
            .await?;
        checked.ok_or_else(unavailable)?.map_err(Rejection::Inbox)?;

        self.activity.enter(Phase::Sending);
        if !answer::is_framed(&request) && !exchange.is_at_end_of_head() {
            return Err(Rejection::Unframed.into());
        }
        let id = id_in_query(request.uri().query().unwrap_or_default()).map_err(Rejection::Body)?;
        let body = exchange.feed(answer::read_body(request.into_body()));
        let body = self.unless_late(BODY_TIMEOUT, body).await?;
        let signal =
            Signal::from_body(&body.ok_or(Rejection::TooSlow)??).map_err(Rejection::Body)?;
        let signal = match id {
            Some(id) => signal.id(id),
            None => signal,
        };

        // This very signal may end the wait, and with it the listener. Its sender is still owed
        // an answer.
        self.activity.enter(Phase::Storing);
        let store_and_answer = async {
            let stored = self
                .unless_late(INBOX_TIMEOUT, self.inbox.deliver(token, signal))
                .await?;
            stored.ok_or_else(unavailable)?.map_err(Rejection::Inbox)?;
            self.activity.enter(Phase::Idle);
            Ok(self.respond(exchange, answer::accepted()).await?)
        };
        self.cx.shield(store_and_answer).await
    }

    async fn respond<S>(
        &self,
        exchange: &mut Exchange<S>,
        mut response: Response,
    ) -> stepclock::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        answer::set_date(&mut response, self.cx.wall_time());
        self.within(ANSWER_TIMEOUT, exchange.respond(response))
            .await
    }

    async fn report(&self, reason: String, token: Option<Token>) -> stepclock::Result<()> {
        self.activity.enter(Phase::Idle);
        let refusal = Refusal {
            reason,
            peer: self.peer,
            token,
        };
        self.unless_late(ANSWER_TIMEOUT, self.inbox.refused(&refusal))
            .await
            .map(drop)
    }

    /// Closing a socket with unread input resets it, and the client may lose its answer. So what
    /// the client is still sending is read first, for a while.
    async fn linger(&self) -> stepclock::Result<()> {
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        let discard = async {
            let (mut socket, mut buffer) = (&self.socket, vec![0; 16 << 10]);
            while let Ok(1..) = self.cx.io(socket.read(&mut buffer)).await? {}
            Ok(())
        };
        self.cx.timeout(ANSWER_TIMEOUT, discard).await
    }

    fn within<F: Future>(
        &self,
        limit: Duration,
        future: F,
    ) -> impl Future<Output = stepclock::Result<F::Output>> {
        self.cx.timeout(limit, self.cx.io(future))
    }

    /// `None` if the limit passed, and an error only if the connection itself is being closed.
    async fn unless_late<F: Future>(
        &self,
        limit: Duration,
        future: F,
    ) -> stepclock::Result<Option<F::Output>> {
        match self.within(limit, future).await {
            Ok(output) => Ok(Some(output)),
            Err(_) => self.cx.interrupt().map_or(Ok(None), Err),
        }
    }
}

/// Why a request gave no signal.
#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error(transparent)]
    Interrupted(#[from] Interrupt),
}
