"""One run, inside its process: build the task, call the agent, and say how it ended."""

import functools
import importlib
import math
import random
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from types import ModuleType

import numpy as np

from hardrl.agents.needs import check_pairing
from hardrl.envs.problem import Problem
from hardrl.envs.single import ProblemEnv
from hardrl.errors import InputError, Refusal, Stop
from hardrl.options import check_options, real_number
from hardrl.records.inputs import FAMILY
from hardrl.records.runs import REVISION, Run, RunSpec, Status
from hardrl.runners import program_reads
from hardrl.runners.code import Code, one_line
from hardrl.runners.command import Command
from hardrl.runners.config import Check, Checked, FamilyFacts, SweepConfig
from hardrl.runners.failures import UNUSED_TASK, RunFailed
from hardrl.runners.handover import hand_to_spawned_children
from hardrl.runners.imports import ImportHook
from hardrl.runners.jax_clock import pause_for_jax
from hardrl.runners.modules import IMPORTER
from hardrl.runners.settings import apply_linked
from hardrl.runners.state import WorkerState, cpu_seconds
from hardrl.runners.watcher import RunWatcher
from hardrl.tasks.current import as_current
from hardrl.tasks.families import Family, family_of, own_options
from hardrl.tasks.playout import play_policy
from hardrl.tasks.sources import UserEnvSource
from hardrl.tasks.task import Task, agent_seed
from hardrl.types import Function, Options

Report = Callable[[str, Options], None]

_LONGEST_ERROR = 20_000


@functools.cache
def load_family(code: Code) -> Family:
    build, options = code.load()
    check_options(code.name, build, 2, own_options(options))
    return family_of(build).with_options(options)


