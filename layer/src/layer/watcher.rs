//! A thread that saves what has been taken while the program waits, hangs or crashes.
//!
//! A signal's handler may do next to nothing, so it only holds the crashing thread while this one works.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use crate::layer::capture::Submissions;
use crate::layer::device::Device;
use crate::layer::session;

const CRASHES: [c_int; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];
const NAP: Duration = Duration::from_millis(20);
const NAPS_BETWEEN_SUMMARIES: u32 = 5;
/// The crashing thread may hold a lock that the rescue needs.
const MOST_NAPS_IN_A_CRASH: u32 = 250;

static WANTS_RESCUE: AtomicBool = AtomicBool::new(false);
static EARLIER_HANDLERS: OnceLock<[libc::sigaction; CRASHES.len()]> = OnceLock::new();

static WATCHED_PROCESS: AtomicU32 = AtomicU32::new(0);

/// A forked child inherits the handlers, but neither the thread nor the right to the files.
fn is_a_fork() -> bool {
    std::process::id() != WATCHED_PROCESS.load(SeqCst)
}

pub(crate) fn start() {
    WATCHED_PROCESS.store(std::process::id(), SeqCst);
    // SAFETY: the thread starts with every signal blocked, so that none of the program's goes to it. The handlers
    // stay valid, since the library is never unloaded.
    unsafe {
        let [mut all, mut own]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut own);
        _ = std::thread::Builder::new().name("shadecheck".into()).spawn(watch);
        libc::pthread_sigmask(libc::SIG_SETMASK, &own, std::ptr::null_mut());
        libc::atexit(on_exit);
        let handlers = EARLIER_HANDLERS.get_or_init(|| {
            CRASHES.map(|signal| {
                let mut earlier = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut earlier);
                earlier
            })
        });
        for (signal, earlier) in
            CRASHES.into_iter().zip(handlers).filter(|(_, earlier)| earlier.sa_sigaction != libc::SIG_IGN)
        {
            let flags = earlier.sa_flags | libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(
                signal,
                &libc::sigaction { sa_sigaction: on_crash as *const () as usize, sa_flags: flags, ..*earlier },
                std::ptr::null_mut(),
            );
        }
    }
}

fn watch() {
    for nap in (0..NAPS_BETWEEN_SUMMARIES).cycle() {
        std::thread::sleep(NAP);
        let is_crashing = WANTS_RESCUE.load(SeqCst);
        if is_crashing {
            session::HAS_UNSAVED_WORK.store(false, SeqCst);
        }
        for device in Device::all() {
            let look = if is_crashing { Submissions::rescue } else { Submissions::look_for_hangs };
            device.with(|state| look(&mut state.submissions, &state.objects));
        }
        if is_crashing || nap == 0 {
            session::write_summary();
        }
        if is_crashing {
            WANTS_RESCUE.store(false, SeqCst);
        }
    }
}

/// The driver may be shutting down, so nothing is asked of it.
extern "C" fn on_exit() {
    if is_a_fork() {
        return;
    }
    for device in Device::all() {
        device.with(|state| state.submissions.save_finished_without_fences());
    }
    session::write_summary();
}

extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // Some runtimes take such signals all the time, and go on.
    WANTS_RESCUE.fetch_or(session::HAS_UNSAVED_WORK.load(SeqCst) && !is_a_fork(), SeqCst);
    (0..MOST_NAPS_IN_A_CRASH).take_while(|_| WANTS_RESCUE.load(SeqCst)).for_each(|_| std::thread::sleep(NAP));
    let earlier = CRASHES.iter().zip(EARLIER_HANDLERS.get().into_iter().flatten()).find(|(own, _)| **own == signal);
    // SAFETY: the earlier handler is called as its flags say. With none, the signal comes again once this returns.
    unsafe {
        match earlier.map(|(_, earlier)| (earlier.sa_sigaction, earlier.sa_flags & libc::SA_SIGINFO)) {
            None | Some((libc::SIG_DFL, _)) => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            Some((handler, 0)) => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
            Some((handler, _)) => {
                std::mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                )
            }
        }
    }
}
