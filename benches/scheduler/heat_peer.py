"""Time Heat's scheduler on request.

Each line of input is a JSON pair of a benchmark's name and its argument. Each line of output is
the processor time for one item of that work, in nanoseconds.
"""

import importlib
import json
import sys
import time
from collections.abc import Iterator
from unittest import mock

# Heat has no type information, and need not be installed where this file is checked.
dependencies = importlib.import_module("heat.engine.dependencies")
scheduler = importlib.import_module("heat.engine.scheduler")


def step(steps: int) -> float:
    """Step a task that has a timeout."""
    taken = 0

    def task() -> Iterator[None]:
        nonlocal taken
        while True:
            yield
            taken += 1

    runner = scheduler.TaskRunner(task)
    runner.start(timeout=3600)
    start = time.process_time_ns()
    for _ in range(steps):
        runner.step()
    elapsed = time.process_time_ns() - start
    assert taken == steps
    return elapsed / steps


def graph(needs: list[list[int]]) -> float:
    """Build and run a graph of tasks that each yield once."""
    done: list[int] = []

    def task(node: int) -> Iterator[None]:
        yield
        done.append(node)

    start = time.process_time_ns()
    edges = [(node, need) for node, own in enumerate(needs) for need in own]
    group = scheduler.DependencyTaskGroup(dependencies.Dependencies(edges), task)
    scheduler.TaskRunner(group)(wait_time=None)
    elapsed = time.process_time_ns() - start
    assert sorted(done) == list(range(len(needs)))
    return elapsed / len(needs)


def main() -> None:
    """Answer requests until the input ends, on a clock that stands still."""
    with mock.patch("heat.common.timeutils.wallclock", float):
        for line in sys.stdin:
            name, argument = json.loads(line)
            print(step(argument) if name == "step" else graph(argument), flush=True)


if __name__ == "__main__":
    main()
