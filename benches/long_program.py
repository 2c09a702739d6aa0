#!/usr/bin/env python3
"""Print a program of about LINES lines, for timing the compiler: long_program.py LINES [flat]

Its parts are functions, or with `flat` one long top level.
"""

import sys

PART = """\
var u = [0.5 * i + {k} for i in 0..n]
var counts = fill(0, n)
for i in 1..n - 1 {{
    u[i] = 0.25 * (u[i - 1] + u[i + 1]) + {k}
    if u[i] > 3 {{ counts[(i * {k}) % n] += 1 }}
}}
let total = world.allreduce(u.sum() + counts[1], SUM)
if total < 0 {{ print("part {k}: {{total:.3f}}") }}
"""


def main() -> None:
    lines, is_flat = int(sys.argv[1]), sys.argv[2:] == ["flat"]
    print("let n = 16 + args.len")
    for k in range(lines // (8 if is_flat else 11)):
        part = PART.format(k=k)
        print(part if is_flat else f"fn part{k}(n: int) {{\n{part}}}\npart{k}(n)\n", end="")


if __name__ == "__main__":
    main()
