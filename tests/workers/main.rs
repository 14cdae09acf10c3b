//! Real workers on a real PostgreSQL, which each test starts for itself on loopback.

mod chaos;
#[path = "../live/clog.rs"]
mod clog;
mod commands;
mod connecting;
mod process;
#[path = "../../engine/tests/postgres/server.rs"]
mod server;
mod serving;
mod site;
