//! Questions about a module. Nothing here changes it.

mod call_order;
mod cells;
mod effect;
mod facts;
mod matrices;
mod operations;
mod place;
mod scope;

pub(crate) use self::call_order::{callees_first, calls};
pub(crate) use self::cells::{Granularity, Part, can_be_taken_apart, scalar_count, scalars_in};
pub(crate) use self::effect::{Cause, Effect, Kind, MemoryAccess, Untracked, is_shader_variable, is_workgroup_block};
pub(crate) use self::facts::{AXES, Facts, Range, prove_facts};
pub(crate) use self::matrices::MatrixAccess;
pub(crate) use self::operations::{
    NOT_LOOKED_INTO, combines_lanes, gate, is_barrier, is_by_lane, is_made_of_numbers, is_move, is_pure,
    moves_between_lanes, only_affects_its_result, only_computes,
};
pub(crate) use self::place::Place;
pub(crate) use self::scope::Scope;
