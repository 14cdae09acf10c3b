//! What people complain of in other wait tools, tried on the real binary.

#![cfg(target_os = "linux")]

mod commands;
mod network;
mod run;
mod web;
