//! `Local::File` under the real binary, and against real Consul and nginx.

mod consul;
mod local;
mod nginx;
mod project;
