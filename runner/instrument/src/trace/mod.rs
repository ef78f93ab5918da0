//! Probes that record every value which a few chosen invocations compute, and the program that the host replays them on.
//!
//! Shared with `shadecheck-runner`; not part of the supported interface.

#![allow(missing_docs)]

mod buffer;
mod compile;
mod footprint;
mod insert;
mod listing;
mod probes;
mod program;
mod respell;
mod shapes;
mod values;
mod watch;

pub use self::buffer::{Request, TraceLayout, Unit, Watched, Writer};
pub use self::footprint::Footprint;
pub use self::insert::Probed;
pub use self::probes::{Density, Layering, Probes};
pub(crate) use self::program::{Access, Action, Chain, Constant, Pointer, Target, Value};
pub use self::program::{Point, PointId, Port, Program, Space, Variable};
