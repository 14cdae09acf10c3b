//! Counts as arguments.

use std::num::NonZeroUsize;

pub(crate) fn parse(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.trim()
        .parse()
        .map_err(|_| "write a whole number, at least 1")
}
