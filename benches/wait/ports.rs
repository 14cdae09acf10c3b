//! How soon a waiter exits once its port is open.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use stepclock_benches::Gauge;

use crate::peers::Waiter;

/// Long enough for every waiter to start and to settle at its slowest pace.
const SETTLE: Duration = Duration::from_secs(2);

/// The longest of the waiters' intervals, and a multiple of the others.
const PERIOD: Duration = Duration::from_secs(1);

/// From the opening of a port that the waiter has been polling, to its exit.
pub fn opens_to_exit(waiter: &Waiter, round: usize) -> Duration {
    let socket = net::socket_with(
        AddressFamily::INET,
        SocketType::STREAM,
        SocketFlags::CLOEXEC,
        None,
    );
    let socket = TcpListener::from(socket.unwrap());
    net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let mut child = waiter.command(port_of(&socket)).spawn().expect(waiter.name);

    // Multiples of the golden ratio spread the rounds evenly over an interval of any length.
    sleep(SETTLE + PERIOD.mul_f64((round as f64 * 0.618_033_988_75).fract()));
    assert!(
        child.try_wait().unwrap().is_none(),
        "{} did not wait",
        waiter.name
    );
    let opened = Instant::now();
    net::listen(&socket, 16).unwrap();
    assert!(child.wait().unwrap().success(), "{} failed", waiter.name);
    opened.elapsed()
}

/// From the start of the waiter to its exit.
pub fn already_open(waiter: &Waiter) -> Duration {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = waiter.command(port_of(&socket));
    let started = Instant::now();
    assert!(
        command.status().expect(waiter.name).success(),
        "{} failed",
        waiter.name
    );
    started.elapsed()
}

pub fn peak_mib(waiter: &Waiter) -> f64 {
    let (gauge, socket) = (Gauge::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let output = gauge
        .wrap(&waiter.command(port_of(&socket)))
        .output()
        .expect("GNU time");
    assert!(output.status.success(), "{} failed", waiter.name);
    gauge.peak_mib()
}

fn port_of(socket: &TcpListener) -> u16 {
    socket.local_addr().unwrap().port()
}
