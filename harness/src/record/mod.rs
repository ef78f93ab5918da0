//! Recording a program's dispatches as cases: running it under the layer, reading what that left, and replaying it.

mod launch;
mod replay;
mod spool;

pub use self::launch::{exit_code, launch};
pub use self::replay::{Replay, Replayer};
pub use self::spool::{Process, processes};
