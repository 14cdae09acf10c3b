//! Stops a template that loops or grows without end.

use crate::render::MAX_TEXT_BYTES;
use crate::render::reads::{FUEL, out_of_fuel, out_of_room};

/// How deep a value may be to be printed. One that contains itself is deeper.
const MAX_VALUE_DEPTH: usize = 200;

/// A unit pays for one step, for one item, or for so many bytes.
const BYTES_PER_UNIT: usize = 64;

pub(super) struct Budget {
    left: u64,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self { left: FUEL }
    }

    pub(super) fn spend(&mut self, units: usize) -> Result<(), String> {
        self.left = self
            .left
            .checked_sub(units as u64)
            .ok_or_else(out_of_fuel)?;
        Ok(())
    }

    pub(super) fn spend_on_bytes(&mut self, bytes: usize) -> Result<(), String> {
        self.spend(bytes / BYTES_PER_UNIT)
    }
}

/// Refuses a text of this length, before it is made.
pub(super) fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > MAX_TEXT_BYTES {
        return Err(out_of_room());
    }
    Ok(())
}

/// Gives the depth of the parts of a value that is at `depth`.
pub(super) fn deeper(depth: usize) -> Result<usize, String> {
    if depth == MAX_VALUE_DEPTH {
        return Err(format!(
            "a value is more than {MAX_VALUE_DEPTH} deep; does it contain itself?"
        ));
    }
    Ok(depth + 1)
}

/// Text that is being made, and cannot grow past the limit.
#[derive(Default)]
pub(super) struct Output(Vec<u8>);

impl Output {
    pub(super) fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<(), String> {
        check_length(self.0.len() + bytes.as_ref().len())?;
        self.0.extend_from_slice(bytes.as_ref());
        Ok(())
    }

    pub(super) fn repeat(&mut self, byte: u8, count: usize) -> Result<(), String> {
        check_length(self.0.len().saturating_add(count))?;
        self.0.resize(self.0.len() + count, byte);
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}
