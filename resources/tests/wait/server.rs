//! A real listener on a thread of its own, and a client that sends exact bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread::{self, JoinHandle};

use stepclock::{Canceller, TaskRunner};
use stepclock_resources::wait::{Listener, MemoryHandle, MemoryInbox, Token};

pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) token: Token,
    pub(crate) handle: MemoryHandle,
    pub(crate) inbox: MemoryInbox,
    canceller: Canceller,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::with(Listener::loopback().unwrap())
    }

    pub(crate) fn with(listener: Listener) -> Self {
        let (inbox, token, handle) = one_handle();
        let (address, served) = (listener.local_addr(), inbox.clone());
        let mut runner = TaskRunner::new(async move |cx| listener.serve(cx, &served).await);
        let canceller = runner.canceller();
        let thread = thread::spawn(move || assert!(runner.run().unwrap_err().is_cancelled()));
        Self {
            address,
            token,
            handle,
            inbox,
            canceller,
            thread: Some(thread),
        }
    }

    pub(crate) fn path(&self) -> String {
        path(&self.token)
    }

    /// Sends a request on a new connection, and gives the answer.
    pub(crate) fn ask(&self, request: impl AsRef<[u8]>) -> (u16, String) {
        let mut stream = connect(self.address);
        stream.write_all(request.as_ref()).unwrap();
        answer(&mut stream)
    }

    pub(crate) fn post(&self, body: &str) -> (u16, String) {
        self.ask(post(&self.path(), body))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.canceller.cancel();
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || thread::panicking());
    }
}

pub(crate) fn one_handle() -> (MemoryInbox, Token, MemoryHandle) {
    let (inbox, token, handle) = (
        MemoryInbox::new(),
        Token::random().unwrap(),
        MemoryHandle::new(),
    );
    inbox.insert(token.clone(), handle.clone());
    (inbox, token, handle)
}

pub(crate) fn path(token: &Token) -> String {
    format!("/v1/signal/{}", token.reveal())
}

pub(crate) fn post(path: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// A test that would hang fails instead.
pub(crate) fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(crate::secs(20))).unwrap();
    stream
}

/// The status and the body of the next response. Nothing after it is consumed.
pub(crate) fn answer(stream: &mut impl Read) -> (u16, String) {
    let mut reader = BufReader::with_capacity(1, stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let status = head.first().expect("no answer")[9..12].parse().unwrap();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = String::new();
    reader
        .take(length.map_or(0, |text| text.parse().unwrap()))
        .read_to_string(&mut body)
        .unwrap();
    (status, body.trim_end().to_owned())
}
