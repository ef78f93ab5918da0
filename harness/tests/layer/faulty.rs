//! A Vulkan layer that passes every call on, and injects the fault that `FAULT` names.
//!
//! | `FAULT` | At a dispatch of `FAULTY_WORKGROUPS` |
//! |---|---|
//! | `lose` | The device is lost. |
//! | `hang` | The process hangs. |
//! | `drop` | That dispatch is not recorded. |
//! | `abort` | Nor is any copy until the next submission, as if the command buffer had been aborted. |
//!
//! With `refuse` or `crash`, a module that has a record buffer is refused or ends the process.
//! With `crash-later`, the second such module ends it. With `crash-on-both`, one that checks both bounds and loops does.
//! With any fault, a dispatch of `SPOILING_WORKGROUPS` makes the process hang at a later one of `FAULTY_WORKGROUPS`.
//! With `refuse-draws`, every graphics pipeline is refused. If `MODULES` is a folder, each module is saved there.
//! It adds a second queue, whose work goes to the first; with `busy-queue`, that work never ends.
//! With `hang-compiling`, making a compute pipeline never ends.
//! With `pose-as-gpu`, the device is a discrete GPU. Its steps take the milliseconds that `MANIFEST.times` lists, in turn.
//! If `FAULT_ONCE` is a path, the fault comes only while no file is there, and leaves one.
//!
//! It has no dependencies, so that a test can build it with `rustc` alone.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

type Handle = *mut c_void;
type Function = *const c_void;
type Lookup = unsafe extern "system" fn(Handle, *const c_char) -> Function;

const FAULTY_WORKGROUPS: u32 = 13;
const SPOILING_WORKGROUPS: u32 = 11;
/// The first word of naga's `OpExtInst` that clamps an index, which it leaves out where bounds are checked.
const INDEX_CLAMP: u32 = 7 << 16 | 12;
/// The first word of the loop check's `OpSGreaterThanEqual`.
const LOOP_TEST: u32 = 5 << 16 | 175;
const DISCRETE_GPU: u32 = 2;
const ERROR_DEVICE_LOST: i32 = -4;
const ERROR_UNKNOWN: i32 = -13;
const LOADER_INSTANCE_CREATE_INFO: i32 = 47;
const LOADER_DEVICE_CREATE_INFO: i32 = 48;
const LAYER_LINK_INFO: i32 = 0;

/// How the loader's part of a chain of structures starts.
#[repr(C)]
struct Chained {
    structure_type: i32,
    next: *mut Chained,
    function: i32,
    link: *mut Link,
}

#[repr(C)]
struct Link {
    next: *mut Link,
    instance_lookup: Lookup,
    /// Only in a device's link.
    device_lookup: Lookup,
}

#[repr(C)]
struct ShaderModuleInfo {
    structure_type: i32,
    next: Handle,
    flags: u32,
    bytes: usize,
    code: *const u8,
}

/// How `VkPhysicalDeviceProperties` starts.
#[repr(C)]
struct Properties {
    versions_and_ids: [u32; 4],
    device_type: u32,
}

static NEXT_PROPERTIES: AtomicUsize = AtomicUsize::new(0);
static FIRST_QUEUE: AtomicUsize = AtomicUsize::new(0);
/// The loader keeps its table in an object's first word.
static SECOND_QUEUE: AtomicUsize = AtomicUsize::new(0);
static INSTANCE_LOOKUP: AtomicUsize = AtomicUsize::new(0);
static DEVICE_LOOKUP: AtomicUsize = AtomicUsize::new(0);
/// The next layer's or the driver's functions, for those that this layer stands in for.
static NEXT: Mutex<BTreeMap<CString, usize>> = Mutex::new(BTreeMap::new());
static CHECKED_MODULES: AtomicUsize = AtomicUsize::new(0);
static IS_LOST: AtomicBool = AtomicBool::new(false);
static IS_ABORTED: AtomicBool = AtomicBool::new(false);
static IS_SPOILED: AtomicBool = AtomicBool::new(false);
static IS_REFUSED: AtomicBool = AtomicBool::new(false);

fn is_due(fault: &str) -> bool {
    let is_first = |path| std::fs::File::create_new(path).is_ok();
    std::env::var("FAULT").is_ok_and(|wanted| wanted == fault) && std::env::var_os("FAULT_ONCE").is_none_or(is_first)
}

fn hang_if(is_time: bool) {
    if is_time {
        loop {
            std::thread::park();
        }
    }
}

