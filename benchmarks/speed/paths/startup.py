"""Commands that do little."""

from statistics import median

from benchmarks.speed.table import Row


def measure(bench):
    file = bench.saved(bench.inputs.all_reviews.tail(100))
    for path, arguments in (
        ("`foreshock --help`", ["--help"]),
        ("A replay of 100 reviews", ["replay", file, "--out", bench.path()]),
    ):
        seconds = median(bench.run(*arguments).seconds for _ in range(5))
        yield Row(path, f"{seconds:.2f} s")
