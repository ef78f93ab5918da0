//! `call`: an entry point of our own, in the shader's language, which calls one function for each row.
//!
//! Each parameter gets a buffer with one element a row, and a workgroup of one invocation takes each row.

mod c_like;
mod entry;
mod reading;
mod signature;
mod wgsl;

use shadecheck_instrument::Slot;

pub(super) use self::c_like::with_caller;
pub(super) use self::entry::settle_entry;
pub(super) use self::wgsl::caller as wgsl_caller;
use crate::base::{At, Parsed};

pub(crate) const ENTRY: &str = "shadecheck_call";
/// The name of the variable for what is returned. It is a keyword, so no shader has another.
pub(crate) const RETURNED: &str = "return";
/// Lines from this one on are the caller's.
pub(super) const FIRST_LINE: u32 = 1 << 20;

/// In set 0, far above a shader's own: first those for textures and the like, then those for rows.
const FIRST_HANDLE: u32 = 900;
const FIRST_ROWS: u32 = 950;
const MAX_PARAMETERS: usize = 49;

/// Whether the variable in `slot` has an element for each row.
pub(crate) fn has_rows(slot: Slot) -> bool {
    slot.set == 0 && (FIRST_ROWS..=FIRST_ROWS + MAX_PARAMETERS as u32).contains(&slot.binding)
}

/// One of the caller's variables.
pub(super) struct Variable {
    /// In the caller's text.
    pub name: String,
    /// Its parameter's.
    pub own_name: String,
    pub binding: u32,
}

impl Variable {
    /// What is returned comes after the last parameter.
    fn new(position: usize, own_name: &str, is_a_handle: bool) -> Self {
        let binding = if is_a_handle { FIRST_HANDLE } else { FIRST_ROWS } + position as u32;
        Self { name: format!("shadecheck_{position}"), own_name: own_name.to_owned(), binding }
    }
}

fn require_few_parameters(function: &At<String>, count: usize) -> Parsed<()> {
    if count > MAX_PARAMETERS {
        Err(function.problem(format!("a function that is called may have {MAX_PARAMETERS} parameters")))
    } else {
        Ok(())
    }
}
