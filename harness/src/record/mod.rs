//! Recording a program's draws and dispatches as cases: running it under the layer, reading what that left, and replaying it.

mod cases;
mod grouping;
mod launch;
mod replay;
mod spool;
mod summary;
mod written;

pub use self::cases::CaseWriter;
pub use self::grouping::Grouping;
pub use self::launch::{exit_code, launch};
pub use self::replay::{Replayer, replay_options};
pub use self::spool::{Process, processes};
pub use self::summary::{Tally, conclude, list, tell};
