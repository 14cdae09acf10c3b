//! Opening connections, for probes and the HTTP client alike.

mod endpoint;
mod fault;

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::task::Poll;
use std::time::Duration;

use async_io::Async;
use dns_lookup::{LookupError, LookupErrorKind};
use futures_lite::{FutureExt, future};
use stepclock::Cx;
use url::Host;

pub(crate) use self::endpoint::Endpoint;
pub(crate) use self::fault::{Fault, Stage, describe};

/// The head start that an address has over the next, as RFC 8305 recommends.
const HEAD_START: Duration = Duration::from_millis(250);

type Attempt = future::Boxed<io::Result<Async<TcpStream>>>;

/// Looks the name up afresh, and connects to the first of its addresses that answers.
pub(crate) async fn connect(cx: &Cx, endpoint: &Endpoint) -> Result<Async<TcpStream>, Fault> {
    let addresses = match &endpoint.host {
        Host::Ipv4(address) => vec![IpAddr::from(*address)],
        Host::Ipv6(address) => vec![IpAddr::from(*address)],
        // Many systems list only one of the two, and a server may listen on the other.
        Host::Domain(_) if endpoint.is_loopback() => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        Host::Domain(name) => {
            let name = name.clone();
            let lookup =
                blocking::unblock(move || dns_lookup::lookup_host(&name).map(Vec::from_iter));
            Stage::Lookup
                .io(cx, lookup)
                .await?
                .map_err(|error| lookup_fault(&error))?
        }
    };
    let stage = Stage::Connect {
        is_local: addresses.iter().all(IpAddr::is_loopback),
    };
    let attempts = addresses
        .into_iter()
        .map(|ip| open((ip, endpoint.port).into()).boxed());
    first_to_open(cx, stage, attempts.collect()).await
}

fn lookup_fault(error: &LookupError) -> Fault {
    match error.kind() {
        LookupErrorKind::NoName | LookupErrorKind::NoData => Fault::Absent("no such host".into()),
        LookupErrorKind::Again => Fault::Unclear("cannot look up the name for now".into()),
        _ => Fault::Unclear(error.to_string()),
    }
}

async fn open(address: SocketAddr) -> io::Result<Async<TcpStream>> {
    let stream = Async::<TcpStream>::connect(address).await?;
    // Asked often enough for a closed port in its own range, the kernel picks that very port to
    // connect from, and the socket connects to itself.
    if stream.get_ref().local_addr()? == address {
        return Err(ErrorKind::ConnectionRefused.into());
    }
    Ok(stream)
}

/// Starts each attempt when the one before has failed or had its head start.
async fn first_to_open(
    cx: &Cx,
    stage: Stage,
    attempts: Vec<Attempt>,
) -> Result<Async<TcpStream>, Fault> {
    let mut waiting = attempts.into_iter();
    let mut running = Vec::new();
    let mut errors = Vec::new();
    loop {
        running.extend(waiting.next());
        if running.is_empty() {
            return Err(connect_fault(&errors));
        }
        let finished = async { cx.io(next_finished(&mut running)).await.map(Some) };
        let finished = if waiting.len() == 0 {
            finished.await
        } else {
            finished
                .or(async { cx.sleep(HEAD_START).await.map(|()| None) })
                .await
        };
        match finished.map_err(|interrupt| Fault::Stuck(stage, interrupt))? {
            Some(Ok(stream)) => return Ok(stream),
            Some(Err(error)) => errors.push(error),
            None => {}
        }
    }
}

async fn next_finished(running: &mut Vec<Attempt>) -> io::Result<Async<TcpStream>> {
    future::poll_fn(|context| {
        for index in 0..running.len() {
            if let Poll::Ready(result) = running[index].poll(context) {
                drop(running.swap_remove(index));
                return Poll::Ready(result);
            }
        }
        Poll::Pending
    })
    .await
}

/// What a failed connection says about the target, from least to most telling.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// This machine does not speak the address's family.
    None,
    Unreachable,
    Refused,
    /// Something on this side went wrong, such as running out of descriptors.
    Obstacle,
}

fn weigh(error: &io::Error) -> Evidence {
    use ErrorKind::*;
    match error.kind() {
        ConnectionRefused => Evidence::Refused,
        HostUnreachable | NetworkUnreachable | TimedOut => Evidence::Unreachable,
        AddrNotAvailable => Evidence::None,
        _ if error.raw_os_error() == Some(rustix::io::Errno::AFNOSUPPORT.raw_os_error()) => {
            Evidence::None
        }
        _ => Evidence::Obstacle,
    }
}

fn connect_fault(errors: &[io::Error]) -> Fault {
    let Some(error) = errors.iter().max_by_key(|error| weigh(error)) else {
        return Fault::Absent("the host has no address".into());
    };
    match weigh(error) {
        Evidence::Refused | Evidence::Unreachable => Fault::Absent(describe(error)),
        Evidence::None | Evidence::Obstacle => Fault::Unclear(describe(error)),
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use stepclock::{FakeClock, TaskRunner};

    use super::*;

    #[test]
    fn an_address_that_never_answers_does_not_keep_the_next_waiting() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let clock = FakeClock::new();
        let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
            let attempts = vec![future::pending().boxed(), open(address).boxed()];
            first_to_open(cx, Stage::Connect { is_local: true }, attempts).await
        });
        assert!(runner.step().is_pending());
        clock.advance(HEAD_START);
        let stream = future::block_on(runner).unwrap();
        assert_eq!(stream.get_ref().peer_addr().unwrap(), address);
    }

    #[test]
    fn a_refusal_outweighs_a_missing_family_but_not_a_local_obstacle() {
        let fault =
            |other: ErrorKind| connect_fault(&[ErrorKind::ConnectionRefused.into(), other.into()]);
        assert!(
            matches!(fault(ErrorKind::AddrNotAvailable), Fault::Absent(why) if why == "connection refused")
        );
        assert!(
            matches!(fault(ErrorKind::PermissionDenied), Fault::Unclear(why) if why == "permission denied")
        );
    }

    #[cfg(feature = "command")]
    #[test]
    fn an_unknown_name_is_absent_but_a_failing_resolver_proves_nothing() {
        use nix::libc::{EAI_AGAIN, EAI_NONAME};

        assert!(matches!(
            lookup_fault(&LookupError::new(EAI_NONAME)),
            Fault::Absent(_)
        ));
        assert!(matches!(
            lookup_fault(&LookupError::new(EAI_AGAIN)),
            Fault::Unclear(_)
        ));
    }
}
