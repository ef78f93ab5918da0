//! Each pass is a function from [`Work`](crate::rewrite::Work) to whether it changed the module.

pub(crate) mod checks;
pub(crate) mod normalize;
pub(crate) mod observe;
pub(crate) mod specialize;
