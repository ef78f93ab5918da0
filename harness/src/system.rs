//! Process control: all the code that differs between operating systems.

#[cfg(unix)]
#[allow(unsafe_code)]
mod platform {
    use std::fs::File;
    use std::io::{self, Write};
    use std::os::fd::AsFd;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::path::Path;
    use std::process::{Command, ExitStatus, Stdio};

    use itertools::Itertools;
    use process_wrap::std::{CommandWrap, ProcessGroup};

    /// Makes the process lead a group, so that the compilers that it starts end with it.
    pub fn isolate(command: &mut CommandWrap) {
        command.wrap(ProcessGroup::leader());
    }

    pub fn was_killed(status: ExitStatus) -> bool {
        matches!(status.signal(), Some(libc::SIGKILL | libc::SIGTERM))
    }

    pub fn signal_of(status: ExitStatus) -> Option<i32> {
        status.signal()
    }

    /// Whether Vulkan's loader ignores the variables that name a driver. Here being root is not enough.
    pub fn is_elevated() -> bool {
        // SAFETY: system calls that take no pointer.
        unsafe { libc::geteuid() != libc::getuid() || libc::getegid() != libc::getgid() }
    }

    pub fn exit_with_descendants() -> ! {
        // SAFETY: system calls that take no pointer. Only a group that this process leads is ended.
        unsafe {
            libc::killpg(libc::getpid(), libc::SIGKILL);
            libc::_exit(1)
        }
    }

    /// Runs `install`, but goes on ignoring a hangup if the process was started so.
    pub fn respecting_nohup(install: impl FnOnce()) {
        // SAFETY: ignoring a signal runs no code.
        let ignore_hangup = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
        let was_ignored = ignore_hangup() == libc::SIG_IGN;
        install();
        if was_ignored {
            ignore_hangup();
        }
    }

    /// Has `folder` removed once the result is dropped, or this process has ended in any way.
    pub fn remove_after_exit(folder: &Path) -> io::Result<impl Sized + use<>> {
        const SCRIPT: &str = r#"exec 3<&0; (read -r _ <&3; rm -rf -- "$0" || rm -rf -- "$0") &"#;
        let mut command = shell(SCRIPT);
        command.arg(folder).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut starter = command.process_group(0).spawn()?;
        let pipe = starter.stdin.take();
        starter.wait().map(|_| pipe)
    }

    /// From now on a descendant whose parent ends becomes a child of this process.
    pub fn adopt_orphans() {
        #[cfg(target_os = "linux")]
        // SAFETY: a system call that takes no pointer.
        unsafe {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1)
        };
    }

    /// Collects the children that have ended, whoever started them. Tells whether any is left.
    pub fn has_running_children() -> bool {
        // SAFETY: the status may be null.
        let mut ended = std::iter::repeat_with(|| unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) });
        ended.find(|&id| id <= 0) == Some(0)
    }

    pub fn shell(line: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", line]);
        command
    }

    /// The file of the Vulkan driver in this process, if there is just one and the system says.
    pub fn loaded_driver() -> Option<String> {
        let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
        let is_code = |line: &&str| line.contains(" r-xp ");
        let files = maps.lines().filter(is_code).filter_map(|line| Some(&line[line.find('/')?..]));
        files.filter(|file| is_vulkan_driver(file)).all_equal_value().ok().map(str::to_owned)
    }

    fn is_vulkan_driver(file: &str) -> bool {
        let Ok(file) = std::ffi::CString::new(file) else { return false };
        // SAFETY: both texts end in a zero. Nothing new is loaded, and the symbol is not called.
        unsafe {
            let library = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if library.is_null() {
                return false;
            }
            let entry = libc::dlsym(library, c"vk_icdGetInstanceProcAddr".as_ptr());
            libc::dlclose(library);
            !entry.is_null()
        }
    }

    /// Takes standard output for the caller alone. What a driver prints goes to standard error.
    pub fn take_stdout() -> io::Result<impl Write> {
        let own = io::stdout().as_fd().try_clone_to_owned()?;
        // SAFETY: both descriptors are open, and nothing holds a buffer for the first.
        unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
        Ok(File::from(own))
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io::{self, Write};
    use std::os::windows::process::CommandExt;
    use std::process::{Command, ExitStatus, Stdio};

    use process_wrap::std::{CommandWrap, CreationFlags, JobObject};

    pub fn isolate(command: &mut CommandWrap) {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        command.wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP)).wrap(JobObject);
    }

    /// Windows does not tell a kill from any other exit.
    pub fn was_killed(_: ExitStatus) -> bool {
        false
    }

    pub fn signal_of(_: ExitStatus) -> Option<i32> {
        None
    }

    /// The loader goes by the integrity level. These are the labels of the high one and the system's.
    pub fn is_elevated() -> bool {
        let system = std::path::PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_default());
        let said = Command::new(system.join("System32/whoami.exe")).arg("/groups").output();
        let groups = String::from_utf8_lossy(&said.map(|said| said.stdout).unwrap_or_default()).into_owned();
        ["S-1-16-12288", "S-1-16-16384"].iter().any(|label| groups.contains(label))
    }

    pub fn exit_with_descendants() -> ! {
        let id = std::process::id().to_string();
        _ = Command::new("taskkill")
            .args(["/F", "/T", "/PID", &id])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
        std::process::abort()
    }

    pub fn respecting_nohup(install: impl FnOnce()) {
        install();
    }

    /// This and the next two serve `record`, which needs Linux.
    pub fn remove_after_exit(_: &std::path::Path) -> io::Result<()> {
        Ok(())
    }

    pub fn adopt_orphans() {}

    pub fn has_running_children() -> bool {
        false
    }

    pub fn shell(line: &str) -> Command {
        let mut command = Command::new("cmd");
        command.arg("/C").raw_arg(line);
        command
    }

    pub fn loaded_driver() -> Option<String> {
        None
    }

    pub fn take_stdout() -> io::Result<impl Write> {
        Ok(io::stdout())
    }
}

pub use self::platform::*;
