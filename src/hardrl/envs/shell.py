"""What the single and the vector environment share."""

from hardrl.envs.problem import Problem
from hardrl.options import one_of

METADATA = {"render_modes": ["ansi"], "render_fps": 4}


class Shell:
    """Holds a problem, offers its ground truth, and keeps machine code out of pickles."""

    problem: Problem
    render_mode: str | None
    _compiled: tuple[str, ...]

    def _hold(self, problem: Problem, render_mode: str | None) -> None:
        self.problem = problem
        self.render_mode = one_of("render_mode", render_mode, (None, "ansi"))
        for name in problem.exposed:
            setattr(self, name, getattr(problem, name))
        self._bind()

    def _bind(self) -> None:
        """Set the attributes named in `_compiled`."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in self._compiled}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._bind()
