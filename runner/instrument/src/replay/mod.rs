//! Replays the traces of one workgroup, vertex or fragment, and tells where a value's difference comes from.
//!
//! The bad side's trace is replayed, and the good side's in step with it. Each scalar that differs carries its *blame*: the
//! first difference that reaches it. So no graph of the whole run is kept, and a long loop takes no memory.
//!
//! Shared with `shadecheck-runner`; not part of the supported interface.

#![allow(missing_docs)]

mod blame;
mod computed;
mod control;
mod finding;
mod history;
mod lane;
mod machine;
mod matrices;
mod moved;
mod schedule;
mod state;
mod stored;
mod stream;
mod untaken;
mod world;

pub(crate) use self::blame::HopId;
pub use self::blame::{Blame, Event, Frame, Origin, Reason};
pub use self::finding::Finding;
pub(crate) use self::history::Operands;
pub use self::history::{Hop, HopLog};
pub use self::state::{Goal, NamedStores, Reference, Replay, Traced};
pub use self::stream::{Halt, first_windows};
pub use self::world::{Content, Place, Spot, World};
