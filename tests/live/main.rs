//! Live stacks on the real binary: services, their supervisor, and real servers.

#![cfg(target_os = "linux")]

mod commands;
mod databases;
mod day;
mod edits;
mod env_files;
mod logs;
mod moves;
mod project;
mod rollout;
mod servers;
mod services;
mod supervisor;
mod watching;
