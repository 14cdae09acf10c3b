//! Probes, commands and the sender, against real sockets, files and processes.

#![cfg(target_os = "linux")]

mod commands;
mod driving;
mod https;
mod probes;
mod proxies;
mod sender;
mod starting;
mod stopping;
mod targets;
mod urls;
