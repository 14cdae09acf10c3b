//! An output whose reader has stopped reading.

use std::io::{ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

pub struct Clog {
    _reader: UnixStream,
    writer: UnixStream,
}

impl Clog {
    /// It is full, so the first write to it blocks.
    pub fn new() -> Self {
        let (_reader, mut writer) = UnixStream::pair().unwrap();
        writer.set_nonblocking(true).unwrap();
        let full = std::iter::repeat_with(|| writer.write(&[0; 4096])).find_map(Result::err);
        assert_eq!(full.unwrap().kind(), ErrorKind::WouldBlock);
        writer.set_nonblocking(false).unwrap();
        Self { _reader, writer }
    }

    pub fn output(&self) -> Stdio {
        OwnedFd::from(self.writer.try_clone().unwrap()).into()
    }
}
