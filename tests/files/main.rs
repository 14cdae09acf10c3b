//! `Local::File` under the real binary, and against real Consul and nginx.

mod agent;
mod consul;
mod local;
mod nginx;
mod project;
#[path = "../cli/sandbox.rs"]
#[allow(dead_code, reason = "the other tests use the rest")]
mod sandbox;
