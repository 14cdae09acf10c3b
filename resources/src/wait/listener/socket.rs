//! Reading a socket only when it may have something to give.

use std::io::{self, ErrorKind, Read};
use std::net::TcpStream;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_io::Async;
use futures_lite::{AsyncRead, AsyncWrite};

/// `Async` tries a read at every poll, and a connection is polled several times for each request.
pub(super) struct Socket<'a> {
    stream: &'a Async<TcpStream>,
    /// The last read took all that there was.
    is_drained: bool,
}

impl<'a> Socket<'a> {
    pub(super) fn new(stream: &'a Async<TcpStream>) -> Self {
        Self {
            stream,
            is_drained: false,
        }
    }
}

impl AsyncRead for Socket<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            if self.is_drained {
                ready!(self.stream.poll_readable(context))?;
            }
            match self.stream.get_ref().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.is_drained = true,
                result => {
                    self.is_drained = result
                        .as_ref()
                        .is_ok_and(|len| (1..buffer.len()).contains(len));
                    return Poll::Ready(result);
                }
            }
        }
    }
}

impl AsyncWrite for Socket<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_close(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_close(context)
    }
}
