#!/usr/bin/env python3
"""Time spmd's library beside NumPy, SciPy and pandas, in turns on one core, and print spmd's time as a fraction of theirs.

Needs `pip install numpy scipy pandas`. Exits 1 if a result differs or a case misses its target.
"""

import argparse
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BATCH_SECONDS = 0.05

IMPORTS = """
import numpy as np, pandas as pd, scipy.fft, scipy.io, scipy.linalg, scipy.sparse, scipy.special
scipy.io._fast_matrix_market.PARALLELISM = 1
generator = np.random.default_rng(1)
philox = np.random.Generator(np.random.Philox(key=[1, 0]))
"""

PROGRAM = """
import std.fft
import std.io
import std.linalg
{inputs}
var (random, result, best) = (Random(1), 0.0, INF)
for _ in 0..3 {{
    let start = wtime()
    for _ in 0..{calls} {{ result = {expression} }}
    best = min(best, (wtime() - start) / {calls})
}}
print(best, result)
"""


@dataclass(frozen=True)
class Case:
    """`setup` is Python that makes the arrays `a` and `b`, or a file. Each side's expression gives one number."""

    name: str
    setup: str
    ours: str
    theirs: str
    target: float = math.inf
    tolerance: float = 1e-6


def linear_algebra() -> Iterator[Case]:
    for n in (4, 32, 200, 1000):
        square = f"a = generator.normal(size=({n}, {n})); b = generator.normal(size={n})"
        definite = f"{square}; a = a @ a.T / {n} + np.eye({n})"
        near_one = f"{square}; a /= np.sqrt({n} / np.e)"
        tall = f"a = generator.normal(size=({2 * n}, {n})); b = generator.normal(size={2 * n})"
        for name, setup, ours, theirs in (
            ("product", square, "(a @ a)[1, 2]", "(a @ a)[1, 2]"),
            ("solve", square, "linalg.solve(a, b)[1]", "np.linalg.solve(a, b)[1]"),
            ("inv", square, "linalg.inv(a)[1, 2]", "np.linalg.inv(a)[1, 2]"),
            ("det", near_one, "linalg.det(a)", "np.linalg.det(a)"),
            ("cholesky", definite, "linalg.cholesky(a)[2, 1]", "np.linalg.cholesky(a)[2, 1]"),
            ("qr", square, "linalg.qr(a).0[1, 2]", "np.linalg.qr(a)[0][1, 2]"),
            ("svd", square, "linalg.svd(a).1[1]", "np.linalg.svd(a, full_matrices=False)[1][1]"),
            ("eigh", definite, "linalg.eigh(a).0[1]", "np.linalg.eigh(a)[0][1]"),
            ("lstsq", tall, "linalg.lstsq(a, b)[1]", "np.linalg.lstsq(a, b)[0][1]"),
        ):
            yield Case(f"{name} {n}", setup, ours, theirs, target=1.3)


def transforms() -> Iterator[Case]:
    def signal(shape: str) -> str:
        return f"a = generator.normal(size={shape}) + 1j * generator.normal(size={shape})"

    for n in (64, 1000, 4096, 1 << 20, 400_009):
        yield Case(f"fft {n}", signal(str(n)), "fft.fft(a)[1].re", "scipy.fft.fft(a)[1].real", target=1.3)
    for axis in (0, 1):
        ours, theirs = f"fft.ifft(a, {axis})[1, 2].re", f"scipy.fft.ifft(a, axis={axis})[1, 2].real"
        yield Case(f"ifft 1024x1024 axis {axis}", signal("(1024, 1024)"), ours, theirs, target=1.3)


def readers() -> Iterator[Case]:
    for size, scale in (("50 kB", 1), ("50 MB", 1000)):
        target = 1.0 if scale == 1000 else math.inf
        rows = 920 * scale
        table = (
            f"pd.DataFrame(dict(id=np.arange({rows}), town=generator.choice(['Oslo', 'Bern', 'New York'], {rows}), "
            f"x=generator.normal(size={rows}), y=generator.random({rows}), t=generator.normal(9, 9, {rows}).round(1)))"
            ".to_csv('a.csv', index=False)"
        )
        columns = 'fn(t: io.Table) { t.texts("town").len + ["id", "x", "y", "t"].map(fn(c) { t.numbers(c)[1] }).sum() }'
        ours = f'({columns})(io.read_table("a.csv"))'
        theirs = "(lambda t: len(t.town) + t.id[1] + t.x[1] + t.y[1] + t.t[1])(pd.read_csv('a.csv'))"
        yield Case(f"read_table {size}", table, ours, theirs, target)
        count = 1500 * scale
        places = f"generator.integers({100 * scale}, size=(2, {count}))"
        matrix = f"scipy.io.mmwrite('a.mtx', scipy.sparse.coo_array((generator.normal(size={count}), {places})))"
        yield Case(
            f"read_mtx {size}", matrix, 'io.read_mtx("a.mtx").value[1]', "scipy.io.mmread('a.mtx').data[1]", target
        )
        for save in ("savez", "savez_compressed"):
            archive = f"np.{save}('a.npz', x=generator.normal(size={6250 * scale}).round(2))"
            ours = '(fn(x: float[]) { x[1] })(io.load("a.npz"))'
            yield Case(f"load {save} {size}", archive, ours, "np.load('a.npz')['x'][1]")


