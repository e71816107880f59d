"""How a `peak` fit grows with the catalog, at 4,000 samples and 4,000 injections for each event."""

import argparse
from pathlib import Path

from timing import outcome, timed, timed_fit

ROWS = 4000

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the fits, and catalogs that a rerun uses")
    parser.add_argument("--events", type=int, nargs="*", default=[100, 1000])
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    for events in args.events:
        catalog = args.folder / f"events-{events}.nc"
        if not catalog.exists():
            sizes = "--events", events, "--samples", ROWS, "--injections", ROWS * events
            print("simulate:", timed("simulate", "demo", *sizes, "--seed", 1, "-o", catalog))
        cost, fit = timed_fit(catalog, "peak", 1, args.folder)
        each = f"{1e6 * cost.seconds / (2 * ROWS * events):.0f} µs a row"
        print(f"{events} events: {cost}, {each}; {outcome(fit)}", flush=True)
