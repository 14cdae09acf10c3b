//! Plain variables that other threads may glance at.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Instant;
use crate::time::Span;

/// A typed variable with one writer at a time. Each access is an ordinary load or store.
pub(crate) struct Register<T>(AtomicU64, PhantomData<T>);

impl<T: Word> Register<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(AtomicU64::new(value.to_word()), PhantomData)
    }

    #[inline]
    pub(crate) fn get(&self) -> T {
        T::from_word(self.0.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set(&self, value: T) {
        self.0.store(value.to_word(), Relaxed);
    }
}

/// A value that fits a [`Register`].
pub(crate) trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

/// Implements [`Word`] for each type, from a function each way.
macro_rules! words {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl $crate::kernel::register::Word for $type {
            #[inline]
            fn to_word(self) -> u64 {
                $to(self)
            }

            #[inline]
            fn from_word(word: u64) -> Self {
                $from(word)
            }
        }
    )*};
}
pub(super) use words;

words! {
    u64: u64::from, u64::from;
    Instant: Instant::nanos, Instant::from_nanos;
    Span: Span::nanos, Span::from_nanos;
}
