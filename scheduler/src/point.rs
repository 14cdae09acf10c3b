//! Yield points: the futures at which a task gives way, and hears of interrupts.

mod timer;
mod wait;

pub(crate) use timer::{Sleep, SleepUntil, Tick, Timer, YieldNow};
pub(crate) use wait::{Answerer, TryIo, Wait};
