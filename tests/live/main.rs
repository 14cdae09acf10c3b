//! Live stacks on the real binary: services, their supervisor, and real servers.

#![cfg(target_os = "linux")]

#[expect(dead_code, reason = "shared with the other tests of the binary")]
#[path = "../cli/gate.rs"]
mod gate;
#[expect(dead_code, reason = "shared with the other tests of the binary")]
#[path = "../cli/sandbox.rs"]
mod sandbox;

mod clog;
mod edits;
mod project;
mod servers;
mod services;
mod supervisor;