class Performer:
    """Does the jobs that one process is given."""

    def __init__(
        self,
        config: SweepConfig,
        state: WorkerState,
        imports: ImportHook,
        watcher: RunWatcher | None,
        report: Report,
    ) -> None:
        self._config, self._state, self._watcher, self._report, self._seed = config, state, watcher, report, 0
        imports.listeners += [self._seed_on_import, functools.partial(pause_for_jax, state)]

    def run(self, spec: RunSpec) -> Run:
        error, refused = "", False
        try:
            status = self._play(spec)
        except BaseException as raised:
            # An agent may well fail while it unwinds from being stopped. That changes no result.
            status = (self._state.counter["halt"] and self._state.counter.status) or Status.CRASHED
            if status is Status.CRASHED:
                refused = isinstance(raised, Refusal) and raised.agent == spec.agent
                is_plain = refused or isinstance(raised, RunFailed)
                lines = [str(raised)] if is_plain else traceback.format_exception(raised)
                error = "".join(lines)[-_LONGEST_ERROR:]
        return replace(self._state.as_run(spec, status, cpu_seconds(), error), refused=refused)

    def check(self, job: Check) -> Checked | InputError:
        config, doing = self._config, "failed while loading"
        code, name = config.agents[job.agent], config.family.name
        try:
            self._seed_globals(0)
            family, family_code = load_family(config.family), config.family.with_sources()
            facts = FamilyFacts.of(family)
            if code.module:
                IMPORTER.give_way_to(code.folder)
            agent, options = self._load_agent(job.agent)
            check_options(job.agent.partition(",")[0], agent, 1, options)
            codes = {FAMILY: family_code, job.agent: code.with_sources()}
            sizes = [family.problem_class.checked_size(size) for size in job.sizes] or family.grid_sizes[:1]
            for size in dict.fromkeys(
                sizes[:1] if family.problem_class is Problem else (sizes[0], sizes[-1])
            ):
                self._read_as(FAMILY)
                name, doing = config.family.name, f"failed at size {size}"
                if isinstance(source := family.source(size, 0), UserEnvSource):
                    source.check_reports_success()
                self._read_as(name := job.agent)
                task = Task(source, budget=config.budget or family.budget, size=size, until=config.until)
                try:
                    check_pairing(agent, task, options)
                except InputError as error:
                    return Refusal(str(error), job.agent)
                if isinstance(agent, Command):
                    agent.check(task)
            family_code, code = (self._with_settings(*pair) for pair in codes.items())
        except InputError as error:
            return InputError(str(error))
        except BaseException as error:
            return InputError(f"{name} {doing}: {one_line(error)}")
        return Checked(facts, family_code, code, {})

    def _with_settings(self, owner: str, code: Code) -> Code:
        """With what the caller has changed, also in the modules that a run would import only later."""
        if not (watcher := self._watcher):
            return code
        watcher.owner, watcher.notes_files = owner, False
        packages = {name.partition(".")[0] for name in code.imported} - code.sources.keys()
        for name in self._config.settings:
            if name in code.sources or name.partition(".")[0] in packages:
                with suppress(ImportError):
                    importlib.import_module(name)
        return replace(code, settings=watcher.changed[owner])

    def _load_agent(self, label: str) -> tuple[Function, Options]:
        self._read_as(label)
        return self._config.agents[label].load()

    def _read_as(self, owner: str) -> None:
        if self._watcher:
            self._watcher.owner = owner

    def _play(self, spec: RunSpec) -> Status:
        config, state, seed = self._config, self._state, agent_seed(spec.size, spec.seed)
        if config.revision != REVISION:
            raise RuntimeError("this worker has another release of hardrl than the driver")
        if watcher := self._watcher:
            self._seed_globals(seed)
            hand_to_spawned_children()
            program_reads.watched_run = program_reads.WatchedRun(
                spec.agent, config.agents[spec.agent].folder, watcher.working_folder, watcher.began,
                state.counter.path, sys.prefix,
            )  # fmt: skip
        family, (agent, options) = load_family(config.family), self._load_agent(spec.agent)
        apply_linked(config.agents[spec.agent].linked)
        self._seed_globals(seed)  # Again, as a module may seed them when it is imported.
        self._read_as(FAMILY)
        state.fields["began"] = 1
        with state.running():
            source = family.source(spec.size, spec.seed)
        state.fields["built"] = 1
        self._read_as(spec.agent)
        budget, problem = config.budget or family.budget, source.problem
        task = Task(
            source, budget=budget, seed=seed, size=spec.size, stops_on_success=True, counter=state.counter,
            cap=spec.cap, until=config.until, report=self._report, off_the_clock=state.paused,
        )  # fmt: skip
        if problem:
            self._note_instance(problem, counts_chance=config.until is None)
        try:
            check_pairing(agent, task, options)  # Off the clock, as it may build a model.
        except InputError as error:
            raise Refusal(str(error), spec.agent) from None

        state.fields["cpu"], policy = 0.0, None
        state.counter.totals["is_used"] = config.agents[spec.agent].is_built_in
        with state.running(), as_current(task):
            try:
                with suppress(Stop), task.awaited():
                    policy = agent(task, **options)
            finally:
                task.flush_log()
            left = budget - task.episodes  # `task.remaining` would note that the agent read its budget.
            used_it_up = state.counter.is_nearly_spent or left < task.largest_batch <= task.episodes
            gave_up = not task.stopped and left > 0 and ("gave_up" in task.records or not used_it_up)
            with suppress(Stop):
                if left and not task.stopped:
                    play_policy(task, policy, problem or Problem)
        if problem and not problem.has_verdict and "value_estimate" in task.records:
            start_value = float(problem.optimal_value(ProblemEnv(problem).reset()[0]))
            task.record(value_error=abs(task.records["value_estimate"] - start_value))
            return Status.SOLVED
        if not (state.counter["is_used"] or task.steps or task.stopped):
            raise RunFailed(UNUSED_TASK)
        status = state.counter.status or Status.BUDGET
        # A returned policy that the cap cuts off might yet have succeeded.
        was_cut = task.stopped and spec.cap is not None and task.episodes >= spec.cap
        return Status.GAVE_UP if gave_up and status is Status.BUDGET and not was_cut else status

    def _note_instance(self, problem: Problem, counts_chance: bool) -> None:
        fields, chance = self._state.fields, problem.chance() if counts_chance else None
        fields["tracks_regret"] = problem.tracks_regret and problem.has_verdict
        if chance is not None and problem.low_regret is None:
            chance = real_number("the problem's chance()", chance, least=0)
            fields["chance_episodes"] = episodes = 1 / chance if chance else math.inf
            if problem.fixed_length:
                fields["chance_steps"] = episodes * problem.horizon

    def _seed_globals(self, seed: int) -> None:
        """An agent that uses global generators still gives the same run on any worker."""
        self._seed = seed
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if "torch" in sys.modules:
            self._seed_on_import("torch", sys.modules["torch"])

    def _seed_on_import(self, name: str, module: ModuleType) -> None:
        if name == "torch":
            module.default_generator.manual_seed(self._seed)
