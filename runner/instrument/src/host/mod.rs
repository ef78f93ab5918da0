//! The host's side of the record buffer: filling it before a run, and decoding it afterwards.

mod launch;
mod mesh_grid;
mod records;
mod shadows;
mod storage_shadows;
mod written;

pub use self::launch::WrittenBytes;
pub use self::launch::{Descriptor, Launch, NanReplacement, RecordBuffer};
pub(crate) use self::launch::{bits_for, volume};
pub use self::mesh_grid::MeshGrid;
pub use self::records::{BufferLayout, Message, Record, Witness};
