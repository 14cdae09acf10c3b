//! Machines that report to a listener.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// Keeps one request under way on each connection, until every signal has had its 200. The URL is
/// given without its scheme.
pub fn send_signals(url: &str, count: usize, senders: usize) -> Duration {
    let (address, path) = url.split_once('/').unwrap();
    let request = |number| {
        let body = format!(r#"{{"status":"SUCCESS","id":"web-{number}","data":"10.0.0.7"}}"#);
        let length = body.len();
        format!(
            "POST /{path} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {length}\r\n\r\n{body}"
        )
    };
    let requests: Vec<_> = (0..count).map(request).collect();

    let started = Instant::now();
    let connect = |_| BufReader::new(TcpStream::connect(address).unwrap());
    let mut connections: Vec<_> = (0..senders).map(connect).collect();
    for turn in 0..count + senders {
        let connection = &mut connections[turn % senders];
        if turn >= senders {
            read_answer(connection);
        }
        if let Some(request) = requests.get(turn) {
            connection.get_mut().write_all(request.as_bytes()).unwrap();
        }
    }
    started.elapsed()
}

fn read_answer(connection: &mut BufReader<TcpStream>) {
    let mut head = String::with_capacity(256);
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(
            connection.read_line(&mut head).unwrap(),
            0,
            "the server hung up"
        );
    }
    head.make_ascii_lowercase();
    assert!(head.starts_with("http/1.1 200 "), "{head}");
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    connection
        .read_exact(&mut vec![0; length.unwrap().parse().unwrap()])
        .unwrap();
}
