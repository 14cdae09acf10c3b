//! The engine through its public API: on a fake clock and in memory, unless a test needs the disk.

mod changes;
mod cloud;
mod crashes;
mod disk;
mod failures;
mod lifecycle;
mod live;
mod nesting;
mod plans;
mod rig;
mod secrets;
mod signals;
