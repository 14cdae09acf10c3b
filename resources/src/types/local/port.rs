//! `Local::Port`.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{self, AddressFamily, SocketType};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use stepclock::Cx;

use crate::resource::{Attribute, Resource, ResourceError, Schema, Site};
use crate::sync::lock;

/// The kernel draws at random, so this many repeats mean that few ports are left.
const DRAWS: usize = 200;

/// The ports that have been given out. Nothing listens on one yet, so the kernel may offer it again.
#[derive(Default)]
pub(super) struct LocalPort(Mutex<HashSet<u16>>);

#[derive(Deserialize, Serialize)]
pub(super) struct State {
    port: u16,
}

impl Resource for LocalPort {
    type Props = IgnoredAny;
    type State = State;

    fn schema(&self) -> Schema {
        Schema::new("Picks a free TCP port on this machine, and keeps to it.")
            .attribute(Attribute::new("port", "Its number."))
            .pure()
            .host_bound()
    }

    async fn create(&self, _: &Cx, _: &Site, _: IgnoredAny) -> Result<State, ResourceError> {
        let none = |reason: &dyn std::fmt::Display| {
            ResourceError::new(format!("cannot find a free port: {reason}"))
        };
        for _ in 0..DRAWS {
            let port = free_port().map_err(|error| none(&error))?;
            if lock(&self.0).insert(port) {
                return Ok(State { port });
            }
        }
        Err(none(&"all that the system offers are given out"))
    }

    async fn delete(
        &self,
        _: &Cx,
        _: &Site,
        _: IgnoredAny,
        state: Option<State>,
    ) -> Result<(), ResourceError> {
        if let Some(State { port }) = state {
            lock(&self.0).remove(&port);
        }
        Ok(())
    }
}

/// A port that is free on every address. The socket never listens, so nothing can connect to it.
fn free_port() -> io::Result<u16> {
    let both_families = socket(AddressFamily::INET6).and_then(|socket| {
        net::sockopt::set_ipv6_v6only(&socket, false)?;
        draw(&socket, Ipv6Addr::UNSPECIFIED.into())
    });
    both_families.or_else(|_| draw(&socket(AddressFamily::INET)?, Ipv4Addr::UNSPECIFIED.into()))
}

fn socket(family: AddressFamily) -> io::Result<OwnedFd> {
    let socket = net::socket(family, SocketType::STREAM, None)?;
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    Ok(socket)
}

fn draw(socket: &OwnedFd, address: IpAddr) -> io::Result<u16> {
    net::bind(socket, &SocketAddr::new(address, 0))?;
    Ok(SocketAddr::try_from(net::getsockname(socket)?)?.port())
}
