//! Copying the resources of the work that is wanted, and saving them once it has run.

mod batch;
mod copies;
mod describe;
mod dispatch;
mod fence;
mod log;
mod needs;
mod passes;
mod save;
mod snapshot;
mod staging;
mod submissions;
mod unfinished;

pub(crate) use self::describe::Invocation;
pub(crate) use self::dispatch::{Dispatch, Progress};
pub(crate) use self::log::{Command, LoggedDraw, Recording};
pub(crate) use self::passes::boundaries;
pub(crate) use self::save::save_module;
pub(crate) use self::submissions::{Batch, Submissions};
