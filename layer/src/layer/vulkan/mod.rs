//! Vulkan itself: its structures, its names, and the driver below the layer.

mod driver;
mod formats;
mod module;
pub(crate) mod spelling;
pub(crate) mod states;
mod structures;

pub(crate) use self::driver::{Driver, Instance, key_of};
pub(crate) use self::formats::{Block, aspects_of};
pub(crate) use self::module::{Facts, facts_of};
pub(crate) use self::structures::{chained, slice};
