//! The time and the memory that a worker uses, together with the compilers that it has started.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

static CORES: LazyLock<u32> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32));

/// What the scheduler has given one thread.
#[derive(Clone, Copy, Default)]
struct Scheduled {
    running: Duration,
    /// Ready to run, but with no processor free.
    waiting: Duration,
}

#[derive(Default)]
struct Sample {
    resident_bytes: u64,
    threads: HashMap<i32, Scheduled>,
}

/// Follows one process group through one phase of a test.
pub struct Meter {
    group: system::Group,
    began: Instant,
    sampled: Instant,
    /// Absent until the first sample, before which all time is charged.
    threads: Option<HashMap<i32, Scheduled>>,
    /// The sum over all threads since the first sample, and when that was.
    total: (Scheduled, Instant),
    pub resident_bytes: u64,
}

impl Meter {
    pub fn start(leader: u32, began: Instant) -> Self {
        let total = (Scheduled::default(), began);
        Self { group: system::Group::new(leader), began, sampled: began, threads: None, total, resident_bytes: 0 }
    }

    /// Takes a sample if the latest is `interval` old. That takes time too, and most phases are over sooner.
    pub fn update(&mut self, interval: Duration) {
        if self.sampled.elapsed() < interval {
            return;
        }
        let Sample { resident_bytes, threads } = self.group.sample();
        (self.resident_bytes, self.sampled) = (resident_bytes, Instant::now());
        let (total, since) = &mut self.total;
        match &self.threads {
            None => *since = self.sampled,
            Some(earlier) => {
                for (id, now) in &threads {
                    let before = earlier.get(id).copied().unwrap_or_default();
                    total.running += now.running.saturating_sub(before.running);
                    total.waiting += now.waiting.saturating_sub(before.waiting);
                }
            }
        }
        self.threads = Some(threads);
    }

    /// How long the phase would have taken so far with the machine to itself.
    pub fn charged(&self) -> Duration {
        let (total, since) = self.total;
        self.began.elapsed().saturating_sub(time_lost_to_others(self.sampled - since, total, *CORES))
    }
}

/// Threads that wait for one another's processors lose nothing, since they would on an idle machine too.
fn time_lost_to_others(elapsed: Duration, Scheduled { running, waiting }: Scheduled, cores: u32) -> Duration {
    let wanted = running + waiting;
    if wanted <= elapsed || elapsed.is_zero() {
        return waiting.min(elapsed);
    }
    let available = wanted.min(elapsed * cores);
    elapsed.mul_f64(1.0 - running.div_duration_f64(available).min(1.0))
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::time::Duration;

    use procfs::process::Process;

    use super::{Sample, Scheduled};

    pub struct Group {
        leader: i32,
        /// For each process that has been seen, whether it belongs.
        is_member: HashMap<i32, bool>,
    }

    impl Group {
        pub fn new(leader: u32) -> Self {
            Self { leader: leader.cast_signed(), is_member: HashMap::new() }
        }

        pub fn sample(&mut self) -> Sample {
            let belongs = |id| Process::new(id).and_then(|it| it.stat()).is_ok_and(|stat| stat.pgrp == self.leader);
            let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
            let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            self.is_member =
                ids.map(|id| (id, self.is_member.get(&id).copied().unwrap_or_else(|| belongs(id)))).collect();
            let mut sample = Sample::default();
            for process in
                self.is_member.iter().filter(|(_, is_member)| **is_member).flat_map(|(&id, _)| Process::new(id))
            {
                // Mapped files, such as the driver's own code, are left out.
                let own = process.status().map(|it| [it.rssanon, it.rssshmem, it.vmswap]).unwrap_or_default();
                sample.resident_bytes += own.into_iter().flatten().sum::<u64>() << 10;
                sample.threads.extend(process.tasks().into_iter().flatten().flatten().filter_map(|thread| {
                    let stat = thread.schedstat().ok()?;
                    let [running, waiting] = [stat.sum_exec_runtime, stat.run_delay].map(Duration::from_nanos);
                    Some((thread.tid, Scheduled { running, waiting }))
                }));
            }
            sample
        }
    }
}

/// Elsewhere nothing is known: all time is charged, and memory has no limit.
#[cfg(not(target_os = "linux"))]
mod system {
    pub struct Group;

    impl Group {
        pub fn new(_leader: u32) -> Self {
            Self
        }

        pub fn sample(&mut self) -> super::Sample {
            super::Sample::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of ten seconds on two cores.
    fn lost(running: f64, waiting: f64) -> f64 {
        let [running, waiting] = [running, waiting].map(Duration::from_secs_f64);
        time_lost_to_others(Duration::from_secs(10), Scheduled { running, waiting }, 2).as_secs_f64()
    }

    #[test]
    fn waiting_for_other_processes_is_not_charged() {
        assert_eq!(lost(2.5, 7.5), 7.5);
        assert_eq!(lost(5.0, 15.0), 7.5);
        assert_eq!(lost(1.0, 3.0), 3.0);
    }

    #[test]
    fn a_hang_is_charged_whether_it_sleeps_or_spins_in_many_threads() {
        assert_eq!(lost(0.0, 0.0), 0.0);
        assert_eq!(lost(10.0, 0.0), 0.0);
        assert_eq!(lost(20.0, 140.0), 0.0);
    }
}
