"""Print the tables of docs/performance.md, for the `nnlab` on PATH."""

import argparse

import race
import wide

parser = argparse.ArgumentParser(description=__doc__)
job_names = [*race.WORKLOADS, *wide.CASES]
parser.add_argument("names", nargs="*", default=job_names, help=f"of {', '.join(job_names)}")
parser.add_argument("--vary", type=int, help="change the race's sizes, by this positive seed")
options = parser.parse_args()
if unknown := set(options.names) - set(job_names):
    parser.error(f"unknown job name {unknown.pop()!r}")
if names := [name for name in options.names if name in race.WORKLOADS]:
    race.print_table(names, options.vary)
if names := [name for name in options.names if name in wide.CASES]:
    wide.print_table(names)
