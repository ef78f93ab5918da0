//! The means of changing a module that passes share.

mod addresses;
mod bounds;
pub(crate) mod descriptors;
mod locate;
mod matrices;
mod outline;
mod texels;
pub(crate) mod walk;
mod work;
pub(crate) mod written;

pub(crate) use self::addresses::{Target, promised_alignment};
pub(crate) use self::bounds::{Comparison, compare, guard};
pub(crate) use self::descriptors::{clamped, needs_guard, slot_of, unproved_index};
pub(crate) use self::locate::{InBuffer, index_limit};
pub(crate) use self::outline::{Inside, outline, outline_effect, outline_word};
pub(crate) use self::texels::TexelAccess;
pub(crate) use self::work::{Progress, Work};
