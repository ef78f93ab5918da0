//! The worker's side.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use shadecheck_runner::explain::{self, Order, Reply};
use shadecheck_runner::{Backend, Functions, Gpu, Phase};

use super::{Event, FLAG, Request, Task};
use crate::system::{exit_with_descendants, loaded_driver, take_stdout};

/// Compilers recurse as deeply as a shader nests, and a driver's runs on the caller's stack.
const STACK_BYTES: usize = 64 << 20;

/// For work of the parent's that compiles shaders.
pub fn on_a_large_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let work = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        work.map_err(|error| error.to_string())?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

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

/// The worker's ends of its pipes.
struct Pipes<'a> {
    requests: &'a Receiver<serde_json::Result<Request>>,
    events: RefCell<Box<dyn Write>>,
}

impl Pipes<'_> {
    fn send(&self, event: Event) -> io::Result<()> {
        self.events.borrow_mut().write_all(format!("\n{}\n", serde_json::to_string(&event)?).as_bytes())
    }
}

impl explain::Parent for Pipes<'_> {
    fn progress(&self, phase: Phase) {
        _ = self.send(Event::Phase(phase));
    }

    fn next_order(&self) -> Option<Order> {
        if let Ok(Ok(Request::Order(order))) = self.requests.recv() { Some(order) } else { None }
    }

    fn reply(&self, reply: Reply) {
        _ = self.send(Event::Reply(Box::new(reply)));
    }
}

fn serve(task: &[u8], requests: &Receiver<serde_json::Result<Request>>, functions: &Functions) -> io::Result<()> {
    let pipes = Pipes { requests, events: RefCell::new(Box::new(take_stdout()?)) };
    let gpu = match serde_json::from_slice(task)? {
        Task::ListAdapters(choice) => return pipes.send(Event::Adapters(choice.list())),
        Task::RunTests(choice) => match Gpu::open(&choice) {
            Ok(gpu) => gpu,
            Err(message) => return pipes.send(Event::Opened(Err(message))),
        },
    };
    let mut adapter = gpu.adapter().clone();
    adapter.library = loaded_driver().filter(|_| adapter.backend == Backend::Vulkan).unwrap_or_default();
    pipes.send(Event::Opened(Ok(adapter)))?;
    for request in requests {
        match request? {
            Request::Run(test, mut options) => {
                options.functions = functions.clone();
                let verdict =
                    shadecheck_runner::run(&test, &options, &gpu, &mut |phase| _ = pipes.send(Event::Phase(phase)));
                pipes.send(Event::Done(Box::new(verdict)))?;
            }
            Request::Explain(test, options) => explain::serve(&test, &options, &gpu, &pipes),
            Request::Order(_) | Request::EndOfOrders => return Err(io::Error::other("an order has come for no test")),
        }
    }
    Ok(())
}
