//! Reading the structures that a program passes.

/// # Safety
///
/// `first` must point to `count` values, unless it is null or there are none.
pub(crate) unsafe fn slice<'a, T>(first: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } }
}

/// The structure of type `T` in a chain.
///
/// # Safety
///
/// `chain` must be null, or the first of a chain of Vulkan's structures.
pub(crate) unsafe fn chained<'a, T: ash::vk::TaggedStructure>(chain: *const std::ffi::c_void) -> Option<&'a T> {
    // SAFETY: each starts as a `BaseInStructure` does, and one with `T`'s tag is a `T`.
    unsafe {
        let links =
            std::iter::successors(chain.cast::<ash::vk::BaseInStructure>().as_ref(), |link| link.p_next.as_ref());
        links.filter(|link| link.s_type == T::STRUCTURE_TYPE).map(|link| &*std::ptr::from_ref(link).cast()).next()
    }
}
