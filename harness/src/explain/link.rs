//! The way to the worker that runs a side's steps.

use std::cell::RefCell;

use shadecheck_runner::explain::{Link, Order, Reply};
use shadecheck_runner::{Failure, Outcome, Symptom, Test};

use crate::side::Side;
use crate::supervisor::INTERRUPTED;
use crate::worker::{Progress, Worker};

pub struct WorkerLink<'a> {
    side: &'a Side,
    test: &'a Test,
    /// Or why there is none.
    worker: RefCell<Result<(Worker, Progress), String>>,
}

impl<'a> WorkerLink<'a> {
    pub fn new(side: &'a Side, test: &'a Test) -> Self {
        Self { side, test, worker: RefCell::new(Err(String::new())) }
    }

    /// Lets the worker serve another test, once it has answered every order. It is otherwise ended.
    pub fn release(self) {
        if let Ok((mut worker, _)) = self.worker.into_inner() {
            worker.end_orders();
            self.side.supervisor.take_back(worker);
        }
    }
}

impl Link for WorkerLink<'_> {
    fn send(&self, order: Order) {
        let mut own = self.worker.borrow_mut();
        if own.is_err() {
            *own = self.side.supervisor.any_worker().map(|mut worker| {
                worker.begin_explaining(self.test, &self.side.options);
                (worker, Progress::default())
            });
        }
        if let Ok((worker, _)) = &mut *own {
            worker.order(order);
        }
    }

    fn receive(&self) -> Result<Reply, Failure> {
        let mut own = self.worker.borrow_mut();
        let (worker, progress) = own.as_mut().map_err(|why| Failure::new(Symptom::Invalid, why.clone()))?;
        let outcome = match worker.reply(&mut |phase| progress.follow(phase)) {
            Ok(reply) => return Ok(reply),
            Err(ending) => progress.verdict_on(ending).map(|verdict| verdict.outcome),
        };
        *own = Err("the worker has ended".to_owned());
        Err(if let Some(Outcome::Fail(failure)) = outcome {
            failure
        } else {
            Failure::new(Symptom::Invalid, INTERRUPTED)
        })
    }
}
