//! The resource contract, and the built-in types that need no feature.

mod harness;
mod schemas;
mod types;
mod values;
