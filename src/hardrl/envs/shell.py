"""What the single and the vector environment share."""

from typing import Any

from hardrl.envs.dynamics import Array
from hardrl.envs.problem import Problem
from hardrl.envs.rendering import checked_mode, draw_cells, draw_observation, new_metadata


class Shell:
    """Holds a problem, offers its ground truth, renders it, and keeps machine code out of pickles."""

    problem: Problem
    render_mode: str | None
    metadata: dict[str, Any]
    _compiled: tuple[str, ...]

    def _hold(self, problem: Problem, render_mode: str | None) -> None:
        self.problem, self.render_mode, self.metadata = problem, checked_mode(render_mode), new_metadata()
        for name in problem.exposed:
            setattr(self, name, getattr(problem, name))
        self._bind()

    def _bind(self) -> None:
        """Set the attributes named in `_compiled`."""
        raise NotImplementedError

    def _copy_arrays(self) -> None:
        """Replace the arrays that compiled code writes. A pickle's may be read-only, or the original's."""
        raise NotImplementedError

    def _picture(self, observation: Array) -> Array:
        """Of a raw observation, and so of nothing hidden."""
        shades = self.problem.shades(observation)
        return draw_observation(observation, self.problem.raw_space) if shades is None else draw_cells(shades)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in self._compiled}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._copy_arrays()
        self._bind()