/// The first of the listed times, which then becomes the last. A software driver's tick is a nanosecond.
fn next_ticks() -> u64 {
    let path = format!("{}.times", std::env::var("VK_DRIVER_FILES").unwrap());
    let times = std::fs::read_to_string(&path).unwrap();
    let (first, rest) = times.split_once(' ').unwrap_or((&times, &times));
    std::fs::write(path, format!("{rest} {first}")).unwrap();
    first.parse::<u64>().unwrap() * 1_000_000
}

/// Defines functions of Vulkan. Each gives what its block does, if anything, and otherwise passes the call on.
macro_rules! intercept {
    ($($name:literal $function:ident($($argument:ident: $ty:ty),*) -> $result:ty $early:block)*) => {
        $(unsafe extern "system" fn $function($($argument: $ty),*) -> $result {
            type Next = unsafe extern "system" fn($($ty),*) -> $result;
            let early: Option<$result> = $early;
            let next = NEXT.lock().unwrap()[$name];
            // SAFETY: it was looked up by this function's name.
            early.unwrap_or_else(|| unsafe { transmute::<usize, Next>(next)($($argument),*) })
        })*

        fn intercepted(name: &CStr) -> Option<Function> {
            let all = [$(($name, $function as Function)),*];
            all.into_iter().find(|(own, _)| *own == name).map(|(_, function)| function)
        }
    };
}

intercept! {
    c"vkCmdDispatch" dispatch(commands: Handle, x: u32, y: u32, z: u32) -> () {
        let is_faulty = x == FAULTY_WORKGROUPS;
        IS_SPOILED.fetch_or(x == SPOILING_WORKGROUPS, Relaxed);
        hang_if(is_faulty && (IS_SPOILED.load(Relaxed) || is_due("hang")));
        IS_LOST.fetch_or(is_faulty && is_due("lose"), Relaxed);
        IS_ABORTED.fetch_or(is_faulty && is_due("abort"), Relaxed);
        (IS_ABORTED.load(Relaxed) || (is_faulty && is_due("drop"))).then_some(())
    }
    c"vkCmdCopyBuffer" copy(commands: Handle, from: u64, to: u64, count: u32, regions: Handle) -> () {
        IS_ABORTED.load(Relaxed).then_some(())
    }
    c"vkCmdUpdateBuffer" update(commands: Handle, buffer: u64, offset: u64, bytes: u64, data: *const u64) -> () {
        None
    }
    c"vkCmdCopyQueryPoolResults"
    timestamps(commands: Handle, pool: u64, first: u32, count: u32, buffer: u64, offset: u64, stride: u64, flags: u32) -> () {
        // SAFETY: a step has two timestamps, and the buffer has room for them.
        is_due("pose-as-gpu").then(|| unsafe { update(commands, buffer, offset, 16, [7, 7 + next_ticks()].as_ptr()) })
    }
    c"vkQueueSubmit" submit(queue: Handle, count: u32, submissions: Handle, fence: u64) -> i32 {
        IS_ABORTED.store(false, Relaxed);
        let first = FIRST_QUEUE.load(Relaxed) as Handle;
        // SAFETY: that is a queue of the same family.
        let pass_on = || if is_due("busy-queue") { 0 } else { unsafe { submit(first, count, submissions, fence) } };
        (queue == SECOND_QUEUE.as_ptr().cast()).then(pass_on)
    }
    c"vkGetDeviceQueue" get_queue(device: Handle, family: u32, index: u32, found: *mut Handle) -> () {
        // SAFETY: `found` is where the caller wants a handle.
        (index == 1).then(|| unsafe {
            get_queue(device, family, 0, found);
            FIRST_QUEUE.store(found.replace(SECOND_QUEUE.as_ptr().cast()) as usize, Relaxed);
        })
    }
    c"vkWaitSemaphores" wait(device: Handle, semaphores: Handle, timeout: u64) -> i32 {
        IS_LOST.load(Relaxed).then_some(ERROR_DEVICE_LOST)
    }
    c"vkCreateShaderModule" module(device: Handle, info: *const ShaderModuleInfo, memory: Handle, made: Handle) -> i32 {
        // SAFETY: Vulkan's rules make this the module's code.
        let code = unsafe { std::slice::from_raw_parts((*info).code, (*info).bytes) };
        if let Some(folder) = std::env::var_os("MODULES") {
            std::fs::write(std::path::Path::new(&folder).join(format!("{}.spv", code.len())), code).unwrap();
        }
        let is_checked = code.windows(18).any(|text| text == b"shadecheck_records");
        let is_later = is_checked && CHECKED_MODULES.fetch_add(1, Relaxed) > 0;
        let has = |first_word: u32| code.chunks(4).any(|word| word == first_word.to_le_bytes());
        let checks_both = is_checked && !has(INDEX_CLAMP) && has(LOOP_TEST);
        if (is_checked && is_due("crash")) || (is_later && is_due("crash-later")) || (checks_both && is_due("crash-on-both")) {
            std::process::abort();
        }
        IS_REFUSED.store(is_checked && is_due("refuse"), Relaxed);
        None
    }
    c"vkCreateComputePipelines"
    pipelines(device: Handle, cache: u64, count: u32, infos: Handle, memory: Handle, made: Handle) -> i32 {
        hang_if(is_due("hang-compiling"));
        IS_REFUSED.load(Relaxed).then_some(ERROR_UNKNOWN)
    }
    c"vkCreateGraphicsPipelines"
    draw_pipelines(device: Handle, cache: u64, count: u32, infos: Handle, memory: Handle, made: Handle) -> i32 {
        is_due("refuse-draws").then_some(ERROR_UNKNOWN)
    }
}

