//! Tells from the environment whether a launcher started this process, and which MPI libraries suit it.

use std::collections::BTreeMap;
use std::{env, process};

use spmd_os::process::ProcessId;

use crate::Abi;

/// What started this process as one rank of a job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launcher {
    /// As a sentence calls it.
    pub name: String,
    pub rank: Option<usize>,
    pub size: Option<usize>,
    /// The rank among those on this host.
    pub local_rank: Option<usize>,
    /// The ABIs of the libraries that it can start, the likeliest first.
    pub(crate) abis: Vec<Abi>,
    /// The one library to try, if the user has named one.
    pub(crate) library: Option<String>,
    local_size: Option<usize>,
}

/// Why this process cannot be a rank of the job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub message: String,
    pub notes: Vec<String>,
    pub help: String,
}

pub(crate) const LIBRARY: &str = "SPMD_MPI_LIBRARY";
const BACKEND: &str = "SPMD_BACKEND";

/// A launcher, and the variables in which it gives the rank, the size and the rank on the host.
struct KnownLauncher {
    name: Option<&'static str>,
    rank: &'static str,
    size: Option<&'static str>,
    local_rank: Option<&'static str>,
}

const OPEN_MPI: KnownLauncher = KnownLauncher::by("OMPI_COMM_WORLD_RANK").named(
    "Open MPI's launcher",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK",
);
const SRUN: KnownLauncher =
    KnownLauncher::by("SLURM_PROCID").named("`srun`", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID");
/// With `-pmi-port` it uses the second.
const HYDRA: [KnownLauncher; 2] = [
    KnownLauncher::by("PMI_RANK").named("MPICH's launcher", "PMI_SIZE", "MPI_LOCALRANKID"),
    KnownLauncher::by("PMI_ID").named("MPICH's launcher", "PMI_SIZE", "MPI_LOCALRANKID"),
];
const OTHERS: &[KnownLauncher] = &[
    KnownLauncher::by("MV2_COMM_WORLD_RANK").named(
        "MVAPICH's launcher",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
    ),
    KnownLauncher::by("FLUX_TASK_RANK").named("Flux", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"),
    KnownLauncher::by("JSM_NAMESPACE_RANK").named(
        "`jsrun`",
        "JSM_NAMESPACE_SIZE",
        "JSM_NAMESPACE_LOCAL_RANK",
    ),
    KnownLauncher {
        size: Some("PMI_SIZE"),
        local_rank: Some("PALS_LOCAL_RANKID"),
        ..KnownLauncher::by("PMI_RANK")
    },
    KnownLauncher { size: Some("MPIRUN_NPROCS"), ..KnownLauncher::by("MPIRUN_RANK") },
    KnownLauncher { local_rank: Some("PALS_LOCAL_RANKID"), ..KnownLauncher::by("PALS_RANKID") },
    KnownLauncher::by("PMIX_RANK"),
    KnownLauncher::by("PMI_ID"),
    KnownLauncher::by("ALPS_APP_PE"),
];

/// What Slurm started as the task that this process is, or descends from.
#[derive(Clone, Copy)]
enum SlurmTask {
    Program,
    BatchScript,
    /// A terminal's shell, or a process that cannot be found.
    Other,
}

struct Environment(BTreeMap<String, String>);

impl Launcher {
    /// `None` if the ranks are to be threads of this process.
    pub fn detect() -> Result<Option<Launcher>, Refusal> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
        };
        let environment = Environment(env::vars_os().map(text).collect());
        let task = environment.get("SLURM_TASK_PID").and_then(|id| id.parse().ok());
        Launcher::from_environment(&environment, task.map_or(SlurmTask::Other, SlurmTask::of))
    }

    /// Whether all that the launcher says fits a job of one rank.
    pub fn is_alone(&self) -> bool {
        self.size.or(self.local_size) == Some(1) && self.rank == Some(0)
    }

    fn from_environment(environment: &Environment, task: SlurmTask) -> Result<Option<Launcher>, Refusal> {
        let forced = match environment.get(BACKEND) {
            Some("threads") => return Ok(None),
            None => false,
            Some("mpi") => true,
            Some(other) => {
                let message = format!("`{BACKEND}` is `{other}`, which is no back end");
                return Err(Refusal::new(message, "set it to `threads` or `mpi`, or leave it out"));
            }
        };
        // `mpiexec` may itself run in a step of Slurm's, whose variables its ranks then inherit.
        let local_size = environment.number("MPI_LOCALNRANKS");
        let hydra = local_size.and_then(|_| HYDRA.iter().find_map(|known| environment.read(known)));
        let (found, abis) = match (environment.read(&OPEN_MPI), hydra) {
            (Some(open_mpi), _) => (Some(open_mpi), vec![Abi::OpenMpi, Abi::Standard]),
            (_, Some(hydra)) => (Some(Launcher { local_size, ..hydra }), vec![Abi::Mpich, Abi::Standard]),
            _ if environment.get("PMIX_RANK").is_some() => {
                (environment.other_launcher(task, forced), vec![Abi::OpenMpi, Abi::Mpich, Abi::Standard])
            }
            _ => (environment.other_launcher(task, forced), vec![Abi::Mpich, Abi::OpenMpi, Abi::Standard]),
        };
        let unnamed = || forced.then(|| Launcher { name: "the launcher".into(), ..Launcher::default() });
        let library = environment.get(LIBRARY).map(str::to_owned);
        Ok(found.or_else(unnamed).map(|found| Launcher { abis, library, ..found }))
    }
}

