//! Taint tracking: following marked values through a shader while it runs.
//!
//! Each scalar of a tracked value has a label, a word that is zero while the scalar is clean. A check supplies the
//! sources. [`Graph`] finds what they can reach, so that nothing else costs code. [`Tracker`] then carries the labels
//! through instructions, memory, phis and calls, and hands back each operand whose taint can go no further: a sink.
//!
//! | User | Sources | Sinks |
//! |---|---|---|
//! | `uninitialized-read` | Variables with no value | Any use but a copy |
//! | `consequences` | Values that a check has recorded | Branches, indices, addresses and outputs |
//! | `deferred` | Faults in a value that a `?:` may drop | The last such choice |

mod choices;
mod consequences;
mod deferred;
mod graph;
mod shadows;
mod sources;
mod tracker;
mod transfer;
mod unwritten_copies;

pub(crate) use self::consequences::follow_to_observable_effects;
pub(crate) use self::deferred::DeferredFaults;
pub(crate) use self::graph::{Graph, Rules};
pub(crate) use self::shadows::{Label, Shadows};
pub(crate) use self::sources::{emit_tainted, label_for, tainted_copy};
pub(crate) use self::tracker::{Sinks, Tracker};
pub(crate) use self::transfer::{Taint, is_any_tainted, is_tainted, lanes_kept};
