//! `Local::File` under the real binary, and against real Consul, Vault and nginx.

mod consul;
mod dedup;
mod go;
mod local;
mod nginx;
mod project;
mod render;
mod servers;
mod vault;
