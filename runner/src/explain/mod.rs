//! `explain`: from a wrong value back to the instruction where it begins.
//!
//! Each side is a worker that only [runs one step](serve) at a time, from a stored state. Everything else happens in the
//! parent: finding the step, putting probes into its shader, replaying the traces and putting the result into words.

// From the bottom up: a module imports only those before it.
mod parts;

mod protocol;

mod store;

mod planned;

mod serve;

mod side;

mod history;

mod target;

mod step_search;

mod world;

mod probed_code;

mod trail;

mod tracer;

mod primitives;

mod walk;

mod walk_draw;

mod walk_inputs;

mod walk_primitives;

mod survey;

mod explanation;

mod occurrence;

mod path;

mod verdict;

mod pictures;

mod inquiry;

mod playback;

pub use self::explanation::{Cause, ExplainedValue, Explanation, Occurrence, Picture, SourcePlace, Waypoint};
pub use self::inquiry::{Inquiry, Participant};
pub(crate) use self::playback::{Playback, Version, with_playback};
pub use self::protocol::{Link, Order, Reply};
pub use self::serve::{Parent, serve};
