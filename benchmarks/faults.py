"""The long run of the fault suite, on simulated records. Run from the project's root: python -m benchmarks.faults"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from tests.faults import run, stream
from tests.faults.rigs import EmbeddedRig, KafkaRig


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedded", action="store_true", help="embedded monitors on SQLite, not workers on Kafka")
    parser.add_argument("--records", type=int, default=5_200_000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    records = stream(args.records, args.seed)
    with tempfile.TemporaryDirectory() as folder, (EmbeddedRig if args.embedded else KafkaRig)(Path(folder)) as rig:
        report = run(rig, records, args.faults, args.seed, lambda name: print(name, end=" ", flush=True))
    print()
    for name, value in vars(report).items():
        if name.startswith("seconds") and value:
            value = f"median {median(value):.1f}, worst {max(value):.1f}"
        print(f"{name.replace('_', ' ')}: {value}")
    raise SystemExit(not report.is_clean)


if __name__ == "__main__":
    main()
