//! What loads, stores and atomics do to unset values.

use super::checker::{Checker, is_wholly_unset, unless_wholly_unset};
use super::marks::Marked;
use super::outputs::Role;
use super::payload::is_payload;
use super::variables::{MAX_VALUE_SCALARS, is_local, large_copy};
use crate::analysis::{Kind, MemoryAccess, Place, can_be_taken_apart, scalars_in};
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Id, Module};
use crate::model::{Check, Result};
use crate::record::Builder;
use crate::rewrite::Progress;
use crate::taint::{Taint, is_any_tainted};

impl Checker {
    fn marks_in(&self, module: &Module, access: &MemoryAccess) -> Option<Marked> {
        is_payload(module, access.operand).then_some(Marked::Payload).or(self.marked.get(&access.pointer.root).copied())
    }

    /// For a load or an atomic. Where it has to see the value, it emits the instruction.
    pub fn load(&mut self, code: &mut Builder, place: &Place, access: &MemoryAccess) -> Result<Progress> {
        let inst = place.inst;
        self.check_uses(code, place, &self.tracker.tainted(inst.ids()))?;
        let has_shadow = self.tracker.shadows.covers(access);
        let mut progress = Progress::Unchanged;
        if let Some(result) = inst.result_id {
            let (ty, marked) = (code.module.type_of(result)?, self.marks_in(code.module, access));
            let taint = match marked {
                Some(marked) if can_be_taken_apart(code.module, ty, MAX_VALUE_SCALARS) => {
                    if !marked.fits(code.module, ty) {
                        let reason = "only numbers of 32 or 64 bits are followed from one stage to the next";
                        code.recorder.add_unchecked(Check::UninitializedRead, place, reason);
                    }
                    self.emit(code, inst);
                    progress = Progress::Changed;
                    Some(marked.find(code, result)?)
                }
                None if has_shadow && scalars_in(code.module, result)? <= MAX_VALUE_SCALARS => {
                    Some(self.tracker.shadows.read(code, place, access)?)
                }
                _ => {
                    let is_copy = |&user: &usize| large_copy(code.module, place.scope, user).is_some();
                    if (has_shadow || marked.is_some()) && !place.scope.users(code.module, result).iter().all(is_copy) {
                        code.recorder.add_unchecked(
                            Check::UninitializedRead,
                            place,
                            "over 32 scalars are read at once",
                        );
                    }
                    None
                }
            };
            taint.into_iter().try_for_each(|taint| self.take_loaded(code, place, access, (result, taint)))?;
        }
        if has_shadow && access.kind == Kind::AtomicWrite {
            self.tracker.shadows.write(code, place, access, None)?;
        }
        Ok(progress)
    }

    /// A load only copies its value. An atomic uses it, unless it is an exchange whose result is dropped.
    fn take_loaded(
        &mut self,
        code: &mut Builder,
        place: &Place,
        access: &MemoryAccess,
        (result, taint): (Id, Taint),
    ) -> Result<()> {
        let name = access.pointer.variable_name(code.module);
        if access.kind == Kind::Read {
            self.tracker.set_taint(result, taint);
            self.origins.extend(name.map(|name| (result, name)));
        } else if place.inst.op() != Op::AtomicExchange || !place.scope.users(code.module, result).is_empty() {
            let happened = is_any_tainted(code, &taint);
            let site = self.raise(code, place, happened)?;
            code.recorder.site(site).variable = name;
            self.note_workgroup_memory(code.recorder, site);
        }
        Ok(())
    }

    pub fn store(&mut self, code: &mut Builder, place: &Place, access: &MemoryAccess) -> Result<()> {
        let value = place.inst.id(1);
        // An address or a stride is used as an index is.
        let placing = [access.operand].into_iter().chain(access.matrix.map(|matrix| matrix.stride));
        self.check_uses(code, place, &self.tracker.tainted(placing))?;
        let is_to_payload = is_payload(code.module, access.operand);
        let is_copied = || [Op::Load, Op::CopyLogical].into_iter().any(|op| place.scope.is_made_by(value, op));
        if is_to_payload && is_copied() && scalars_in(code.module, value)? > MAX_VALUE_SCALARS {
            code.recorder.add_unchecked(
                Check::UninitializedRead,
                place,
                "over 32 scalars are copied to a payload at once",
            );
        }
        let followed = match self.tracker.taint_of(value).cloned() {
            Some(taint) if is_to_payload && place.inst.op() == Op::Store => {
                self.replacements.push((value, Marked::Payload.put_into(code, value, &mut taint.iter())?));
                None
            }
            Some(taint) if self.patch_outputs.contains(&access.pointer.root) => {
                self.replacements.push((value, Marked::Varyings.put_into(code, value, &mut taint.iter())?));
                None
            }
            Some(taint) if !is_local(code.module, access.operand) => self.let_out(code, place, access, taint)?,
            taint => taint,
        };
        let shadows = &self.tracker.shadows;
        self.mesh.iter().try_for_each(|mesh| mesh.copy(code, place, access, shadows))?;
        match large_copy(code.module, place.scope, place.position) {
            Some((source, target)) => shadows.copy(code, source, target),
            None if shadows.covers(access) => shadows.write(code, place, access, followed.as_ref()),
            None => Ok(()),
        }
    }

    /// Makes a site of a store to anything but a local variable. It gives the taint that is to be followed further: what
    /// a later use would report again is not.
    fn let_out(
        &mut self,
        code: &mut Builder,
        place: &Place,
        access: &MemoryAccess,
        taint: Taint,
    ) -> Result<Option<Taint>> {
        let role = self.outputs.iter().find(|output| output.variable == access.pointer.root).map(|output| output.role);
        let is_listed = place.options.every_use_sites.contains(&code.recorder.table.sites.len());
        // A mark cannot tell which parts of the value are unset, so the approximate check stops here.
        let is_to_marks = self.marked.contains_key(&access.pointer.root);
        let is_final = match access.pointer.class {
            StorageClass::Output => self.final_stores.has(code.module, place, access),
            class => is_to_marks || !matches!(class, StorageClass::Private | StorageClass::Workgroup),
        };
        let (happened, followed) = match role {
            // It is the next stage that uses the value, or does not.
            Some(Role::Varying | Role::Unread) if !is_listed => (code.module.boolean(false), Some(taint)),
            _ if is_final => (is_any_tainted(code, &taint), None),
            _ => (is_wholly_unset(code, &taint), Some(unless_wholly_unset(code, &taint)?)),
        };
        let site = self.raise(code, place, happened)?;
        self.require_observable_effect(code, place, site, &[place.inst.id(1)])?;
        code.recorder.site(site).is_approximate |= is_to_marks;
        Ok(followed)
    }
}
