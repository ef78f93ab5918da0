//! Where things are in the record buffer. The shader's code and the host both go by this.

/// Header word: where the next stream entry goes.
pub(crate) const CURSOR: u32 = 0;
/// Header word: where the stream ends.
pub(crate) const STREAM_END: u32 = 1;
/// Header word: invocations along x.
pub(crate) const WIDTH: u32 = 2;
/// Header word: invocations along y.
pub(crate) const HEIGHT: u32 = 3;
pub(crate) const HEADER_WORDS: u32 = 4;

/// Site word: the low half of the count.
pub(crate) const COUNT: u32 = 0;
/// Site word: the high half of the count.
pub(crate) const CARRY: u32 = 1;
/// Site word: the highest rank to have faulted. A rank is the complement of an invocation's
/// linear index, so that zero can mean "none".
pub(crate) const BEST_RANK: u32 = 2;
pub(crate) const SITE_WORDS: u32 = 3;

/// A stream entry starts with the site's word, the rank and the fault's number in its invocation.
pub(crate) const ENTRY_HEAD: usize = 3;

/// The words of one texture in the table of [`super::Input::TextureSizes`].
pub(crate) const TEXTURE_WORDS: usize = 5;
/// The words of one buffer in the table of [`super::Input::Addresses`].
pub(crate) const ADDRESS_WORDS: u32 = 3;
/// What a texel counts as against [`super::Input::ShadowedBytes`].
pub(crate) const TEXEL_BYTES: u32 = 4;
/// The most invocations in a workgroup that is checked for races.
pub(crate) const MAX_RACE_INVOCATIONS: u32 = 1024;

/// Mesh table word: how many workgroups have room.
pub(crate) const MESH_ROOM: u32 = 0;
/// Mesh table word: how many have started.
pub(crate) const MESH_COUNT: u32 = 1;
/// Mesh table words: the widest grid along x, y and z.
pub(crate) const MESH_WIDEST: u32 = 2;
/// Mesh table words: if barriers are checked, the id of each workgroup.
pub(crate) const MESH_IDS: u32 = 5;

/// The elements of an array that starts at `offset` and takes the rest of a binding of `bytes`.
pub(crate) fn array_length(bytes: u64, offset: u32, stride: u32) -> u32 {
    (bytes.saturating_sub(offset.into()) / u64::from(stride.max(1))).try_into().unwrap_or(u32::MAX)
}
