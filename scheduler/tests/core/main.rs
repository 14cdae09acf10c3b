//! Runners, scopes, clocks, groups and the test kit, through the public API.

mod auto_traits;
mod background;
mod cancel_on;
mod combinators;
mod failed_cleanup;
mod fake_clock;
mod fixture;
mod group_errors;
mod group_failures;
mod group_handles;
mod group_model;
mod group_order;
mod group_scale;
#[cfg(feature = "tokio")]
mod inside_tokio;
mod interrupts;
mod kit;
mod known_bugs;
mod lost_messages;
mod many_sides;
mod matrix;
mod model;
mod own_loops;
mod pacing;
mod pairs;
mod real_clock;
mod seeing;
mod shields;
mod stepping;
mod undo;
