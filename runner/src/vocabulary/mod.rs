//! The words that cases, shaders and devices have in common.

mod adapter;
mod feature;
mod formats;
pub(crate) mod formula;
pub mod graphics;
mod relation;
mod scalar;
mod shader;
mod version;
mod vulkan_formats;

pub use self::adapter::{Adapter, Backend};
pub use self::feature::Feature;
pub(crate) use self::feature::subgroups_in;
pub use self::formats::{AttributeFormat, Format};
pub use self::relation::Relation;
pub use self::scalar::{Number, Scalar};
pub(crate) use self::shader::{BUILT_IN_COMPILERS, Language};
pub use self::shader::{CompilerOutput, Listing, Optimize, Stage, Tool};
pub use self::version::VersionRange;
pub(crate) use self::version::dotted_numbers;
pub(crate) use self::vulkan_formats::{Encoding, VulkanFormat};
