//! The plain data that the shader's side and the host's side share.

mod check;
mod detail;
mod error;
mod layout;
mod options;
mod printf;
mod site;

pub use self::check::{Access, Check, Operation};
pub use self::detail::{AddressedBuffer, Detail, NearbyBuffer, Texel};
pub use self::error::Error;
pub(crate) use self::error::Result;
pub(crate) use self::layout::{
    ADDRESS_WORDS, BEST_RANK, CARRY, COUNT, CURSOR, ENTRY_HEAD, HEADER_WORDS, HEIGHT, MAX_RACE_INVOCATIONS, MESH_COUNT,
    MESH_IDS, MESH_ROOM, MESH_WIDEST, SITE_WORDS, STREAM_END, TEXEL_BYTES, TEXTURE_WORDS, WIDTH, array_length,
};
pub use self::options::{DEFAULT_LOOP_LIMIT, LoopLocal, MAX_LOOP_LIMIT, Options};
pub use self::printf::{Argument, Format};
pub use self::site::{Counted, Counter, Flags, Input, Location, Site, SiteTable, Slot, UncheckedSite};