def prelude() -> Iterator[Case]:
    for n in (10, 1_000_000):
        for ours, theirs in (
            ("normal()", "standard_normal("),
            ("uniform()", "random("),
            ("below(6)", "integers(6, size="),
        ):
            target = 1.0 if ours == "normal()" else math.inf
            draws = f"[random.{ours} for _ in 0..{n}][1]"
            yield Case(f"{ours} {n}", "", draws, f"philox.{theirs}{n})[1]", target, tolerance=math.inf)
    vector, square = "a = generator.normal(size=100_000)", "a = generator.normal(size=(1000, 1000))"
    for name, theirs in (("tanh", "np.tanh"), ("atan", "np.arctan"), ("erf", "scipy.special.erf")):
        yield Case(f"{name} 100000", vector, f"{name}(a)[1]", f"{theirs}(a)[1]")
    yield Case("argsort 100000", vector, "a.argsort()[1]", "a.argsort(kind='stable')[1]")
    yield Case("mean 1000x1000", square, "a.mean()", "a.mean()")
    for name in ("sum", "max"):
        for axis in (0, 1):
            yield Case(f"{name}_axis({axis}) 1000x1000", square, f"a.{name}_axis({axis})[1]", f"a.{name}({axis})[1]")


def prepare(case: Case) -> tuple[dict[str, object], str]:
    """Python's variables, and the lines with which spmd loads the same arrays."""
    scope: dict[str, object] = {}
    exec(IMPORTS + case.setup, scope)  # noqa: S102 (the code is that of the cases above)
    inputs = []
    for name in sorted({"a", "b"} & scope.keys()):
        eval(f"np.save('{name}.npy', {name})", scope)
        element = "complex" if eval(f"np.iscomplexobj({name})", scope) else "float"
        commas = "," * (eval(f"{name}.ndim", scope) - 1)
        inputs.append(f'let {name}: {element}[{commas}] = io.load("{name}.npy")')
    return scope, "\n".join(inputs)


def ratio_of(case: Case, spmd: list[str], runs: int) -> float:
    scope, inputs = prepare(case)
    expected, peer = float(eval(case.theirs, scope)), timeit.Timer(case.theirs, globals=scope)
    calls = math.ceil(BATCH_SECONDS / peer.timeit(1))
    Path("case.spmd").write_text(PROGRAM.format(inputs=inputs, calls=calls, expression=case.ours))
    ours, theirs = [], []
    for _ in range(runs):
        theirs.append(min(peer.repeat(3, calls)) / calls)
        seconds, result = map(float, subprocess.check_output([*spmd, "run", "-n", "1", "case.spmd"]).split())
        if not math.isclose(result, expected, rel_tol=case.tolerance):
            sys.exit(f"{case.name}: spmd gives {result}, but Python gives {expected}")
        ours.append(seconds)
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    mark = f"  misses {case.target}" if ratio > case.target else ""
    times = f"spmd {statistics.median(ours):9.3g} s   Python {statistics.median(theirs):9.3g} s"
    print(f"  {case.name:30} {times} {ratio:7.2f}{mark}", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="spmd", help="the command to time [default: a release build, made first]")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("only", nargs="*", help="run only the cases whose names hold one of these texts")
    options = parser.parse_args()
    if options.spmd is None:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    program, *arguments = shlex.split(options.spmd) if options.spmd else [str(ROOT / "target/release/spmd")]
    spmd = [os.path.abspath(program) if os.sep in program else program, *arguments]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cases = [*linear_algebra(), *transforms(), *readers(), *prelude()]
    chosen = [case for case in cases if any(text in case.name for text in options.only or [""])]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        missed = [case.name for case in chosen if ratio_of(case, spmd, options.runs) > case.target]
    print(f"{len(missed)} of {len(chosen)} cases miss their targets")
    sys.exit(bool(missed) or not chosen)


if __name__ == "__main__":
    main()
