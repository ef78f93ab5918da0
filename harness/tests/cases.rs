//! The project's own suite, run as any user's is.

fn main() {
    shadecheck::main("../cases");
}
