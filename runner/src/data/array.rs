//! A resource's scalars with no gaps between them, as NumPy files and computed references have them.

use itertools::Itertools;

use super::Layout;
use crate::base::Named;
use crate::vocabulary::{Number, Scalar};

pub(crate) struct Array {
    pub scalar: Scalar,
    /// Whole words, so that they can be seen as a slice of any type.
    words: Vec<u64>,
    len: usize,
    /// Where it holds the bytes of scalars whose types differ, the offset and the type of each.
    mixed: Vec<(usize, Scalar)>,
    /// The lengths of its axes, outermost first. It is empty for a flat list.
    pub(super) shape: Vec<usize>,
    /// Whether its `u8` values stand for booleans.
    pub(super) is_boolean: bool,
}

impl Array {
    pub fn new(scalar: Scalar, bytes: &[u8]) -> Self {
        Self {
            scalar,
            words: bytemuck::pod_collect_to_vec(bytes),
            len: bytes.len() / scalar.size(),
            mixed: Vec::new(),
            shape: Vec::new(),
            is_boolean: false,
        }
    }

    /// The scalars in the order in which a case writes them, or the bytes if their types differ.
    pub fn of_resource(layout: &Layout, bytes: &[u8]) -> Self {
        let Some(scalar) = layout.only_scalar() else {
            return Self { mixed: layout.scalars(), ..Self::new(Scalar::U8, bytes) };
        };
        let mut packed = Vec::with_capacity(layout.scalar_count() * scalar.size());
        layout.for_each_run(0, 0, &(0..bytes.len()), &mut |run| packed.extend_from_slice(&bytes[run.bytes]));
        Self::new(scalar, &packed)
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len * self.scalar.size()]
    }

    /// The number of scalars.
    pub fn len(&self) -> usize {
        if self.mixed.is_empty() { self.len } else { self.mixed.len() }
    }

    pub fn get(&self, nth: usize) -> Option<Number> {
        let place = || self.mixed.get(nth).copied().unwrap_or((nth * self.scalar.size(), self.scalar));
        (nth < self.len()).then(place).map(|(offset, scalar)| scalar.number(scalar.read(self.bytes(), offset)))
    }

    /// Lays the values out in `bytes`, or says why they do not fit.
    pub fn write(&self, layout: &Layout, bytes: &mut [u8]) -> Result<(), String> {
        let own = self.scalar;
        let Some(scalar) = layout.only_scalar() else {
            if own != Scalar::U8 || !(layout.extent()..=layout.size()).contains(&self.len) {
                let (count, name, size) = (self.len, own.name(), layout.size());
                return Err(format!(
                    "it has {count} of {name}, where scalars of several types need their {size} bytes as u8"
                ));
            }
            bytes.iter_mut().zip(self.bytes()).for_each(|(to, from)| *to = *from);
            return Ok(());
        };
        if !self.converts_to(scalar) {
            return Err(format!("it holds {}, where {} is needed", own.name(), scalar.name()));
        }
        if self.len != layout.scalar_count() {
            return Err(format!("it has {} values, where {} are needed", self.len, layout.scalar_count()));
        }
        require_compatible_shapes(&self.shape, &layout.shape())?;
        let mut from = self.bytes();
        if own == scalar {
            layout.for_each_run(0, 0, &(0..bytes.len()), &mut |run| {
                bytes[run.bytes.clone()].copy_from_slice(from.split_off(..run.bytes.len()).unwrap_or_default());
            });
            return Ok(());
        }
        layout.try_for_each_scalar(|nth, offset, _| {
            let bits = own.read(from, nth * own.size());
            let number = own.number(bits);
            let is_kept =
                |converted: &u64| own.is_float() || scalar.number(*converted).as_integer() == number.as_integer();
            let rounded = scalar.bits(number).filter(is_kept);
            let unfit =
                || format!("its value {nth} is {}, which does not fit in {}", own.decimal_text(bits), scalar.name());
            scalar.write(bytes, offset, rounded.ok_or_else(unfit)?);
            Ok(())
        })
    }

    /// A wider float is rounded. An integer must keep its value.
    fn converts_to(&self, target: Scalar) -> bool {
        match (self.scalar.is_float(), target.is_float()) {
            (true, true) => self.scalar.size() >= target.size(),
            (true, false) => false,
            // NumPy gives these two unasked. Any other may hold the bits of floats, as `uint16` does for halves.
            (false, true) => self.scalar == Scalar::I64 || self.is_boolean,
            (false, false) => true,
        }
    }
}

/// Axes may be merged or split, as by NumPy's `reshape`, but never swapped. Both shapes have as many values.
fn require_compatible_shapes(given: &[usize], needed: &[usize]) -> Result<(), String> {
    let [own, theirs] = [given, needed].map(|shape| shape.iter().copied().filter(|&side| side > 1).collect::<Vec<_>>());
    let sorted = |sides: Vec<usize>| sides.into_iter().sorted().collect_vec();
    let strides = |shape: &[usize]| (0..shape.len()).map(|axis| shape[axis..].iter().product()).collect::<Vec<usize>>();
    let rows_line_up =
        sorted([strides(&own), strides(&theirs)].concat()).array_windows().all(|[inner, outer]| outer % inner == 0);
    let is_transposed = own != theirs && sorted(own) == sorted(theirs);
    if rows_line_up && !is_transposed {
        return Ok(());
    }
    Err(format!(
        "its shape is {given:?}, where the target's is {needed:?}; transpose it, or flatten it if its order is right"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_may_be_merged_or_split_but_not_swapped() {
        let fits = |given: &[usize], needed: &[usize]| require_compatible_shapes(given, needed).is_ok();
        assert!(fits(&[], &[3, 2]) && fits(&[6], &[3, 2]) && fits(&[2, 3], &[6]) && fits(&[3, 1, 2], &[3, 2]));
        assert!(fits(&[2, 3, 4], &[6, 4]) && fits(&[3, 16], &[12, 4]) && fits(&[4, 4], &[4, 4]));
        assert!(!fits(&[2, 3], &[3, 2]) && !fits(&[2, 4], &[4, 2]) && !fits(&[8, 2, 4], &[2, 8, 4]));
        assert!(!fits(&[3, 4, 5], &[20, 3]));
    }
}
