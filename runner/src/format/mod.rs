//! The format of cases and of `shadecheck.toml`: the one place where their keys are declared.
//!
//! Each table is a struct, made by `table!`. Reading, the suggestions for a misspelt key, the JSON
//! Schema and writing all follow from that struct. What the keys mean together is up to `case`.
#![allow(missing_docs)]

#[macro_use]
mod table;

mod draw;
mod expectation;
mod file;
mod form;
mod formulas;
mod known_failure;
mod names;
mod passes;
mod readers;
mod record;
mod resource;
mod scene;
mod schema;
mod shader;
mod step;
mod sweep;
mod target;
mod text;

pub use self::draw::*;
pub use self::expectation::*;
pub use self::file::*;
pub use self::form::{ByName, Deferred, Form, OneOrMany, ShortOr, True};
pub use self::known_failure::*;
pub use self::passes::factor_passes;
pub use self::record::*;
pub use self::resource::*;
pub use self::scene::*;
pub use self::shader::*;
pub use self::step::*;
pub(crate) use self::sweep::spelling;
pub use self::sweep::{Combination, MAX_COMBINATIONS, Sweep};
pub(crate) use self::table::keys;
pub use self::table::{Keys, Written};
pub use self::target::{Axis, Part, Target};
pub use self::text::to_text;
pub use crate::base::{At, Kind, Value};
pub use crate::vocabulary::graphics::Topology;
