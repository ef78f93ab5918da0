//! Worker processes. Drivers crash and hang, so no other process ever loads one.
//!
//! A worker is this same program. It reads a [`Request`] a line and answers with [`Event`]s.

mod exit;
mod handle;
mod progress;
mod serve;
mod usage;

use serde::{Deserialize, Serialize};
use shadecheck_runner::explain::{Order, Reply};
use shadecheck_runner::{Adapter, AdapterChoice, Options, Phase, Test, Verdict};

pub use self::exit::{Ending, Exit, NotStarted};
pub use self::handle::{Worker, WorkerSetup, use_only_driver};
pub use self::progress::{Progress, note_output};
pub use self::serve::{on_a_large_stack, serve_if_asked};

/// A worker's first argument. Its second is its [`Task`].
const FLAG: &str = "--shadecheck-worker";

#[derive(Serialize, Deserialize)]
enum Task {
    ListAdapters(AdapterChoice),
    RunTests(AdapterChoice),
}

#[derive(Serialize, Deserialize)]
enum Request {
    Run(Test, Options),
    /// Until [`Request::EndOfOrders`], the worker only takes orders about this test.
    Explain(Test, Options),
    Order(Order),
    EndOfOrders,
}

#[derive(Serialize, Deserialize)]
enum Event {
    Adapters(Vec<Adapter>),
    Opened(Result<Adapter, String>),
    Phase(Phase),
    Done(Box<Verdict>),
    Reply(Box<Reply>),
}

impl Event {
    /// Whether it is worth waking the parent for: it is an answer, or it brings the test's own limits.
    fn is_urgent(&self) -> bool {
        matches!(self, Self::Phase(Phase::Compiling(_))) || !matches!(self, Self::Phase(_))
    }
}
