"""`RunWatcher`: in a run's own process, it also gives each imported module the caller's settings."""

import os
from collections import defaultdict
from collections.abc import Callable
from types import ModuleType

from hardrl.records.inputs import FAMILY, Input, InputKind
from hardrl.runners.config import SweepConfig
from hardrl.runners.modules import file_of, is_library, is_users
from hardrl.runners.reads import ReadWatcher
from hardrl.runners.settings import ModuleSettings, apply_settings, changed_settings


class RunWatcher(ReadWatcher):
    def __init__(self, config: SweepConfig, report: Callable[[Input, str, str], None]) -> None:
        folders = {owner: config.code_of(owner).folder for owner in (FAMILY, *config.agents)}
        super().__init__(folders, os.getcwd(), report)
        self.changed: dict[str, dict[str, ModuleSettings]] = defaultdict(dict)  # by owner and module
        self._config = config

    def on_import(self, name: str, module: ModuleType) -> None:
        file, code = file_of(module), self._config.code_of(self.owner)
        if code.is_command:
            return
        if is_users(file):
            self.note_read(file, is_served=True)
        changed, whole = code.settings.get(name), self._config.settings.get(name)
        if changed is None and whole and (whole.path == file or is_library(file)):
            changed = self.changed[self.owner][name] = changed_settings(module, whole, bool(code.module))
        if changed or is_users(file):
            self._report(Input(self.owner, InputKind.SETTINGS, name), apply_settings(module, changed), "")
