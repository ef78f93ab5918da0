//! A resource's scalars with no gaps between them, as NumPy files and computed references have them.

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
}

impl Array {
    pub fn new(scalar: Scalar, bytes: &[u8]) -> Self {
        Self { scalar, words: bytemuck::pod_collect_to_vec(bytes), len: bytes.len() / scalar.size(), mixed: Vec::new() }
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

    /// Lays the values out in `bytes`, or says why they do not fit. A wider float is rounded.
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
        if own != scalar && !(own.is_float() && scalar.is_float() && own.size() > scalar.size()) {
            return Err(format!("it holds {}, where {} is needed", own.name(), scalar.name()));
        }
        if self.len != layout.scalar_count() {
            return Err(format!("it has {} values, where {} are needed", self.len, layout.scalar_count()));
        }
        let from = self.bytes();
        layout.try_for_each_scalar(|nth, offset, _| {
            let bits = own.read(from, nth * own.size());
            let rounded = if own == scalar { Some(bits) } else { scalar.bits(own.number(bits)) };
            let unfit =
                || format!("its value {nth} is {}, which does not fit in {}", own.decimal_text(bits), scalar.name());
            scalar.write(bytes, offset, rounded.ok_or_else(unfit)?);
            Ok(())
        })
    }
}
