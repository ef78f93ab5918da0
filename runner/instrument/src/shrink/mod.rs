//! Smaller modules that may show what a large one does. Whether they do is for the caller to find out, by running them.
//!
//! Shared with the other shadecheck crates; not part of the supported interface.

#![allow(missing_docs)]

mod clues;
mod constants;
mod edits;
mod kernel;
mod slice;

pub use self::clues::{Clues, KnownValues};
pub use self::edits::{Edit, EditKind, edited};
pub use self::kernel::SliceKernel;
