"""Which column of a table holds what."""

from collections.abc import Sequence
from dataclasses import dataclass

from hardrl.errors import InputError
from hardrl.records.runs import CARRIED_FILE, CHANCE_COLUMNS, EVALUATED_EPISODES, PLAN_TOP, RUN_COLUMNS, UNTIL

COST = "cost"  # The role of whichever column holds the cost. The other roles are their columns' names.
_NEEDED = ("agent", "size", COST, "solved")
_OPTIONAL = ("seed", "status", *CHANCE_COLUMNS, PLAN_TOP, UNTIL, EVALUATED_EPISODES)
_OF_A_SWEEP = (CARRIED_FILE, "crash", "value_error")
RESERVED = ("agent", "size", "solved", *_OPTIONAL, CARRIED_FILE)
_LISTED = 20


def plain_name(name: str) -> str:
    return " ".join(name.replace("\ufeff", "").replace("_", " ").casefold().split())


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:40]}…")


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    places: dict[str, list[int]]  # by role, the columns that could have it
    is_sweeps: bool  # whether it is that of a runs.csv

    @classmethod
    def of(cls, cells: Sequence[str], cost: str) -> Header:
        names = [cell.strip() for cell in cells]
        plain = list(map(plain_name, names))
        is_sweeps = {*RUN_COLUMNS, "cap"} <= set(plain)
        # In a runs.csv, `solved` could only be something that an agent recorded.
        roles: tuple[str, ...] = ("agent", "size", *_OPTIONAL, *(_OF_A_SWEEP if is_sweeps else ["solved"]))
        if "chance episodes" in plain or "evaluated episodes" in plain:
            roles += ("episodes",)  # These are set against the episodes, whatever the cost is.
        places = {}
        for role, name in {**{role: role for role in roles}, COST: cost}.items():
            wanted = plain_name(name)
            found = [place for place, other in enumerate(plain) if other == wanted]
            if is_sweeps:  # So could `Size`.
                found = [place for place in found if names[place] == name] or found
            if found:
                places[role] = found
        return cls(names, places, is_sweeps)

    @property
    def missing(self) -> list[str]:
        """The roles that no column has. A status says whether a run was solved."""
        given = {*self.places, *(["solved"] if "status" in self.places else [])}
        return [role for role in _NEEDED if role not in given]

    def checked_places(self, where: str, cost: str) -> dict[str, int]:
        if self.missing:
            lacking = " or ".join(quoted(cost if role == COST else role) for role in self.missing)
            names = [quoted(name) for name in self.names if name]
            listed = ", ".join(names[:_LISTED]) + (", …" if len(names) > _LISTED else "")
            remedy = ". Name the cost's column with --cost" if COST in self.missing else ""
            raise InputError(f"{where}: no column is named {lacking}, only {listed or 'none'}{remedy}")
        for first, *others in self.places.values():
            if others:
                raise InputError(
                    f"{where}: columns {first + 1} and {others[0] + 1} are both named "
                    f"{quoted(self.names[first])}. Remove or rename one"
                )
        return {role: places[0] for role, places in self.places.items()}
