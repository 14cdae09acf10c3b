//! A stand-in for the process that holds a stack: a future that is dropped to crash it.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::Context;

use super::script::Fault;
use crate::Worker;

#[derive(Default)]
pub(super) struct Process<'a> {
    future: RefCell<Option<Pin<Box<dyn Future<Output = ()> + 'a>>>>,
    worker: RefCell<Option<Rc<Worker>>>,
    /// The faults to come, the next one last.
    faults: RefCell<Vec<Fault>>,
    faults_struck: Cell<usize>,
}

impl<'a> Process<'a> {
    pub(super) fn start(&self, future: impl Future<Output = ()> + 'a, worker: Option<Rc<Worker>>) {
        self.future.replace(Some(Box::pin(future)));
        self.worker.replace(worker);
    }

    pub(super) fn is_running(&self) -> bool {
        self.future.borrow().is_some()
    }

    pub(super) fn set_faults(&self, faults: &[Fault]) {
        self.faults.replace(faults.to_vec());
    }

    pub(super) fn faults_struck(&self) -> usize {
        self.faults_struck.get()
    }

    pub(super) fn poll(&self, context: &mut Context<'_>) {
        let mut slot = self.future.borrow_mut();
        let Some(future) = slot.as_mut() else { return };
        if future.as_mut().poll(context).is_ready() {
            *slot = None;
            return;
        }
        let is_due = |fault: &mut Fault| {
            fault.polls -= 1;
            fault.polls == 0
        };
        let Some(fault) = self.faults.borrow_mut().pop_if(is_due) else {
            return;
        };
        self.faults_struck.set(self.faults_struck.get() + 1);
        match &*self.worker.borrow() {
            Some(worker) if fault.is_drain => worker.drain(),
            _ => *slot = None,
        }
    }
}
