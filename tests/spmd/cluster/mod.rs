//! Runs `spmd` under real MPI launchers, with all traffic on loopback or in namespaces of its own.
//!
//! A test whose library is not installed says that it was left out, or with `SPMD_TEST_ALL` set fails.
//! `SPMD_TEST_MPI_ABI` names the folder in which an MPICH with the standard ABI is installed.

mod endings;
mod files;
mod programs;
mod start;

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use spmd_run::cluster::Abi;

use crate::harness::{Folder, Outcome, require, wish_for, works};

const SPMD: &str = env!("CARGO_BIN_EXE_spmd");

/// An installed library.
struct Mpi {
    abi: Abi,
    launcher: PathBuf,
    compiler: PathBuf,
    library: Option<PathBuf>,
    /// Libraries spin in their own calls, so jobs that share the cores are slower than jobs that take turns.
    _turn: MutexGuard<'static, ()>,
}

impl Mpi {
    fn find(abi: Abi) -> Option<Mpi> {
        static TURN: Mutex<()> = Mutex::new(());
        let prefix = PathBuf::from(env::var_os("SPMD_TEST_MPI_ABI").unwrap_or("/nonexistent".into()));
        let (launcher, compiler, library) = match abi {
            Abi::OpenMpi => ("mpiexec.openmpi".into(), "mpicc.openmpi".into(), None),
            Abi::Mpich => ("mpiexec.mpich".into(), "mpicc.mpich".into(), None),
            Abi::Standard => (
                prefix.join("bin/mpiexec"),
                prefix.join("bin/mpicc_abi"),
                Some(prefix.join("lib/libmpi_abi.so.1")),
            ),
        };
        let lack = if library.is_some() {
            "`SPMD_TEST_MPI_ABI`".into()
        } else {
            format!("{launcher:?} and {compiler:?}")
        };
        let is_there =
            works(Command::new(&launcher).arg("--version")) && works(Command::new(&compiler).arg("-show"));
        require(is_there, &lack)?;
        Some(Mpi {
            abi,
            launcher,
            compiler,
            library,
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
        })
    }

    /// The launcher, up to the command that it is to start.
    fn launch(&self, ranks: &str) -> Command {
        let mut command = Command::new(&self.launcher);
        if self.abi == Abi::OpenMpi {
            command.args(["--allow-run-as-root", "--oversubscribe", "--quiet"]);
            for (name, value) in [
                ("oob_tcp_if_include", "lo"),
                ("pml", "ob1"),
                ("btl", "self,vader"),
                ("osc", "^ucx"),
                ("odls_base_sigkill_timeout", "0"),
            ] {
                command.args(["--mca", name, value]);
            }
        } else {
            command.args(["-iface", "lo"]);
        }
        command.envs([
            ("MPIR_CVAR_CH4_NETMOD", "ucx"),
            ("UCX_TLS", "self,sm,tcp"),
            ("UCX_NET_DEVICES", "lo"),
        ]);
        command.envs(self.library.iter().map(|library| ("SPMD_MPI_LIBRARY", library)));
        command.env("MPIEXEC_TIMEOUT", "300").args(["-n", ranks]).stdin(Stdio::null());
        command
    }

    /// `spmd run OPTIONS… main.spmd`, not yet started.
    fn command(&self, ranks: &str, options: &[&str], folder: &Folder) -> Command {
        let mut command = self.launch(ranks);
        command.args([SPMD, "run"]).args(options).arg("main.spmd").current_dir(folder.path(""));
        command
    }

    fn run(&self, ranks: &str, options: &[&str], source: &str) -> Outcome {
        Outcome::of(&mut self.command(ranks, options, &Folder::new().with("main.spmd", source)))
    }
}

#[track_caller]
fn assert_one_error(outcome: &Outcome, status: i32, words: &str) {
    let errors = outcome.stderr.lines().filter(|line| line.starts_with("error")).count();
    assert!(
        errors == 1 && outcome.status == status && outcome.stderr.contains(words),
        "{words}: {outcome:#?}"
    );
}
