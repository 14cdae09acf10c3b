//! Live stacks on the real binary: services, their supervisor, and real servers.

#![cfg(target_os = "linux")]

mod edits;
mod moves;
mod project;
mod rollout;
mod servers;
mod services;
mod supervisor;
