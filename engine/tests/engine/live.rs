//! Live stacks, of pretend services and files.

mod debts;
mod supervising;
mod world;
