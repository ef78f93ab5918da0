//! Sizes of cooperative matrices for a step that only builds its pipeline.
//!
//! A shipped kernel leaves them to constants, which its host sets to what the adapter has. Their
//! defaults are often sizes that no adapter has, and a driver may crash on those. Where no workgroup
//! runs, no value depends on the choice, so it is made as a host would make it.

use crate::shader::needs::{MatrixProduct, MatrixSize};
use crate::shader::{Constant, Kernel};

/// Constants and their bits.
type Values = Vec<(Constant, u64)>;

pub(super) struct MatrixOffer<'a> {
    pub products: &'a [MatrixProduct],
    pub subgroup_size: u32,
}

impl MatrixOffer<'_> {
    fn suits(&self, kernel: &Kernel) -> bool {
        let interface = &kernel.interface;
        let is_filled = interface.workgroup_size[0].is_multiple_of(self.subgroup_size);
        interface.matrices.iter().all(|need| is_filled && need.is_met_by(self.products))
    }

    /// If `kernel` does not suit the adapter: the kernel that does, and what was added to `given` for that.
    pub fn refit(&self, kernel: &Kernel, given: &Values) -> Option<(Kernel, Values)> {
        if self.suits(kernel) {
            return None;
        }
        let sizes = kernel.shader.sizing_constants();
        let mut open = kernel.shader.constants();
        open.retain(|constant| given.iter().all(|(known, _)| known.id != constant.id));
        self.products.iter().find_map(|product| {
            let choose = |constant: &Constant| {
                let value = match sizes.get(&constant.id?)? {
                    MatrixSize::M => product.m,
                    MatrixSize::N => product.n,
                    MatrixSize::K => product.k,
                    MatrixSize::WorkgroupWidth => self.subgroup_size,
                };
                Some((constant.clone(), value.into()))
            };
            let chosen: Values = open.iter().filter_map(choose).collect();
            let all = [&given[..], &chosen].concat();
            let refitted = Kernel::new(kernel.shader.clone(), kernel.stage, kernel.entry.clone(), &all).ok()?;
            self.suits(&refitted).then_some((refitted, chosen))
        })
    }
}

pub(super) fn warning(shader: &str, chosen: &Values) -> String {
    let by_id: std::collections::BTreeMap<u32, u64> =
        chosen.iter().filter_map(|(constant, value)| Some((constant.id?, *value))).collect();
    let settings: Vec<String> = by_id.iter().map(|(id, value)| format!("{id} = {value}")).collect();
    format!(
        "the adapter lacks the default matrices of `{shader}`; as no workgroup runs, it was built with constants {{ {} }}",
        settings.join(", ")
    )
}
