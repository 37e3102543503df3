"""How the neural agents run PyTorch."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch

# The first `backward` imports modules, for which no run should be charged. This one is refused before it
# starts autograd's threads, which would not survive the fork of a sweep's worker.
with suppress(RuntimeError):
    torch.zeros(2, requires_grad=True).backward()


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed PyTorch and set it up for small networks, then put the caller's global state back.

    Stable-Baselines3 seeds and draws from the global generators of Python and NumPy too.
    """
    threads = torch.get_num_threads()
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # without rewards, Adam's moments decay into these slow numbers
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
