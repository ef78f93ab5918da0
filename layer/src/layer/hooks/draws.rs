//! Work that is not recorded, and is only counted. Its arguments are passed on unread.

use ash::vk;

use crate::layer::session;

macro_rules! counted {
    ($([$($name:expr),+] $function:ident($($argument:ident: $ty:ty),*);)*) => {
        hooks! { |_device, next| $(
            [$($name),+] fn $function(commands: vk::CommandBuffer $(, $argument: $ty)*) {
                session::guarded(|| session::current().tally(|tally| tally.summary.draws += 1));
                next(commands $(, $argument)*)
            }
        )* }
    };
}

counted! {
    [c"vkCmdDraw"]
    draw(a: u32, b: u32, c: u32, d: u32);
    [c"vkCmdDrawIndexed"]
    draw_indexed(a: u32, b: u32, c: u32, d: i32, e: u32);
    [c"vkCmdDrawIndirect"]
    draw_indirect(a: u64, b: u64, c: u32, d: u32);
    [c"vkCmdDrawIndexedIndirect"]
    draw_indexed_indirect(a: u64, b: u64, c: u32, d: u32);
    [c"vkCmdDrawIndirectCount", c"vkCmdDrawIndirectCountKHR"]
    draw_counted(a: u64, b: u64, c: u64, d: u64, e: u32, f: u32);
    [c"vkCmdDrawIndexedIndirectCount", c"vkCmdDrawIndexedIndirectCountKHR"]
    draw_indexed_counted(a: u64, b: u64, c: u64, d: u64, e: u32, f: u32);
    [c"vkCmdDrawMeshTasksEXT"]
    draw_meshes(a: u32, b: u32, c: u32);
    [c"vkCmdDrawMeshTasksIndirectEXT"]
    draw_meshes_indirect(a: u64, b: u64, c: u32, d: u32);
    [c"vkCmdDrawMeshTasksIndirectCountEXT"]
    draw_meshes_counted(a: u64, b: u64, c: u64, d: u64, e: u32, f: u32);
    [c"vkCmdDrawMultiEXT"]
    draw_several(a: u32, b: usize, c: u32, d: u32, e: u32);
    [c"vkCmdDrawMultiIndexedEXT"]
    draw_several_indexed(a: u32, b: usize, c: u32, d: u32, e: u32, f: usize);
    [c"vkCmdExecuteGeneratedCommandsEXT"]
    execute_generated(a: u32, b: usize);
    [c"vkCmdTraceRaysIndirectKHR"]
    trace_rays_indirect(a: usize, b: usize, c: usize, d: usize, e: u64);
    [c"vkCmdTraceRaysIndirect2KHR"]
    trace_rays_indirect_2(a: u64);
    [c"vkCmdTraceRaysKHR"]
    trace_rays(a: usize, b: usize, c: usize, d: usize, e: u32, f: u32, g: u32);
}
