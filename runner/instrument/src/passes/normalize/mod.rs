//! Passes that bring a module into the form that the checks expect.

pub(crate) mod callbacks;
pub(crate) mod chosen_pointers;
pub(crate) mod plain_accesses;
pub(crate) mod pointer_arguments;
