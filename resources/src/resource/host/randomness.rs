//! Randomness that repeats.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

/// Bytes that look random and follow from a seed. They are for tests: anyone can predict them.
#[derive(Debug)]
pub struct SeededBytes {
    seed: DefaultHasher,
    drawn: AtomicU64,
}

impl SeededBytes {
    /// The same seed gives the same bytes, in one build of a program.
    pub fn new(seed: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        seed.hash(&mut hasher);
        Self {
            seed: hasher,
            drawn: AtomicU64::new(0),
        }
    }

    /// Fills `bytes` with the next ones.
    pub fn fill(&self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(size_of::<u64>()) {
            let mut hasher = self.seed.clone();
            hasher.write_u64(self.drawn.fetch_add(1, Ordering::Relaxed));
            chunk.copy_from_slice(&hasher.finish().to_le_bytes()[..chunk.len()]);
        }
    }
}
