//! Process control: all the code that differs between operating systems.

#[cfg(unix)]
#[allow(unsafe_code)]
mod system {
    use std::fs::File;
    use std::io::{self, Write};
    use std::os::fd::AsFd;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Child, Command, ExitStatus};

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

    /// Makes the process lead a group, so that the compilers that it starts end with it.
    pub fn isolate(command: &mut Command) {
        command.process_group(0);
    }

    /// `child` must not have been waited for, or its id could be another process's by now.
    pub fn kill_with_descendants(child: &mut Child) {
        // SAFETY: a system call that takes no pointer.
        unsafe { libc::killpg(child.id().cast_signed(), libc::SIGKILL) };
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
        let mut drivers: Vec<&str> = files.filter(|file| is_vulkan_driver(file)).collect();
        drivers.dedup();
        if let [only] = drivers[..] { Some(only.to_owned()) } else { None }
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
mod system {
    use std::io::{self, Write};
    use std::os::windows::process::CommandExt;
    use std::process::{Child, Command, ExitStatus, Stdio};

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

    pub fn isolate(command: &mut Command) {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }

    fn kill_tree(id: u32) {
        _ = Command::new("taskkill")
            .args(["/F", "/T", "/PID", &id.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
    }

    pub fn kill_with_descendants(child: &mut Child) {
        kill_tree(child.id());
        _ = child.kill();
    }

    pub fn exit_with_descendants() -> ! {
        kill_tree(std::process::id());
        std::process::abort()
    }

    pub fn respecting_nohup(install: impl FnOnce()) {
        install();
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

pub(super) use system::{
    exit_with_descendants, is_elevated, isolate, kill_with_descendants, loaded_driver, take_stdout, was_killed,
};
pub use system::{respecting_nohup, shell, signal_of};
