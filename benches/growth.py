#!/usr/bin/env python3
"""Time each case of benches/growth/*.toml at n and at 10 n, and print the ratio. Exits 1 if one grows too fast or fails.

Each table of those files is a family of cases:

  grows      "ranks" if n is the number of ranks; otherwise what n counts, such as "size" or "calls"
  n          the smaller n, which the snippets see as `n`
  power      the power of n that the job needs, logarithms aside [default: 1]
  ranks      how many there are, unless they grow [default: 1]
  declare    top-level declarations
  setup      statements that are not timed
  variants   more setup, by name, which comes first; every case is run with each
  cases      the statements that are timed, by name, or a pair of more setup and those

`keep(x)` stops the compiler from dropping the work that makes x. Times are the processor's, on one worker, and the least
of several rounds. The last column is the larger run's time over its n to that power, which shows a bad constant.
"""

import argparse
import math
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FACTOR = 10
# Logarithms and caches alone can cost this much, while one power too many costs FACTOR.
MARGIN = 5
ATTEMPTS = 3

PROGRAM = """
{declare}
extern "c" fn clock_gettime(clock: i32, inout time: (int, int)) -> i32
const CLOCK_PROCESS_CPUTIME_ID: i32 = 2
const NEVER = args.len > 1

fn processor_time() -> float {{
    var time = (0, 0)
    if rank == 0 {{ assert(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time) == 0) }}
    time.0 + 1e-9 * time.1
}}

fn keep<T: Data>(value: T) {{
    if NEVER {{ comm_self.send(value, 0) }}
}}

fn time_once(n: int) -> float {{
    {setup}
    world.barrier()
    let start_of_round = processor_time()
    world.barrier()
    {timed}
    world.barrier()
    processor_time() - start_of_round
}}

let start = processor_time()
var (best, rounds) = (INF, 0)
while world.bcast(processor_time() - start < if rounds < 2 {{ 0.1 }} else {{ 0.015 }}) or rounds == 0 {{
    best = min(best, time_once(int(args[0])))
    rounds += 1
}}
if rank == 0 {{ print(best) }}
"""


@dataclass(frozen=True)
class Case:
    name: str
    grows: str
    n: int
    power: float
    ranks: int
    program: str


class RunFailed(Exception):
    pass


def read_cases(path: Path) -> Iterator[Case]:
    for title, family in tomllib.loads(path.read_text(encoding="utf-8")).items():
        for name, snippet in family["cases"].items():
            own_setup, timed = ("", snippet) if isinstance(snippet, str) else snippet
            for variant, first in family.get("variants", {"": ""}).items():
                setup = "\n".join([first, family.get("setup", ""), own_setup])
                yield Case(
                    name="/".join(filter(None, [path.stem, title, name, variant])),
                    grows=family["grows"],
                    n=family["n"],
                    power=family.get("power", 1),
                    ranks=family.get("ranks", 1),
                    program=PROGRAM.format(declare=family.get("declare", ""), setup=setup, timed=timed),
                )


def seconds_of(case: Case, n: int, spmd: list[str], timeout: float) -> float:
    ranks = n if case.grows == "ranks" else case.ranks
    command = [*spmd, "run", "-n", str(ranks), "--workers", "1", "case.spmd", str(n)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.spmd").write_text(case.program, encoding="utf-8")
        Path(folder, "child.spmd").write_text("comm_parent!.barrier()\n")
        try:
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=timeout, check=False)
        except subprocess.TimeoutExpired:
            raise RunFailed(f"over {timeout:g} s at n = {n}") from None
    if run.returncode != 0:
        errors = [line for line in run.stderr.splitlines() if line.startswith("error")]
        raise RunFailed(f"status {run.returncode} at n = {n}: {errors[0] if errors else run.stderr.strip()}")
    return float(run.stdout.split()[-1])


def passes(case: Case, spmd: list[str], timeout: float) -> bool:
    """A case that seems to grow too fast is timed again, since noise only ever adds."""
    line = f"  {case.name:64} {case.grows:9} {case.n:7}"
    limit = MARGIN * math.pow(FACTOR, case.power)
    small: list[float] = []
    large: list[float] = []
    try:
        for _ in range(ATTEMPTS):
            small.append(seconds_of(case, case.n, spmd, timeout))
            large.append(seconds_of(case, FACTOR * case.n, spmd, timeout))
            if min(large) <= limit * min(small):
                break
    except RunFailed as failure:
        before = f" {1e3 * min(small):9.3f} ms" if small else ""
        print(f"{line}{before}  FAILS: {failure}", flush=True)
        return False
    ratio, each = min(large) / min(small), min(large) / (FACTOR * case.n) ** case.power
    mark = f"  EXCEEDS {limit:.0f}" if ratio > limit else ""
    times = f"{1e3 * min(small):9.3f} ms {1e3 * min(large):9.3f} ms"
    print(f"{line} {times} {ratio:7.1f} for n^{case.power:g} {1e9 * each:10.1f} ns{mark}", flush=True)
    return ratio <= limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--with", dest="spmd", help="the command to time [default: a release build, made first]")
    parser.add_argument("--only", action="append", metavar="TEXT", help="run only the cases whose names hold a TEXT")
    parser.add_argument("--timeout", type=float, default=3, help="the seconds that one run may take [default: 3]")
    options = parser.parse_args()
    if options.spmd is None:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    program, *arguments = shlex.split(options.spmd) if options.spmd else [str(ROOT / "target/release/spmd")]
    spmd = [os.path.abspath(program) if os.sep in program else program, *arguments]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cases = [case for path in sorted((ROOT / "benches/growth").glob("*.toml")) for case in read_cases(path)]
    chosen = [case for case in cases if any(text in case.name for text in options.only or [""])]
    missed = [case.name for case in chosen if not passes(case, spmd, options.timeout)]
    print(f"{len(missed)} of {len(chosen)} cases grow too fast or fail", *missed, sep="\n  ")
    sys.exit(bool(missed) or not chosen)


if __name__ == "__main__":
    main()
