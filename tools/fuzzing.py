"""What the fuzzers share. They need `pip install atheris`.

    python tools/fuzz_NAME.py fuzz CORPUS -max_total_time=600
    python tools/fuzz_NAME.py replay CORPUS

`fuzz` is guided by coverage, and passes other flags on to libFuzzer. `replay` runs the inputs that it kept
through compiled code with Numba's bounds checks on. An input fails on any error but InputError, on a warning
other than InputWarning, or if it takes too much time or memory.
"""

import argparse
import faulthandler
import importlib
import os
import resource
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Check = Callable[[bytes, Path], None]  # of one input, with a folder for its files

MEMORY_BYTES, SECONDS_AN_INPUT = 2 * 2**30, 10
_SECONDS_TO_COMPILE = 120


def unless_refused[T](call: Callable[[], T], naming: str = "") -> T | None:
    """The result of `call`, or None after an InputError, whose message must hold `naming`."""
    from hardrl.errors import InputError, InputWarning

    with warnings.catch_warnings():
        warnings.simplefilter("error")  # NumPy reports an overflow as a warning.
        warnings.simplefilter("ignore", InputWarning)
        try:
            return call()
        except InputError as error:
            assert naming in str(error) and str(error).isprintable(), error
            return None


def main(
    check: Check,
    seeds: Iterable[bytes],
    modules: Sequence[str],
    longest: int,
    prepare: Callable[[str], object] = lambda mode: None,
) -> None:
    """Coverage of `modules` guides the search among inputs of up to `longest` bytes.

    Each module comes after those that it imports. `prepare` is told the mode before hardrl is imported.
    """
    description = f"{sys.modules['__main__'].__doc__}\n{__doc__}"
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["fuzz", "replay"])
    parser.add_argument("corpus", type=Path)
    arguments, flags = parser.parse_known_args()
    arguments.corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (arguments.corpus / f"seed-{number}").write_bytes(seed)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The buffers of each thread would count against the cap.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    prepare(arguments.mode)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.mode == "replay":
            _replay(check, arguments.corpus, Path(folder))
        else:
            _fuzz(check, arguments.corpus, Path(folder), modules, [f"-max_len={longest}", *flags])


def _fuzz(check: Check, corpus: Path, folder: Path, modules: Sequence[str], flags: list[str]) -> None:
    import atheris

    # Only these are instrumented, as Numba could not compile the kernels in the modules that they import.
    loaded = [importlib.import_module(f"hardrl.{name}") for name in modules]
    with atheris.instrument_imports(include=["hardrl"]):
        for module in loaded:
            importlib.reload(module)
    for seed in corpus.glob("seed-*"):  # Imports and compilation are not held against an input.
        check(seed.read_bytes(), folder)
    settings = [f"-timeout={SECONDS_AN_INPUT}", f"-artifact_prefix={corpus}-"]
    atheris.Setup([sys.argv[0], str(corpus), *settings, *flags], lambda data: check(data, folder))
    atheris.Fuzz()


def _replay(check: Check, corpus: Path, folder: Path) -> None:
    # A cache of its own, as cached code keeps the bounds setting that it was compiled with.
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(folder / "numba"))
    inputs = sorted(corpus.iterdir())
    for path in inputs:
        faulthandler.dump_traceback_later(SECONDS_AN_INPUT + _SECONDS_TO_COMPILE, exit=True)
        try:
            check(path.read_bytes(), folder)
        except Exception as error:
            error.add_note(f"The input is {path}")
            raise
    faulthandler.cancel_dump_traceback_later()
    print(f"{len(inputs)} inputs passed")
