"""One run, inside a worker: build the task, call the agent, and say how it ended."""

import math
import os
import random
import sys
import time
import traceback
from contextlib import suppress
from typing import Any

import numpy as np
from numba.core import event

from hardrl.agents.needs import check_pairing
from hardrl.envs.problem import Problem
from hardrl.envs.single import ProblemEnv
from hardrl.errors import Stop
from hardrl.sweeps.panel import Panel
from hardrl.sweeps.runs import REVISION, Brief, Job, Run
from hardrl.sweeps.sources import SourceImporter
from hardrl.tasks.families import Family, agent_seed
from hardrl.tasks.playout import play_policy
from hardrl.tasks.task import Task

_LONGEST_ERROR = 20_000


class _PauseForCompiler(event.Listener):
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._was_running: list[bool] = []

    def on_start(self, _: Any) -> None:
        self._was_running.append(self._panel.pause())

    def on_end(self, _: Any) -> None:
        if self._was_running.pop():
            self._panel.start()


class Trials:
    """Runs the jobs of one sweep, one after another."""

    def __init__(self, brief: Brief, panel: Panel) -> None:
        self._brief, self._panel = brief, panel
        self._importer = SourceImporter()
        self._family: Family | None = None
        self._task: Task | None = None
        self._folder = brief.folder if os.path.isdir(brief.folder) else os.getcwd()
        sys.meta_path.insert(0, self._importer)
        event.register("numba:compiler_lock", _PauseForCompiler(panel))

    def run(self, job: Job) -> Run:
        self._task, error = None, ""
        try:
            status = self._play(job)
        except BaseException as raised:
            # An agent may well fail while it unwinds from being stopped. That changes no result.
            status = self._panel.halt_status() or "crashed"
            if status == "crashed":
                error = "".join(traceback.format_exception(raised))[-_LONGEST_ERROR:]
        records, options = self._close_task()
        return self._panel.as_run(job, status, time.process_time(), records, options=options, error=error)

    def _close_task(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._task.close() if self._task else ({}, {})

    def _play(self, job: Job) -> str:
        brief, panel, seed = self._brief, self._panel, agent_seed(job.size, job.seed)
        if brief.revision != REVISION:
            raise RuntimeError("this worker has another release of hardrl than the driver")
        os.chdir(self._folder)
        _seed_globals(seed)
        if self._family is None or brief.family.module:
            self._family = Family(*brief.family.load(self._importer))
        agent, options = brief.agents[job.agent].load(self._importer)
        _seed_globals(seed)  # Again, or what a module does on import would mark a worker's first run alone.
        panel.gauges["began"] = 1
        with panel.running():
            world = self._family.world(job.size, job.seed)
        self._task = task = Task(
            world, budget=brief.budget, seed=seed, size=job.size, stops_on_success=True, sheet=panel.sheet
        )
        if world.problem:
            self._note_instance(world.problem)
        check_pairing(agent, task, options)  # Off the clock, as it imports the agent's libraries.

        panel.gauges["cpu"] = 0.0
        policy = None
        with panel.running():
            with suppress(Stop):
                policy = agent(task, **options)
            status = "gave-up" if task.remaining else "budget"
            if task.remaining:
                with suppress(Stop):
                    play_policy(task, policy, world.problem or Problem)
        if world.problem and not world.problem.has_verdict and "value_estimate" in task.records:
            task.record(value_error=abs(task.records["value_estimate"] - _start_value(world.problem)))
            return "solved"
        halt = panel.halt_status() or ("timeout" if panel.sheet["expired"] else None)
        return halt if halt in ("solved", "timeout") else status

    def _note_instance(self, problem: Problem) -> None:
        gauges, chance = self._panel.gauges, problem.chance()
        gauges["tracks_regret"] = problem.tracks_regret and problem.has_verdict
        if chance is not None and problem.low_regret is None:
            gauges["chance_episodes"] = episodes = 1 / chance if chance else math.inf
            if problem.fixed_length:
                gauges["chance_steps"] = episodes * problem.horizon


def _start_value(problem: Problem) -> float:
    return float(problem.optimal_value(ProblemEnv(problem).reset()[0]))


def _seed_globals(seed: int) -> None:
    """An agent that uses global generators still gives the same run on any worker."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
