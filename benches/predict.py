#!/usr/bin/env python3
"""Check the times that `--machine` predicts for patterns.spmd against a real delayed link, or against SimGrid's SMPI.

`link` needs root, iproute2 and Open MPI, and `smpi` needs Debian's libsimgrid-dev. Exits 1 if a target is missed.
"""

import argparse
import collections
import contextlib
import fcntl
import multiprocessing
import os
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
PATTERNS = ["pingpong", "broadcast", "stencil", "allreduce", "farm"]
RUNS = 3
DELAY, RATE = 1e-3, 10e6
TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001

# Each host has a link out and a link in, as under `--machine ethernet`, and a route takes two of them.
PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
<cluster id="c" prefix="h" suffix="" radical="0-63" speed="1Gf" bw="125MBps" lat="25us" sharing_policy="SPLITDUPLEX"/>
</platform>
"""
# SMPI's corrections for one measured Ethernet are off, it has MPICH's choice of algorithms, and short messages are eager.
SMPI = "network/model:CM02 network/crosstraffic:0 smpi/host-speed:1Gf smpi/coll-selector:mpich smpi/cpu-threshold:0 smpi/async-small-thresh:65536"


def output(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True).stdout


def timed(command: list[str]) -> tuple[float, float]:
    """The medians of the seconds that a program prints, and of those that it really takes."""
    printed, taken = [], []
    for _ in range(RUNS):
        began = time.perf_counter()
        printed.append(float(output(command).split()[1]))
        taken.append(time.perf_counter() - began)
    return statistics.median(printed), statistics.median(taken)


def relay(ends: list[int]) -> None:
    """Carries packets between two tunnels, at RATE in each direction and DELAY late."""
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    queues: list[collections.deque[tuple[float, bytes]]] = [collections.deque(), collections.deque()]
    free = [0.0, 0.0]
    while True:
        wait = min((queue[0][0] - time.monotonic() for queue in queues if queue), default=1.0)
        for side in map(ends.index, select.select(ends, [], [], max(wait, 0))[0]):
            packet = os.read(ends[side], 1 << 16)
            free[side] = max(free[side], time.monotonic()) + len(packet) / RATE
            queues[side].append((free[side] + DELAY, packet))
        for side, queue in enumerate(queues):
            while queue and queue[0][0] <= time.monotonic():
                os.write(ends[1 - side], queue.popleft()[1])


@contextlib.contextmanager
def two_hosts(folder: Path) -> Iterator[list[str]]:
    """Two network namespaces with a delayed link between them. It gives a launcher of one process on each."""
    names = [f"spmd{os.getpid()}x{number}" for number in (1, 2)]
    with contextlib.ExitStack() as stack:
        ends = []
        for number, name in enumerate(names, 1):
            output(["ip", "netns", "add", name])
            stack.callback(output, ["ip", "netns", "delete", name])
            ends.append(os.open("/dev/net/tun", os.O_RDWR))
            fcntl.ioctl(ends[-1], TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADER))
            output(["ip", "link", "set", name, "netns", name])
            for step in (
                f"address add 10.9.0.{number}/24 dev {name}",
                f"link set {name} mtu 9000 up",
                "link set lo up",
            ):
                output(["ip", "-n", name, *step.split()])
        carrier = multiprocessing.get_context("fork").Process(target=relay, args=[ends])
        carrier.start()
        stack.callback(carrier.terminate)
        agent = folder / "agent"
        agent.write_text(
            f'#!/bin/sh\nhost=spmd{os.getpid()}x${{1##*.}}\nshift\nexec ip netns exec $host unshare --uts sh -c "hostname $host; $*"\n'
        )
        agent.chmod(0o755)
        settings = {"plm_rsh_agent": str(agent), "pml": "ob1", "btl": "self,tcp", "osc": "^ucx"}
        settings |= {f"{part}_tcp_if_include": "10.9.0.0/24" for part in ("oob", "btl")}
        launcher = [
            "mpiexec.openmpi",
            "--allow-run-as-root",
            "--bind-to",
            "none",
            "--mca",
            "rtc",
            "^hwloc",
            "--host",
            "10.9.0.1,10.9.0.2",
        ]
        yield ["ip", "netns", "exec", names[0], *launcher, *(w for pair in settings.items() for w in ("--mca", *pair))]


def against_link(spmd: str, folder: Path) -> bool:
    with two_hosts(folder) as launcher:
        machine = output([*launcher, spmd, "run", str(HERE.parent / "examples/link.spmd")]).split()
        print(*machine, "\n| Pattern | Measured | Predicted | Error |")
        errors = []
        for pattern in PATTERNS:
            program = [str(HERE / "patterns.spmd"), pattern, "200"]
            real, _ = timed([*launcher, spmd, "run", *program])
            predicted, _ = timed([spmd, "run", "-n", "2", *machine, *program])
            errors.append(predicted / real - 1)
            print(f"| {pattern} | {real:.3f} s | {predicted:.3f} s | {errors[-1]:+.0%} |", flush=True)
    return max(map(abs, errors)) <= 0.15


def against_smpi(spmd: str, folder: Path) -> bool:
    twin, platform = str(folder / "patterns"), folder / "platform.xml"
    platform.write_text(PLATFORM)
    output(["smpicc", "-O3", "-march=native", "-ffp-contract=off", "-o", twin, str(HERE / "patterns.c")])
    smpi = ["smpirun", "-platform", str(platform), "--log=root.thres:error", *(f"--cfg={s}" for s in SMPI.split())]
    print("| Pattern | Hosts | SMPI | spmd | Difference | Real time over SMPI's | Over one worker's |")
    is_met = True
    for pattern in PATTERNS:
        for hosts in ("16", "64"):
            arguments = [pattern, {"pingpong": "20000", "broadcast": "1000", "farm": "20"}.get(pattern, "200")]
            theirs, their_time = timed([*smpi, "-np", hosts, twin, *arguments])
            run, program = [spmd, "run", "-n", hosts], [str(HERE / "patterns.spmd"), *arguments]
            ours, our_time = timed([*run, "--machine", "ethernet", *program])
            _, plain_time = timed([*run, "--workers", "1", *program])
            error, against, over = ours / theirs - 1, our_time / their_time, our_time / plain_time
            is_met &= abs(error) <= 0.15 and against <= 0.5 and over <= 2
            times = f"{theirs:.4f} s | {ours:.4f} s | {error:+.0%}"
            print(f"| {pattern} | {hosts} | {times} | {against:.2f} | {over:.2f} |", flush=True)
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="spmd", help="the program to check [default: a release build, made first]")
    parser.add_argument("reference", choices=["link", "smpi"])
    options = parser.parse_args()
    if options.spmd is None:
        subprocess.run(["cargo", "build", "--release"], cwd=HERE.parent, check=True)
    spmd = str(Path(options.spmd or HERE.parent / "target/release/spmd").resolve())
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not (against_link if options.reference == "link" else against_smpi)(spmd, Path(folder)))


if __name__ == "__main__":
    main()
