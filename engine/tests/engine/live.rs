//! Live stacks, of pretend services and files.

mod debts;
mod renaming;
mod supervising;
mod unasked;
mod world;
