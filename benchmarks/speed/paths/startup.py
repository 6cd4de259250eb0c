"""Commands that do little."""

from statistics import median

from benchmarks.speed.table import Row, verdict


def measure(bench):
    file = bench.saved(bench.inputs.all_reviews.tail(100))
    for path, arguments, target_s in (
        ("`foreshock --help`", ["--help"], 0.3),
        ("A replay of 100 reviews", ["replay", file, "--out", bench.path()], 3),
    ):
        seconds = median(bench.run(*arguments).seconds for _ in range(5))
        yield Row(path, f"{seconds:.2f} s", target=verdict(f"{target_s} s", seconds < target_s))
