"""Put the product under stress, and exit 1 if it breaks a promise. Linux only.

There are three parts: `concurrency` (many processes, edits and kills), `growth` (cost at one and ten times a usual
size) and `faults` (held locks, a corrupt store, a killed verifier and the like).
"""

import argparse
import sys

from stressing import concurrency, faults, growth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", nargs="?", type=float, default=40, help="how long the concurrency part runs")
    parser.add_argument("--part", choices=("concurrency", "growth", "faults"), help="run only this part")
    parser.add_argument("--case", action="append", default=[], help="run only the cases whose name holds this text")
    options = parser.parse_args()

    def chosen(cases):
        return [case for case in cases if not options.case or any(text in case.__name__ for text in options.case)]

    violations = []
    if options.part == "concurrency" or not (options.part or options.case):
        violations += concurrency.run_for(options.seconds)
    if options.part in (None, "growth"):
        violations += growth.measure(chosen(growth.SHAPES))
    if options.part in (None, "faults"):
        violations += faults.provoke(chosen(faults.CASES))
    print(*violations or ["No violations."], sep="\n")
    return bool(violations)


if __name__ == "__main__":
    sys.exit(main())
