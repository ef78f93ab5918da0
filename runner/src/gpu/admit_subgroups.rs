//! Whether an adapter has the subgroups and the cooperative matrices that a step needs.

use super::Gpu;
use super::admit::Admission;
use super::vulkan::SubgroupRequest;
use crate::plan::PlannedStep;
use crate::shader::needs::MatrixProduct;

impl Gpu {
    /// The size that a step has if it names none, where that is known.
    pub(crate) fn usual_subgroup_size(&self) -> Option<u32> {
        self.offer.subgroups.as_ref()?.usual_size
    }

    /// What the step's pipeline has to ask for, or what the adapter lacks.
    pub(super) fn subgroup_request(&self, step: &PlannedStep) -> Result<SubgroupRequest, String> {
        let [width, height, depth] = step.stages.first().map_or([0; 3], |stage| stage.kernel.interface.workgroup_size);
        let has_matrices = step.stages.iter().any(|stage| !stage.kernel.interface.matrices.is_empty());
        let Some(size) = step.subgroup_size.or(self.usual_subgroup_size().filter(|_| has_matrices)) else {
            return Ok(SubgroupRequest::default());
        };
        let lacks = |why: String| Err(format!("the adapter lacks subgroups of {size}{why}"));
        let Some(subgroups) = &self.offer.subgroups else { return lacks(": it has no subgroups".into()) };
        let least = *subgroups.sizes.start();
        let greatest = *subgroups.sizes.end();
        let is_full = has_matrices && width.is_multiple_of(size) && self.offer.names.contains("computeFullSubgroups");
        let invocations = u64::from(width) * u64::from(height) * u64::from(depth);
        match subgroups.most_of_a_chosen_size.filter(|_| step.draw().is_none()) {
            _ if size != least && least == greatest => lacks(format!(": it has only those of {least}")),
            _ if !subgroups.sizes.contains(&size) => lacks(format!(": it has those of {least} to {greatest}")),
            Some(most) if invocations <= u64::from(most) * u64::from(size) => {
                Ok(SubgroupRequest { is_steady: true, size: Some(size), is_full })
            }
            _ if least == greatest => Ok(SubgroupRequest { is_steady: true, size: None, is_full }),
            Some(most) => lacks(format!(" in this workgroup, which may have only {most} of them")),
            None => lacks(format!(" for this step: it chooses from {least} to {greatest} by itself")),
        }
    }

    pub(crate) fn matrix_products(&self) -> &[MatrixProduct] {
        &self.offer.products
    }

    pub(super) fn admit_matrices(&self, step: &PlannedStep) -> Admission {
        for interface in
            step.stages.iter().map(|stage| &stage.kernel.interface).filter(|interface| !interface.matrices.is_empty())
        {
            if let Some(need) = interface.matrices.iter().find(|need| !need.is_met_by(&self.offer.products)) {
                return Err(format!("the adapter lacks these cooperative matrices: {need}"));
            }
            let width = interface.workgroup_size[0];
            let size = step.subgroup_size.or(self.usual_subgroup_size()).unwrap_or(1);
            if !width.is_multiple_of(size) {
                return Err(format!(
                    "the adapter lacks cooperative matrices in a workgroup {width} wide, which its subgroups of {size} do not fill"
                ));
            }
        }
        Ok(())
    }
}
