//! Live stacks, of pretend services and files.

mod changes;
mod hooks;
mod renaming;
mod supervising;
mod unasked;
mod world;
