"""The sentences that add to the table. One that is true of several agents is said once, for all of them."""

import re
from collections import defaultdict
from typing import NamedTuple

from hardrl.analysis.summary import AgentSummary, Analysis
from hardrl.options import printable
from hardrl.records.runs import Status, last_line

# A verdict with its sizes and odds, and a clear ratio to chance.
_IN_THE_TABLE = re.compile(
    r"^At sizes? [^:]* (grows exponentially|grows polynomially|barely grows): "
    r"the odds are [^:]*? up to \d\.\s*"
    r"|^At size [^:]*? it is (about|at least|over) [^:]*? times (faster|slower) than chance\.\s*"
)
_WITHOUT_ITS_LEAD = ("The rivals were", "The laws that it was tested against were")
# The sentences that can be read apart from the one before.
_BEFORE_A_REMARK = re.compile(
    r"(?<=\.) (?=An exponential that|A polynomial of higher|Learning that starts|As far as these|Train it on)"
)


class Note(NamedTuple):
    who: str
    text: str
    command: str = ""  # What the text leads up to. It stands on a line of its own, to be copied.


def notes(analysis: Analysis) -> list[Note]:
    """Those on single agents, and then the shared ones."""
    speakers: dict[str, list[str]] = defaultdict(list)
    remarks = {agent.name: list(dict.fromkeys(_remarks(agent))) for agent in analysis.agents}
    for agent in analysis.agents:
        for remark in [] if agent.advice and agent.advice.command else remarks[agent.name]:
            speakers[remark].append(agent.name)  # A command needs its reason beside it.
    found = []
    for agent in analysis.agents:
        said = [
            one for one in remarks[agent.name] if agent.name not in speakers[one] or len(speakers[one]) == 1
        ]
        said += [printable(agent.advice.words())] if agent.advice and agent.advice.command else []
        if said:
            found.append(
                Note(agent.name, " ".join(said), printable(agent.advice.command) if agent.advice else "")
            )
    shared: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for remark, names in speakers.items():
        if len(names) > 1:
            shared[tuple(names)].append(remark)
    for group, said in shared.items():
        listed = ("; " if any("," in name for name in group) else ", ").join(group)
        who = "Each agent" if len(group) == len(remarks) else f"Each of {listed}"
        found.append(Note(who, " ".join(said)))
    return found


def _remarks(agent: AgentSummary) -> list[str]:
    if not agent.statuses:
        return ["No run has finished yet."]
    said = [f"It chose {', '.join(agent.options[:20])}."] if agent.options else []
    if agent.growth:
        for text in (agent.finding, agent.growth.chance_note, agent.diagnosis):
            said += _BEFORE_A_REMARK.split(_IN_THE_TABLE.sub("", text).replace(*_WITHOUT_ITS_LEAD))
        endings = {Status.GAVE_UP: "gave up before the budget was spent", Status.TIMEOUT: "ran out of time"}
        said += [
            f"{agent.statuses[status]:,} of its runs {ending}."
            for status, ending in endings.items()
            if status in agent.statuses
        ]
    if agent.crashes:
        commonest = last_line(next(iter(agent.crashes)))[:400].rstrip(".")
        said.append(f"{agent.statuses['crashed']:,} of its runs crashed, which gives no data: {commonest}.")
    if agent.advice and not agent.advice.command:
        said.append(agent.advice.words())
    return [printable(sentence) for sentence in said if sentence]
