//! `shadecheck record`.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use shadecheck_layer::spool::{INTACT_FILE, Settings};
use shadecheck_runner::Converter;

use crate::interrupt;
use crate::outputs::OutputFolder;
use crate::record::{
    CaseWriter, Grouping, Process, Replayer, Tally, conclude, exit_code, launch, list, processes, replay_options, tell,
};
use crate::session::scratch_folder;
use crate::system::remove_after_exit;
use crate::worker::WorkerSetup;

#[derive(Args)]
pub struct Record {
    /// A new or empty folder for the cases
    #[arg(short, long, value_name = "FOLDER", required_unless_present = "list")]
    output: Option<PathBuf>,
    /// Only list the draws and dispatches, with their positions and their pipelines' names
    #[arg(long, conflicts_with_all = ["output", "name", "at", "each", "chain", "frame"])]
    list: bool,
    /// Make one case of all of frame N. Frames count from 1, and each ends with a present
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), conflicts_with_all = ["name", "at", "each", "chain"])]
    frame: Option<u64>,
    /// Take only the work of pipelines whose name contains TEXT; may be repeated
    #[arg(long, value_name = "TEXT")]
    name: Vec<String>,
    /// Take the draws and dispatches at these positions, such as 7 or 3-5,9
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = positions)]
    at: Vec<RangeInclusive<u64>>,
    /// How many draws or dispatches to take of each pipeline [default: 1, or with --at or --chain all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    each: Option<u64>,
    /// Make one case, with a step for each draw or dispatch that is taken
    #[arg(long)]
    chain: bool,
    /// The relative tolerance of floats; 0 makes every value and picture exact [default: 0.001, or with 16-bit floats 0.01]
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    tolerance: Option<f64>,
    /// The most that one draw or dispatch may bind
    #[arg(long, value_name = "MIB", default_value_t = 64, value_parser = clap::value_parser!(u64).range(1..=1024))]
    max_case_mib: u64,
    /// The most that is copied from one process in all
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = clap::value_parser!(u64).range(1..=1 << 20))]
    max_total_mib: u64,
    /// Run the program, and the replay, on this Vulkan driver
    #[arg(long, value_name = "ICD.json")]
    driver: Option<PathBuf>,
    /// Write the cases without trying them
    #[arg(long)]
    no_replay: bool,
    /// The program and its arguments, after `--`
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

fn positions(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
    range.filter(|range| *range.start() > 0 && !range.is_empty()).ok_or("write it like 7 or 3-5, counting from 1")
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..1.0).contains(number)).ok_or("give a number from 0 up to 1")
}

impl Record {
    pub fn run(self) -> Result<ExitCode, String> {
        WorkerSetup::of_driver(self.driver.as_deref(), None)?;
        let mut output = self.output.as_deref().map(OutputFolder::claim).transpose()?;
        let scratch = scratch_folder()?;
        let unusable = |error: std::io::Error| format!("cannot use the temporary folder: {error}");
        let folder = std::path::absolute(scratch.path()).map_err(unusable)?;
        let _until_exit = remove_after_exit(&folder).map_err(unusable)?;
        let settings = self.settings(folder.join("spool"));
        let intact = settings.spool.join(INTACT_FILE);
        std::fs::create_dir(&settings.spool).and_then(|()| std::fs::write(&intact, "")).map_err(unusable)?;
        interrupt::watch(|| {});
        let status = launch(&self.program, &settings, self.driver.as_deref(), &folder)?;
        let processes = processes(&settings.spool).map_err(unusable)?;
        if !status.success() {
            tell(format!("shadecheck: the program failed ({status})"));
        }
        let lack = match &mut output {
            _ if processes.is_empty() => intact.exists().then(|| "the program loaded no Vulkan layer".to_owned()),
            Some(output) => self.write_cases(&processes, output, &folder)?,
            None => {
                processes.iter().for_each(list);
                None
            }
        };
        let errors: Vec<&String> = processes.iter().flat_map(|process| &process.summary.errors).collect();
        errors.iter().for_each(|error| tell(format!("shadecheck: an error in the layer: {error}")));
        if !intact.exists() {
            let place = std::env::temp_dir();
            return Err(format!(
                "the recording is incomplete, since {} could not be written to; make room, or set TMPDIR",
                place.display()
            ));
        }
        lack.iter().for_each(|why| tell(format!("error: NOTHING WAS RECORDED: {why}")));
        Ok(if status.success() && (lack.is_some() || !errors.is_empty()) {
            ExitCode::FAILURE
        } else {
            exit_code(status).into()
        })
    }

    /// If there is none, says why.
    fn write_cases(
        &self,
        processes: &[Process],
        output: &mut OutputFolder,
        scratch: &Path,
    ) -> Result<Option<String>, String> {
        let mut writer = CaseWriter {
            converter: Converter::new(output.path(), replay_options(scratch), self.tolerance)?,
            output,
            replayer: Replayer::new(self.driver.as_deref(), scratch),
            verifies: !self.no_replay,
            program: Path::new(&self.program[0]),
            grouping: self.frame.map_or(if self.chain { Grouping::Chain } else { Grouping::Single }, Grouping::Frame),
            // Discovery would pass over these.
            names: ["shadecheck", "cargo"].map(str::to_owned).into(),
            texts: Default::default(),
            tally: Tally::default(),
            latest: None,
        };
        processes.iter().try_for_each(|process| writer.write_all(process))?;
        let CaseWriter { tally, output, .. } = writer;
        conclude(processes, &tally, output.path());
        let presents = processes.iter().map(|process| process.summary.presents).max().unwrap_or(0);
        Ok((tally.cases == 0).then(|| match self.frame {
            _ if !tally.refused.is_empty() => "all that was chosen is listed above, with the reasons".to_owned(),
            Some(frame) if frame > presents.max(1) => {
                format!("there is no frame {frame}, since the program has only {}", presents.max(1))
            }
            Some(frame) => format!("nothing is drawn or dispatched in frame {frame}"),
            None if self.name.is_empty() && self.at.is_empty() => {
                "the program submitted no draw and no dispatch, or only empty ones".to_owned()
            }
            None => "no draw or dispatch was chosen; --list shows their names and positions".to_owned(),
        }))
    }

    fn settings(&self, spool: PathBuf) -> Settings {
        Settings {
            spool,
            names: self.name.clone(),
            positions: self.at.clone(),
            each: self.each.unwrap_or(if self.chain || !self.at.is_empty() { u64::MAX } else { 1 }),
            frame: self.frame,
            only_lists: self.list,
            max_case_bytes: self.max_case_mib << 20,
            max_total_bytes: self.max_total_mib << 20,
        }
    }
}
