"""`Code`: an agent or a family in a form that a worker can load, and that a resumed sweep can recognise."""

import hashlib
import importlib
import os
import pickle
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType

from hardrl.errors import InputError
from hardrl.options import as_path, one_of
from hardrl.runners.command import Command
from hardrl.runners.fingerprint import Fingerprint, globals_of
from hardrl.runners.modules import IMPORTER, Source, collect, is_users, module_path, users_modules
from hardrl.runners.pickling import dumps
from hardrl.runners.settings import ModuleSettings
from hardrl.types import Function, Options

# Set while a user's file is being imported, by this process or by the one that started it.
IMPORTING = "HARDRL_IMPORTING"


@dataclass(frozen=True, eq=False)
class Code:
    """A function with its options. It is either `attribute` of `module`, or pickled."""

    name: str
    fingerprint: str  # Of what is pickled. The files that a run reads are compared one by one.
    pickled: bytes  # (the function or None, the options)
    is_built_in: bool = False
    folder: str = ""  # the one that holds the user's code
    module: str = ""
    attribute: str = ""
    imported: frozenset[str] = frozenset()  # the modules that it names
    sources: Mapping[str, Source] = field(default_factory=dict)
    globals_used: str = ""  # `name=digest` of each, so that a refusal can name the one that changed
    # The check finds what the caller has changed in each module, and the driver what is linked to that.
    settings: Mapping[str, ModuleSettings] = field(default_factory=dict)
    linked: bytes = b""
    is_command: bool = False

    def load(self) -> tuple[Function, Options]:
        IMPORTER.serve(self.sources)
        if self.module:
            sys.path.insert(0, self.folder)
        os.environ[IMPORTING] = "1"
        arguments, sys.argv = sys.argv, sys.argv[:1]  # A file that parses its command line must not see ours.
        try:
            function, options = pickle.loads(self.pickled)
            return function or _attribute(importlib.import_module(self.module), self.attribute), options
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.name} cannot be imported: {one_line(error)}") from error
        finally:
            sys.argv = arguments
            os.environ.pop(IMPORTING, None)

    def with_sources(self) -> Code:
        """With the user's modules that it may import, as this process would find them now."""
        return replace(self, sources=collect(self.imported, self.sources))

    @property
    def format_2_fingerprint(self) -> str:
        """Up to format 2, runs.db held one hash of the function and the text of its modules."""
        texts = sorted(source.text.replace(b"\r\n", b"\n") for source in self.sources.values())
        return hashlib.sha256(b"\0".join([self.fingerprint.rpartition(":")[2].encode(), *texts])).hexdigest()


def built_in(name: str, function: Function, options: Options, known_by: Options) -> Code:
    """It is known by its name, so that moving it within the package does not block a resume."""
    fingerprint = Fingerprint().of((name, sorted(known_by.items())))
    return Code(name, fingerprint, dumps((function, options)), is_built_in=True)


def from_command(command: Command) -> Code:
    """Its files are compared as runs read them, and no setting of the caller's reaches it."""
    fingerprint, folder = Fingerprint().of(("command", command.words)), command.folder
    return Code(command.text, fingerprint, dumps((command, {})), folder=folder, is_command=True)


def from_function(name: str, function: Function, options: Options) -> Code:
    scripts = _scripts()
    try:
        pickled = dumps((function, options), by_value=scripts.values())
    except Exception as error:
        raise InputError(
            f"{name} cannot be sent to a worker process ({error}). Create that object inside the function"
        ) from None
    fingerprint = Fingerprint(scripts)
    behaviour = fingerprint.of((function, sorted(options.items())))
    home = sys.modules.get(getattr(getattr(function, "func", function), "__module__", ""))
    file = Path(getattr(home, "__file__", None) or "<notebook>").absolute()
    folder, name = (file.parent, f"{name} in {file.name}") if file.is_file() else (Path.cwd(), name)
    code = Code(name, behaviour, pickled, folder=str(folder), imported=frozenset(fingerprint.imported))
    if type(function) is FunctionType and function.__module__ in (*scripts, "__main__"):
        digests = (f"{key}={fingerprint.of([value])[:16]}" for key, value in globals_of(function).items())
        code = replace(code, globals_used=" ".join(digests))
    return code.with_sources()


def from_reference(reference: str, options: Options) -> Code:
    """The code of `file.py:function` or `module:function`. None of it runs here."""
    where, _, attribute = reference.rpartition(":")
    fingerprint, pickled = (
        Fingerprint().of((attribute, sorted(options.items()))),
        dumps((None, options)),
    )
    code = Code(where, fingerprint, pickled, False, os.getcwd(), where, attribute)
    if not where.endswith(".py") and os.sep not in where:
        return replace(code, fingerprint=f"{where}:{fingerprint}", imported=frozenset([where]))
    file = Path(os.path.realpath(as_path(where)))
    try:
        source = Source(str(file), file.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {where}: {error.strerror}") from None
    module = file.stem
    if not module.isidentifier() or module == "__main__" or module_path(module) not in (None, source.path):
        module = "hardrl_file_" + hashlib.sha256(bytes(file)).hexdigest()[:12]  # As for random.py.
    return replace(code, folder=str(file.parent), module=module, sources={module: source})


def one_line(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    frames = [frame for frame in frames if not frame.filename.startswith("<")]
    place = f" (line {frames[-1].lineno} of {Path(frames[-1].filename).name})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _attribute(module: ModuleType, attribute: str) -> Function:
    first, file = attribute.partition(".")[0], getattr(module, "__file__", None) or module.__name__
    if (
        module.__name__.partition(".")[0] in sys.stdlib_module_names
        and module.__name__ not in users_modules()
    ):
        raise InputError(
            f"{module.__name__} is a module of Python itself, and holds no agent or family. Name a file of "
            f"yours, as in mine.py:{attribute}"
        )
    if not hasattr(module, first):
        own = [
            name for name, one in vars(module).items() if getattr(one, "__module__", "") == module.__name__
        ]
        one_of(f"function in {Path(file).name}:", first, own)
    function: object = module
    for name in attribute.split("."):
        function = getattr(function, name, None)
    if not callable(function):
        raise InputError(f"{attribute} in {file} is not a function")
    return function


def _scripts() -> dict[str, ModuleType]:
    """The user's modules that a worker must not import: those calling us, and those from no plain file."""
    callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())}
    return {
        name: module
        for name, module in users_modules().items()
        if (name in callers or type(module.__loader__) is not SourceFileLoader)
        and "__path__" not in vars(module)
    }
