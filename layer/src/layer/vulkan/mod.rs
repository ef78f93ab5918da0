//! Vulkan itself: its structures, its names, and the driver below the layer.

mod driver;
mod module;
pub(crate) mod spelling;
mod structures;

pub(crate) use self::driver::{Driver, Instance, key_of};
pub(crate) use self::module::{Facts, facts_of};
pub(crate) use self::structures::{chained, slice};
