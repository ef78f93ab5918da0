//! `shadecheck explain`. The bad side's fault is planted by a script in the place of `spirv-opt`.

mod causes;
mod draws;
mod effects;
mod languages;
mod memory;
mod one_side;
mod operations;
pub mod planted;
mod primitives;
mod reports;
mod stages;
mod usage;

use self::planted::{BAD_SIDE, COS_AS_SIN, FOUR_VALUES, kernel, miscompiled};
