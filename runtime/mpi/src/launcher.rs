//! Tells from the environment whether a launcher started this process, and which MPI libraries suit it.

use std::collections::BTreeMap;
use std::env;

/// What started this process as one rank of a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launcher {
    /// As a sentence calls it.
    pub name: String,
    pub rank: Option<usize>,
    pub size: Option<usize>,
    /// The rank among those on this host.
    pub local_rank: Option<usize>,
    /// The files to try, in order.
    pub(crate) libraries: Vec<String>,
    /// Whether it cannot start Open MPI.
    pub(crate) is_hydra: bool,
    within_node: Option<String>,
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
const WITHIN_NODE: &str = "SPMD_WITHIN_NODE";

const OPEN_MPI: &[&str] = &["libmpi.so.40"];
const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"];
const STANDARD: &[&str] = &["libmpi_abi.so.1"];

/// A launcher, and the variables in which it gives the rank and the size.
struct Known {
    name: &'static str,
    rank: &'static str,
    size: &'static str,
}

const OPEN_MPI_LAUNCHER: Known =
    Known { name: "Open MPI's launcher", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE" };
const SRUN: Known = Known { name: "`srun`", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS" };
const HYDRA: Known = Known { name: "MPICH's launcher", rank: "PMI_RANK", size: "PMI_SIZE" };
const OTHERS: &[Known] = &[
    Known { name: "MVAPICH's launcher", rank: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE" },
    Known { name: "Flux", rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE" },
    Known { name: "`jsrun`", rank: "JSM_NAMESPACE_RANK", size: "JSM_NAMESPACE_SIZE" },
    Known { name: "the launcher", ..HYDRA },
];
/// What gives the rank without the size, besides any variable that is named like MPI's or PMI's ranks.
const RANKS_ALONE: &[&str] = &["PALS_RANKID", "ALPS_APP_PE", "PMI_ID"];
const LOCAL_RANKS: &[&str] =
    &["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"];

type Environment = BTreeMap<String, String>;

impl Launcher {
    /// `None` if the ranks are to be threads of this process.
    pub fn detect() -> Result<Option<Launcher>, Refusal> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
        };
        Launcher::from_environment(&env::vars_os().map(text).collect())
    }

    fn from_environment(environment: &Environment) -> Result<Option<Launcher>, Refusal> {
        let get = |name: &str| environment.get(name).map(String::as_str).filter(|value| !value.is_empty());
        let number = |name: &str| get(name)?.parse::<usize>().ok();
        let forced = match get(BACKEND) {
            Some("threads") => return Ok(None),
            None => false,
            Some("mpi") => true,
            Some(other) => {
                let message = format!("`{BACKEND}` is `{other}`, which is no back end");
                return Err(Refusal::new(message, "set it to `threads` or `mpi`, or leave it out"));
            }
        };
        let read = |known: &Known| {
            Some((known.name.to_owned(), Some(number(known.rank)?), Some(number(known.size)?)))
        };
        let is_a_rank = |name: &&String| {
            let is_mpis =
                name.split('_').any(|word| ["MPI", "MPIRUN", "OMPI", "PMI", "PMIX"].contains(&word));
            RANKS_ALONE.contains(&name.as_str()) || is_mpis && name.ends_with("_RANK")
        };
        let unknown = || {
            let name = environment.keys().find(is_a_rank)?;
            Some((format!("the launcher that set `{name}`"), number(name), None))
        };
        // `mpiexec` may itself run in a step of Slurm's, whose variables its ranks then inherit.
        let (open_mpi, is_hydra) = (read(&OPEN_MPI_LAUNCHER), get("MPI_LOCALNRANKS").is_some());
        let families = match () {
            _ if open_mpi.is_some() => vec![OPEN_MPI, STANDARD],
            _ if is_hydra => vec![MPICH, STANDARD],
            _ if get("PMIX_RANK").is_some() => vec![OPEN_MPI, MPICH, STANDARD],
            _ => vec![MPICH, OPEN_MPI, STANDARD],
        };
        let is_hydra = is_hydra && open_mpi.is_none();
        let found = match (open_mpi, read(&SRUN)) {
            (Some(found), _) => Some(found),
            _ if is_hydra => read(&HYDRA).or_else(unknown),
            // A step of one task is how Slurm gives a shell or a threaded program its cores.
            (_, Some((_, _, Some(1)))) if !forced => None,
            (_, srun) => srun.or_else(|| OTHERS.iter().find_map(read)).or_else(unknown),
        };
        let Some((name, rank, size)) = found.or_else(|| forced.then(|| ("the launcher".into(), None, None)))
        else {
            return Ok(None);
        };
        let libraries = get(LIBRARY).map_or_else(|| families.concat(), |library| vec![library]);
        let local_rank = LOCAL_RANKS.iter().find_map(|name| number(name));
        let libraries = libraries.into_iter().map(str::to_owned).collect();
        let within_node = get(WITHIN_NODE).map(str::to_owned);
        Ok(Some(Launcher { name, rank, size, local_rank, libraries, is_hydra, within_node }))
    }

    /// Whether frames between the ranks of this node may pass the library by.
    pub(crate) fn wants_ring(&self) -> Result<bool, Refusal> {
        match self.within_node.as_deref() {
            None | Some("memory") => Ok(true),
            Some("mpi") => Ok(false),
            Some(other) => {
                let message = format!("`{WITHIN_NODE}` is `{other}`, which is no way to send a message");
                Err(Refusal::new(message, "set it to `memory` or `mpi`, or leave it out"))
            }
        }
    }
}

impl Refusal {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Refusal {
        Refusal { message: message.into(), notes: Vec::new(), help: help.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rank, the size and the first library.
    fn detect(variables: &str) -> Option<(Option<usize>, Option<usize>, String)> {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let environment = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        let mut launcher = Launcher::from_environment(&environment).unwrap()?;
        Some((launcher.rank, launcher.size, launcher.libraries.remove(0)))
    }

    #[test]
    fn the_innermost_launcher_chooses_the_library() {
        let step = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";
        for (variables, rank, size, library) in [
            ("OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 PMIX_RANK=5", 5, 8, "libmpi.so.40"),
            ("PMI_RANK=5 PMI_SIZE=8 MPI_LOCALNRANKS=4", 5, 8, "libmpi.so.12"),
            ("PMIX_RANK=1", 1, 2, "libmpi.so.40"),
            ("PMI_RANK=1 PMI_SIZE=2", 1, 2, "libmpi.so.12"),
            ("SPMD_MPI_LIBRARY=/opt/lib.so", 1, 2, "/opt/lib.so"),
        ] {
            assert_eq!(
                detect(&format!("{step} {variables}")),
                Some((Some(rank), Some(size), library.into()))
            );
        }
    }

    #[test]
    fn an_unknown_launcher_is_noticed() {
        assert_eq!(detect("ACME_MPI_RANK=3").map(|(rank, size, _)| (rank, size)), Some((Some(3), None)));
        assert_eq!(detect("SPMD_BACKEND=mpi").map(|(rank, size, _)| (rank, size)), Some((None, None)));
    }

    #[test]
    fn a_batch_script_or_a_lone_task_runs_threads() {
        for variables in [
            "SPMD_MPI_LIBRARY=/opt/lib.so COMPILER_RANK=1",
            "SLURM_PROCID=0 SLURM_NTASKS=64",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0",
            "PMI_RANK=5 PMI_SIZE=8 SPMD_BACKEND=threads",
        ] {
            assert_eq!(detect(variables), None, "{variables}");
        }
    }
}
