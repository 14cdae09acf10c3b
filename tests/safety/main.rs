//! On the real binary: no command runs twice, nothing that is not ours is harmed, no secret shows.

#![cfg(target_os = "linux")]

mod files;
mod keepers;
mod logs;
mod outcomes;
mod ownership;
mod project;
mod renames;
mod secrets;