impl Refusal {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Refusal {
        Refusal { message: message.into(), notes: Vec::new(), help: help.into() }
    }
}

impl KnownLauncher {
    const fn by(rank: &'static str) -> KnownLauncher {
        KnownLauncher { name: None, rank, size: None, local_rank: None }
    }

    const fn named(self, name: &'static str, size: &'static str, local_rank: &'static str) -> KnownLauncher {
        KnownLauncher { name: Some(name), size: Some(size), local_rank: Some(local_rank), ..self }
    }
}

impl SlurmTask {
    fn of(id: u32) -> SlurmTask {
        let task = ProcessId(id);
        if task.programs().any(|program| program.ends_with("slurm_script")) {
            SlurmTask::BatchScript
        } else if id == process::id() || task.leads_session() == Some(false) {
            SlurmTask::Program
        } else {
            SlurmTask::Other
        }
    }
}

impl Environment {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok()
    }

    fn read(&self, known: &KnownLauncher) -> Option<Launcher> {
        Some(Launcher {
            rank: Some(self.number(known.rank)?),
            size: known.size.and_then(|name| self.number(name)),
            local_rank: known.local_rank.and_then(|name| self.number(name)),
            name: known.name.map_or_else(|| format!("the launcher that set `{}`", known.rank), str::to_owned),
            ..Launcher::default()
        })
    }

    /// `srun`, or a launcher that may have been started inside one of its steps.
    fn other_launcher(&self, task: SlurmTask, forced: bool) -> Option<Launcher> {
        let mut others = OTHERS.iter().filter_map(|known| Some((known.rank, self.read(known)?)));
        let Some(step) = self.read(&SRUN).filter(|step| step.size.is_some()) else {
            return others.next().map(|(_, other)| other);
        };
        // Slurm sets some of the others' variables too, but only to its own numbers and in a namespace of its own.
        let is_slurms_namespace = self.get("PMIX_NAMESPACE").is_none_or(|name| name.starts_with("slurm."));
        let inner = others.find(|(variable, other)| {
            other.rank != step.rank
                || other.size.is_some() && other.size != step.size
                || *variable == "PMIX_RANK" && !is_slurms_namespace
        });
        if let Some((_, inner)) = inner {
            return Some(inner);
        }
        // The shell of `srun --pty` is a step's first task. All that is started from it inherits that step's
        // variables, and only a new step replaces them; `SLURM_PTY_PORT` stays even then.
        let is_inherited = match task {
            SlurmTask::Program => false,
            SlurmTask::BatchScript => true,
            SlurmTask::Other => step.rank == Some(0) && self.get("SLURM_PTY_PORT").is_some(),
        };
        // A step of one task is how Slurm gives a threaded program its cores.
        (forced || !is_inherited && !step.is_alone()).then_some(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHELL: &str = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4000 PMI_RANK=0 PMI_SIZE=4";

    fn detect(variables: &str, task: SlurmTask) -> Option<Launcher> {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let environment = Environment(pairs.map(|(name, value)| (name.into(), value.into())).collect());
        Launcher::from_environment(&environment, task).unwrap()
    }

    fn place(variables: &str, task: SlurmTask) -> Option<(Option<usize>, Option<usize>)> {
        detect(variables, task).map(|launcher| (launcher.rank, launcher.size))
    }

    #[test]
    fn the_innermost_launcher_chooses_the_library() {
        let step = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";
        for (variables, rank, size, abi) in [
            ("OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 PMIX_RANK=5", 5, 8, Abi::OpenMpi),
            ("PMI_RANK=5 PMI_SIZE=8 MPI_LOCALNRANKS=4", 5, 8, Abi::Mpich),
            ("PMIX_RANK=1 PMIX_NAMESPACE=slurm.pmix.7.0", 1, 2, Abi::OpenMpi),
            ("PMI_RANK=1 PMI_SIZE=2", 1, 2, Abi::Mpich),
            ("FLUX_TASK_RANK=1 FLUX_JOB_SIZE=8", 1, 8, Abi::Mpich),
        ] {
            let launcher = detect(&format!("{step} {variables}"), SlurmTask::Program).unwrap();
            assert_eq!((launcher.rank, launcher.size, launcher.abis[0]), (Some(rank), Some(size), abi));
        }
    }

    #[test]
    fn a_launcher_is_noticed_inside_a_lone_task_or_a_shell() {
        for step in ["", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", SHELL] {
            for (variables, rank, size) in [
                ("PMI_RANK=0 PMI_SIZE=8", 0, Some(8)),
                ("PMIX_RANK=3", 3, None),
                ("PALS_RANKID=2", 2, None),
                ("PMIX_RANK=0 PMIX_NAMESPACE=prterun-host-1@1", 0, None),
            ] {
                let variables = format!("{step} {variables}");
                assert_eq!(place(&variables, SlurmTask::Other), Some((Some(rank), size)), "{variables}");
            }
        }
        assert_eq!(place("SPMD_BACKEND=mpi", SlurmTask::Other), Some((None, None)));
    }

    #[test]
    fn a_shell_passes_its_step_on_to_all_but_a_new_step() {
        assert_eq!(place(SHELL, SlurmTask::Other), None);
        assert_eq!(place(SHELL, SlurmTask::BatchScript), None);
        assert_eq!(place(SHELL, SlurmTask::Program), Some((Some(0), Some(4))));
        let second = format!("{SHELL} SLURM_PROCID=1 PMI_RANK=1");
        assert_eq!(place(&second, SlurmTask::Other), Some((Some(1), Some(4))));
    }

    #[test]
    fn a_batch_script_a_lone_task_or_a_stray_variable_runs_threads() {
        for variables in [
            "SPMD_MPI_LIBRARY=/opt/lib.so COMPILER_RANK=1",
            "SLURM_TASKS_PER_MPI_RANK=2 GPUS_PER_MPI_RANK=1",
            "PMI_RANK= PMIX_RANK=none MPI_LOCALNRANKS=2",
            "SLURM_PROCID=0 SLURM_NTASKS=64",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMI_RANK=0 PMI_SIZE=1 PALS_RANKID=0",
            "PMI_RANK=5 PMI_SIZE=8 SPMD_BACKEND=threads",
        ] {
            assert_eq!(detect(variables, SlurmTask::Program), None, "{variables}");
        }
    }
}
