//! The passes of the checks.

pub(crate) mod arguments;
pub(crate) mod arithmetic;
pub(crate) mod barriers;
pub(crate) mod cut_loops;
pub(crate) mod derivatives;
pub(crate) mod image_bounds;
pub(crate) mod launches;
pub(crate) mod loops;
pub(crate) mod memory_bounds;
pub(crate) mod mesh_outputs;
pub(crate) mod non_finite;
pub(crate) mod non_uniform_index;
pub(crate) mod primitives;
pub(crate) mod races;
pub(crate) mod rays;
pub(crate) mod shadow_order;
pub(crate) mod uninitialized;
pub(crate) mod unreachable;
pub(crate) mod unwritten;
