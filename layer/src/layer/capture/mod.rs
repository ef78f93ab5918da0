//! Copying a dispatch's resources, and saving them once it has run.

mod dispatch;
mod quota;
mod reach;
mod save;
mod staging;
mod submissions;
mod unfinished;

pub(crate) use self::dispatch::{Progress, Recording};
pub(crate) use self::save::save_module;
pub(crate) use self::submissions::Submissions;
