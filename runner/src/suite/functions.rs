//! Rust functions that compute references, and what they are given.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use crate::base::{Named, suggestion};
use crate::data::Array;
use crate::format::Combination;
use crate::vocabulary::Scalar;

/// A type that a buffer can hold: an integer of 8 to 64 bits, `half::f16`, `f32` or `f64`.
pub trait Element: bytemuck::Pod {
    #[doc(hidden)]
    const SCALAR: Scalar;
}

macro_rules! elements {
    ($($ty:ty => $scalar:ident),*) => { $(impl Element for $ty { const SCALAR: Scalar = Scalar::$scalar; })* };
}

elements!(u8 => U8, i8 => I8, u16 => U16, i16 => I16, half::f16 => F16, u32 => U32, i32 => I32, f32 => F32, u64 => U64, i64 => I64, f64 => F64);

/// What a reference is computed from. A panic in the function makes its test `invalid`, with the panic's message.
pub struct Inputs {
    pub(crate) buffers: Vec<(String, Arc<Array>)>,
    pub(crate) combination: Combination,
}

impl Inputs {
    /// A buffer when the step began: its scalars in the order of `data`, or as `u8` its bytes if their types differ.
    ///
    /// # Panics
    ///
    /// If the case has no such buffer, or it holds another type.
    pub fn buffer<T: Element>(&self, name: &str) -> &[T] {
        let Some((_, array)) = self.buffers.iter().find(|(own, _)| own == name) else {
            panic!("unknown buffer `{name}`; {}", suggestion(name, self.buffers.iter().map(|(own, _)| own)));
        };
        assert!(
            array.scalar == T::SCALAR,
            "the buffer `{name}` holds {}, not {}",
            array.scalar.name(),
            T::SCALAR.name()
        );
        bytemuck::cast_slice(array.bytes())
    }

    /// This test's value for one of the sweep's names.
    ///
    /// # Panics
    ///
    /// If the case sweeps no such name, or its value is no `T`.
    pub fn sweep<T: FromStr>(&self, name: &str) -> T {
        let Some(text) = self.combination.text_of(name) else {
            panic!(
                "unknown sweep `{name}`; {}",
                suggestion(name, self.combination.0.iter().map(|(own, _)| &own.value))
            );
        };
        text.parse().unwrap_or_else(|_| panic!("`{name}` is {text}, which is no {}", std::any::type_name::<T>()))
    }
}

type Function = Arc<dyn Fn(&Inputs) -> Array + Send + Sync>;

/// Those of one test target, by name.
#[derive(Clone, Default, derive_more::Debug)]
#[debug("{:?}", _0.keys())]
pub struct Functions(pub(crate) BTreeMap<String, Function>);

impl Functions {
    /// Gives false, and changes nothing, if the name is taken.
    pub fn add<T: Element>(
        &mut self,
        name: &str,
        function: impl Fn(&Inputs) -> Vec<T> + Send + Sync + 'static,
    ) -> bool {
        let is_new = !self.0.contains_key(name);
        let untyped = move |inputs: &Inputs| Array::new(T::SCALAR, bytemuck::cast_slice(&function(inputs)));
        self.0.entry(name.to_owned()).or_insert(Arc::new(untyped));
        is_new
    }
}
