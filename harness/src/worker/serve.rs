//! The worker's side.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use shadecheck_runner::{Backend, Functions, Gpu};

use super::{Event, FLAG, Request, Task};
use crate::system::{exit_with_descendants, loaded_driver, take_stdout};

/// Compilers recurse as deeply as a shader nests, and a driver's runs on the caller's stack.
const STACK_BYTES: usize = 64 << 20;

/// Never returns in a process that was started as a worker.
pub fn serve_if_asked(functions: Functions) {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return;
    }
    let task = arguments.next().unwrap_or_default();
    let (sender, requests) = channel();
    // Input ends when the parent does, however it ends and whatever the driver is doing.
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            _ = sender.send(serde_json::from_str(&line));
        }
        exit_with_descendants()
    });
    let serving = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || serve(task.as_encoded_bytes(), &requests, &functions));
    match serving.map(thread::JoinHandle::join) {
        Ok(Ok(Ok(()))) => std::process::exit(0),
        Ok(Ok(Err(error))) | Err(error) => eprintln!("{error}"),
        Ok(Err(_already_printed)) => {}
    }
    std::process::exit(101)
}

fn serve(task: &[u8], requests: &Receiver<serde_json::Result<Request>>, functions: &Functions) -> io::Result<()> {
    let mut parent = take_stdout()?;
    let mut send = |event: Event| parent.write_all(format!("\n{}\n", serde_json::to_string(&event)?).as_bytes());
    let gpu = match serde_json::from_slice(task)? {
        Task::ListAdapters(choice) => return send(Event::Adapters(choice.list())),
        Task::RunTests(choice) => match Gpu::open(&choice) {
            Ok(gpu) => gpu,
            Err(message) => return send(Event::Opened(Err(message))),
        },
    };
    let mut adapter = gpu.adapter().clone();
    adapter.library = loaded_driver().filter(|_| adapter.backend == Backend::Vulkan).unwrap_or_default();
    send(Event::Opened(Ok(adapter)))?;
    for request in requests {
        let Request { test, mut options } = request?;
        options.functions = functions.clone();
        let verdict = shadecheck_runner::run(&test, &options, &gpu, &mut |progress| _ = send(Event::Phase(progress)));
        send(Event::Done(Box::new(verdict)))?;
    }
    Ok(())
}
