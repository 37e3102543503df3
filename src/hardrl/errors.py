"""The errors and warnings that hardrl raises."""


class InputError(ValueError):
    """Input that hardrl cannot use. It is a `ValueError`, and its message names the cause."""


class Refusal(InputError):
    """An agent declines a family before any run."""

    def __init__(self, message: str, agent: str = "") -> None:
        super().__init__(message)
        self.agent = agent


class InputWarning(UserWarning):
    """Input that has one clear meaning but contradicts itself, such as a wrong header."""


class Stop(BaseException):
    """Ends an agent's run. It is no `Exception`, so an agent's own error handling lets it through.

    A task raises it from the step that ends the run with a success, or that would begin one episode too many.
    A sweep catches it. When you call your own agent directly, catch it yourself.
    """
