//! Live stacks on the real binary: services, their supervisor, and real servers.

#![cfg(target_os = "linux")]

mod edits;
mod project;
mod servers;
mod services;
mod supervisor;
