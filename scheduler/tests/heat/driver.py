"""Run task graphs on Heat's scheduler, on a fake clock that moves a second a step.

Reads a JSON list of cases from stdin. Writes a JSON list with the events of each, as
[second, task, event], in the order in which they happened.
"""

import importlib
import json
import sys
from collections.abc import Iterator
from typing import TypedDict
from unittest import mock

# Heat has no type information, and need not be installed where this file is checked.
dependencies = importlib.import_module("heat.engine.dependencies")
scheduler = importlib.import_module("heat.engine.scheduler")

Event = tuple[int, int, str]


class Task(TypedDict):
    """A task, which is known by its position in the case."""

    needs: list[int]
    seconds: int
    fails: bool


class Case(TypedDict):
    """A graph, and the arguments of its DependencyTaskGroup."""

    tasks: list[Task]
    reverse: bool
    error_wait_time: int | None
    aggregate_exceptions: bool


class PlannedError(Exception):
    """The failure of a task that the case says must fail."""


class Run:
    """One run of one case."""

    def __init__(self, case: Case) -> None:
        """Prepare to run `case`, from second zero."""
        self.case = case
        self.now = 0
        self.events: list[Event] = []

    def task(self, key: int) -> Iterator[None]:
        """Yield until the task's time is up, and record how it ends."""
        task = self.case["tasks"][key]
        end = self.now + task["seconds"]
        self.events.append((self.now, key, "started"))
        try:
            while self.now < end:
                yield
        except GeneratorExit:
            self.events.append((self.now, key, "cancelled"))
            raise
        self.events.append((self.now, key, "failed" if task["fails"] else "succeeded"))
        if task["fails"]:
            raise PlannedError

    def play(self) -> list[Event]:
        """Step the group to its end."""
        tasks = list(enumerate(self.case["tasks"]))
        keys = [(key, None) for key, _ in tasks]
        edges = [(key, need) for key, task in tasks for need in task["needs"]]
        group = scheduler.DependencyTaskGroup(
            dependencies.Dependencies([*keys, *edges]),
            self.task,
            reverse=self.case["reverse"],
            error_wait_time=self.case["error_wait_time"],
            aggregate_exceptions=self.case["aggregate_exceptions"],
        )
        runner = scheduler.TaskRunner(group)
        with mock.patch("heat.common.timeutils.wallclock", lambda: self.now):
            try:
                runner.start()
                while not runner.done():
                    self.now += 1
                    runner.step()
            except PlannedError:
                pass
            except scheduler.ExceptionGroup as errors:
                if not all(isinstance(e, PlannedError) for e in errors.exceptions):
                    raise
        return self.events


def main() -> None:
    """Run each case."""
    cases: list[Case] = json.load(sys.stdin)
    json.dump([Run(case).play() for case in cases], sys.stdout)


if __name__ == "__main__":
    main()