/// This layer's link in the loader's chain, which is moved on for the next layer.
unsafe fn take_link(mut chain: *mut Chained, structure_type: i32) -> *mut Link {
    // SAFETY: the loader puts such a structure in the chain.
    unsafe {
        while (*chain).structure_type != structure_type || (*chain).function != LAYER_LINK_INFO {
            chain = (*chain).next;
        }
        let link = (*chain).link;
        (*chain).link = (*link).next;
        link
    }
}

unsafe extern "system" fn create_instance(info: *mut Chained, allocator: Handle, instance: Handle) -> i32 {
    type Create = unsafe extern "system" fn(*mut Chained, Handle, Handle) -> i32;
    // SAFETY: the loader's protocol for layers.
    unsafe {
        let lookup = (*take_link(info, LOADER_INSTANCE_CREATE_INFO)).instance_lookup;
        INSTANCE_LOOKUP.store(lookup as usize, Relaxed);
        let create = lookup(std::ptr::null_mut(), c"vkCreateInstance".as_ptr());
        transmute::<Function, Create>(create)(info, allocator, instance)
    }
}

unsafe extern "system" fn create_device(
    physical: Handle,
    info: *mut Chained,
    allocator: Handle,
    device: Handle,
) -> i32 {
    type Create = unsafe extern "system" fn(Handle, *mut Chained, Handle, Handle) -> i32;
    // SAFETY: the loader's protocol for layers.
    unsafe {
        let link = take_link(info, LOADER_DEVICE_CREATE_INFO);
        DEVICE_LOOKUP.store((*link).device_lookup as usize, Relaxed);
        let create = ((*link).instance_lookup)(std::ptr::null_mut(), c"vkCreateDevice".as_ptr());
        transmute::<Function, Create>(create)(physical, info, allocator, device)
    }
}

unsafe extern "system" fn device_properties(physical: Handle, properties: *mut Properties) {
    type Get = unsafe extern "system" fn(Handle, *mut Properties);
    // SAFETY: it was looked up by this function's name, and it fills the structure.
    unsafe {
        transmute::<usize, Get>(NEXT_PROPERTIES.load(Relaxed))(physical, properties);
        if is_due("pose-as-gpu") {
            (*properties).device_type = DISCRETE_GPU;
        }
    }
}

#[unsafe(export_name = "vkGetInstanceProcAddr")]
unsafe extern "system" fn instance_function(instance: Handle, name: *const c_char) -> Function {
    // SAFETY: the name ends in a zero, and the word is zero or the next layer's lookup.
    unsafe {
        let next = transmute::<usize, Option<Lookup>>(INSTANCE_LOOKUP.load(Relaxed));
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetInstanceProcAddr" => instance_function as Function,
            b"vkGetDeviceProcAddr" => device_function as Function,
            b"vkCreateInstance" => create_instance as Function,
            b"vkCreateDevice" => create_device as Function,
            b"vkGetPhysicalDeviceProperties" => {
                NEXT_PROPERTIES.store(next.unwrap()(instance, name) as usize, Relaxed);
                device_properties as Function
            }
            _ => next.map_or(std::ptr::null(), |next| next(instance, name)),
        }
    }
}

#[unsafe(export_name = "vkGetDeviceProcAddr")]
unsafe extern "system" fn device_function(device: Handle, name: *const c_char) -> Function {
    // SAFETY: there is a device, so its lookup is known.
    let next = unsafe { transmute::<usize, Lookup>(DEVICE_LOOKUP.load(Relaxed))(device, name) };
    // SAFETY: the name ends in a zero.
    let name = unsafe { CStr::from_ptr(name) };
    if name == c"vkGetDeviceProcAddr" {
        return device_function as Function;
    }
    let Some(own) = intercepted(name).filter(|_| !next.is_null()) else { return next };
    NEXT.lock().unwrap().insert(name.to_owned(), next as usize);
    own
}
