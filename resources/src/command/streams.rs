//! Moving bytes to and from a running command.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::process::Stdio;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_io::Async;
use futures_lite::{FutureExt, future};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::tail::Tail;
use super::{Command, launch};

/// The capacity of a pipe on Linux.
const PIECE_BYTES: usize = 64 * 1024;

/// Where a command's output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// It is read, and its last lines are kept.
    Capture,
    /// It is captured, and also copied to this process's standard output and error.
    Tee,
    /// It goes straight to this process's standard output and error.
    Inherit,
    /// Both streams go straight to this process's standard error.
    Stderr,
}

/// Which stream a piece of output came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

pub(super) type Callback = Arc<dyn Fn(Stream, &[u8]) + Send + Sync>;

/// Our ends of a command's pipes. All progress is kept here, so its futures can be dropped freely.
pub(super) struct Streams {
    input: Option<Input>,
    is_stdin_open: bool,
    pipes: Vec<Pipe>,
    sink: Sink,
    /// The user that the command runs as, if that is another.
    user: Option<u32>,
}

struct Input {
    pipe: Async<PipeWriter>,
    bytes: Arc<[u8]>,
    written: usize,
}

struct Pipe {
    stream: Stream,
    /// `None` once every writer has closed it.
    reader: Option<Async<PipeReader>>,
    copy_to: Option<Arc<File>>,
    /// Nothing more is read until this is done, so a slow reader of ours slows the command.
    copying: Option<blocking::Task<io::Result<()>>>,
}

struct Sink {
    buffer: Vec<u8>,
    tail: Tail,
    callback: Option<Callback>,
    is_stdout_private: bool,
}

impl Streams {
    pub(super) fn new(command: &Command) -> Self {
        let sink = Sink {
            buffer: Vec::new(),
            tail: Tail::default(),
            callback: command.on_output.clone(),
            is_stdout_private: command.is_stdout_private,
        };
        Self {
            input: None,
            is_stdin_open: command.is_stdin_open,
            pipes: Vec::new(),
            sink,
            user: launch::other_user(command),
        }
    }

    fn pipe(&self) -> io::Result<(PipeReader, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        if let Some(user) = self.user {
            hand_over(&writer, user);
        }
        Ok((reader, writer))
    }

    /// Makes the command's standard input.
    pub(super) fn feed(&mut self, bytes: Arc<[u8]>) -> io::Result<Stdio> {
        let (reader, writer) = self.pipe()?;
        self.input = Some(Input {
            pipe: Async::new(writer)?,
            bytes,
            written: 0,
        });
        Ok(reader.into())
    }

    /// Makes the command's standard output and error.
    pub(super) fn capture(&mut self, copy: bool) -> io::Result<[Stdio; 2]> {
        self.sink.buffer = vec![0; PIECE_BYTES];
        Ok([
            self.add_pipe(Stream::Stdout, copy.then(io::stdout))?,
            self.add_pipe(Stream::Stderr, copy.then(io::stderr))?,
        ])
    }

    fn add_pipe(&mut self, stream: Stream, copy_to: Option<impl AsFd>) -> io::Result<Stdio> {
        let (reader, writer) = self.pipe()?;
        // A descriptor of its own, so that a stuck write does not hold the lock on ours.
        let copy_to = copy_to
            .map(|ours| ours.as_fd().try_clone_to_owned())
            .transpose()?;
        self.pipes.push(Pipe {
            stream,
            reader: Some(Async::new(reader)?),
            copy_to: copy_to.map(|descriptor| Arc::new(descriptor.into())),
            copying: None,
        });
        Ok(writer.into())
    }

