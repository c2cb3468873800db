"""CI runs few of the benchmarks, so this keeps the others from falling behind the code."""

import re
from importlib import import_module
from pathlib import Path


def test_each_benchmark_that_the_manual_names_can_be_loaded():
    manual = (Path(__file__).parents[1] / "docs" / "performance.md").read_text("utf-8")
    names = set(re.findall(r"\bbenchmarks\.\w+", manual))
    assert len(names) > 5
    assert all(import_module(name).__file__ for name in names)
