//! A `fill` or an `all` that gives each scalar a value of its own.

use std::sync::Arc;

use super::{Array, Layout};
use crate::base::{At, Kind, Named, Parsed, Value};
use crate::vocabulary::Number;
use crate::vocabulary::formula::{Formula, Scalars, formula_in};

pub(crate) struct ScalarFormula(pub At<Formula>);

impl ScalarFormula {
    pub fn in_value(value: &Value) -> Parsed<Option<Self>> {
        let Kind::Text(text) = &value.value else { return Ok(None) };
        let parsed = formula_in(text).map(|text| Formula::parse(text, &[])).transpose();
        Ok(parsed.map_err(|why| value.problem(why))?.map(|formula| Self(value.with(formula))))
    }

    pub fn fill(&self, layout: &Layout, bytes: &mut [u8]) -> Parsed<()> {
        self.write(layout, bytes, 0, Vec::new())
    }

    /// `first` is the first scalar's `i`, and `inputs` has an array for each of the formula's buffers.
    pub fn write(&self, layout: &Layout, bytes: &mut [u8], first: u64, inputs: Vec<Arc<Array>>) -> Parsed<()> {
        let names = self.0.value.buffers.clone();
        let scalars: Scalars = Arc::new(move |buffer, index| {
            let array = &inputs[buffer];
            let found = usize::try_from(index).ok().and_then(|index| array.get(index));
            found.ok_or_else(|| {
                format!("there is no `{}[{index}]`: that buffer has {} scalars", names[buffer], array.len())
            })
        });
        let written = self.0.value.with_values(Some(scalars), |value_at| {
            layout.try_for_each_scalar(|nth, offset, scalar| {
                let i = first + nth as u64;
                let number = value_at(i).map_err(|why| format!("where i is {i}, {why}"))?;
                let whole = number.as_integer().filter(|_| !scalar.is_float()).map(Number::Integer);
                let unfit = || {
                    format!("where i is {i}, this is {:?}, which does not fit in {}", number.as_float(), scalar.name())
                };
                scalar.write(bytes, offset, scalar.bits(whole.unwrap_or(number)).ok_or_else(unfit)?);
                Ok(())
            })
        });
        written.map_err(|why| self.0.problem(why))
    }
}