    /// Keeps the bytes moving for as long as `work` takes.
    pub(super) async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let pump = future::poll_fn(|context| {
            self.pump(context);
            Poll::Pending
        });
        work.or(pump).await
    }

    /// Keeps the bytes moving until no writer of output is left.
    pub(super) async fn until_closed(&mut self) {
        future::poll_fn(|context| {
            self.pump(context);
            if self.are_closed() {
                return Poll::Ready(());
            }
            Poll::Pending
        })
        .await;
    }

    pub(super) fn are_closed(&self) -> bool {
        self.pipes.iter().all(|pipe| pipe.reader.is_none())
    }

    fn pump(&mut self, context: &mut Context<'_>) {
        self.input
            .take_if(|input| input.poll_write(context).is_ready() && !self.is_stdin_open);
        for pipe in &mut self.pipes {
            // One piece a poll: a command that prints without end must not hold up the step.
            if let Poll::Ready(1..) = pipe.poll_piece(context, &mut self.sink) {
                context.waker().wake_by_ref();
            }
        }
    }

    /// Takes what is in the pipes now, and does not wait for what a background child may add.
    pub(super) async fn drain(&mut self) {
        self.input = None;
        for pipe in &mut self.pipes {
            let waiting = pipe
                .reader
                .as_ref()
                .and_then(|reader| rustix::io::ioctl_fionread(reader).ok());
            let mut left = waiting.unwrap_or(0);
            while left > 0 && pipe.reader.is_some() {
                let read =
                    future::poll_fn(|context| pipe.poll_piece(context, &mut self.sink)).await;
                left = left.saturating_sub(read as u64);
            }
            future::poll_fn(|context| pipe.poll_copied(context)).await;
        }
    }

    pub(super) fn last_output(&self) -> String {
        self.sink.tail.text()
    }

    /// Gives up the pipes, as a blocking job that leaves a reader on those that are still in use.
    pub(super) fn abandon(&mut self) -> impl FnOnce() + Send + use<> {
        let pipes = std::mem::take(&mut self.pipes);
        move || {
            for pipe in pipes {
                // If this fails the pipe just closes, as it would with any other parent.
                let _ = pipe.abandon();
            }
        }
    }
}

impl Input {
    /// Ready when all is written, or when the command has closed its input, which is its right.
    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<()> {
        while self.written < self.bytes.len() {
            match self.pipe.get_ref().write(&self.bytes[self.written..]) {
                Ok(count) => self.written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if ready!(self.pipe.poll_writable(context)).is_err() {
                        break;
                    }
                }
                Err(_) => break,
            }
        }
        Poll::Ready(())
    }
}

impl Pipe {
    /// Reads one piece and passes it on. Gives its length, which is zero at the end.
    fn poll_piece(&mut self, context: &mut Context<'_>, sink: &mut Sink) -> Poll<usize> {
        ready!(self.poll_copied(context));
        let Some(reader) = &self.reader else {
            return Poll::Ready(0);
        };
        let length = loop {
            match reader.get_ref().read(&mut sink.buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if ready!(reader.poll_readable(context)).is_err() {
                        break 0;
                    }
                }
                result => break result.unwrap_or(0),
            }
        };
        if length == 0 {
            self.reader = None;
            return Poll::Ready(0);
        }

        let piece = &sink.buffer[..length];
        if !(sink.is_stdout_private && self.stream == Stream::Stdout) {
            sink.tail.push(piece);
        }
        if let Some(callback) = &sink.callback {
            callback(self.stream, piece);
        }
        if let Some(file) = self.copy_to.clone() {
            let piece = piece.to_vec();
            self.copying = Some(blocking::unblock(move || write_patiently(&file, &piece)));
        }
        Poll::Ready(length)
    }

    fn poll_copied(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Some(copying) = &mut self.copying {
            let copied = ready!(copying.poll(context));
            self.copying = None;
            // Our own reader has left. The command meets that as it would have without us.
            if copied.is_err_and(|error| error.kind() == ErrorKind::BrokenPipe) {
                self.reader = None;
            }
        }
        Poll::Ready(())
    }

    fn abandon(self) -> io::Result<()> {
        let Some(reader) = self.reader else {
            return Ok(());
        };
        let mut state = [PollFd::new(&reader, PollFlags::IN)];
        poll(&mut state, Some(&Timespec::default()))?;
        if state[0].revents() == PollFlags::HUP {
            return Ok(());
        }
        // Holding a pipe of ours open would keep whoever reads it waiting for the background child.
        let is_awaited = |file: &File| {
            file.metadata()
                .is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_socket())
        };
        let destination = match self.copy_to {
            Some(file) if !is_awaited(&file) => file.try_clone()?.into(),
            _ => Stdio::null(),
        };
        launch::keep_reading(reader.into_inner()?.into(), destination)
    }
}

/// Lets a user open a pipe again by a name such as `/dev/stdout`.
pub(super) fn hand_over(pipe: impl AsFd, user: u32) {
    // Only root may, and the start then says that only root can run it as that user.
    let _ = std::os::unix::fs::fchown(pipe, Some(user), None);
}

/// Writes everything, also to a descriptor that our parent left non-blocking, as Node does.
fn write_patiently(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => bytes = &bytes[count..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(file, PollFlags::OUT)], None))?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
