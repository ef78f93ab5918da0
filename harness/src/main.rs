//! The `shadecheck` command.

fn main() -> std::process::ExitCode {
    shadecheck::command_line()
}
