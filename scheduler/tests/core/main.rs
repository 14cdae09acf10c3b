//! Runners, scopes, clocks, groups and the test kit, through the public API.

mod auto_traits;
mod combinators;
mod fake_clock;
mod fixture;
mod group_failures;
mod group_handles;
mod group_model;
mod group_order;
mod group_scale;
mod interrupts;
mod kit;
mod matrix;
mod model;
mod pairs;
mod real_clock;
mod seeing;
mod shields;
mod stepping;
