//! A pretend travel agency, which refuses or ignores the calls that it is told to.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::ensure;

#[derive(Default)]
pub(crate) struct Agency {
    refuses: &'static [&'static str],
    pub(crate) ignores: &'static [&'static str],
    bookings: Mutex<BTreeMap<usize, &'static str>>,
}

impl Agency {
    pub(crate) fn refusing(calls: &'static [&'static str]) -> Self {
        Self {
            refuses: calls,
            ..Self::default()
        }
    }

    /// Gives the booking's number.
    pub(crate) async fn book(&self, what: &'static str) -> anyhow::Result<usize> {
        self.admit(&format!("book {what}")).await?;
        let mut bookings = self.bookings();
        let number = bookings.len() + 1;
        bookings.insert(number, what);
        Ok(number)
    }

    pub(crate) async fn cancel(&self, number: usize) -> anyhow::Result<()> {
        let what = self.bookings().get(&number).copied().unwrap_or("nothing");
        self.admit(&format!("cancel {what}")).await?;
        self.bookings().remove(&number);
        Ok(())
    }

    pub(crate) async fn confirm(&self) -> anyhow::Result<()> {
        self.admit("confirm").await
    }

    pub(crate) fn booked(&self) -> Vec<&'static str> {
        self.bookings().values().copied().collect()
    }

    async fn admit(&self, call: &str) -> anyhow::Result<()> {
        if self.ignores.contains(&call) {
            pending::<()>().await;
        }
        ensure!(!self.refuses.contains(&call), "cannot {call}");
        Ok(())
    }

    fn bookings(&self) -> MutexGuard<'_, BTreeMap<usize, &'static str>> {
        self.bookings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
