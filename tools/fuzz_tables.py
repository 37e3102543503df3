"""Fuzzing of the table reader of `hardrl fit`.

An input also fails if a run that was read is past the limits. `replay` goes on to judge the runs.
"""

from pathlib import Path

from fuzzing import main, unless_refused

COSTS = ["episodes", "steps", "seconds", "tokens"]
SAMPLES = [
    "agent,size,COST,solved\na,2,4,true\na,4,16,yes\na,8,100,0\n",
    '\ufeffTitle\r\n\r\nAgent;Size;Seed;COST;Solved\r\n"a;b";2;0;1.000;WAHR\r\n;;;;\r\nb;3;1;2,0;FALSCH\r\n',
    "\tagent\tsize\tstatus\tCOST\n0\t'=a\t1e1\tgave-up\t10 000\n1\tA\t2\tcrashed\t\n",
    'agent|size|COST|solved|until|plan_top\na|2|"1,234"|1.0|90%/50|8\nagent|size|COST|solved|until|plan_top\n',
    "agent,size,seed,status,episodes,steps,seconds,cap,tokens,crash,carried_file,value_error,"
    "evaluated_episodes,chance_episodes,chance_steps\n"
    "a,2,0,solved,3,12,0.5,10,7,,,,20,4.0,16.0\na,3,0,crashed,0,0,0.1,10,,Error,f.txt,0.5,,8.0,48.0\n",
]
# An input's first byte picks the cost, and the rest is the file.
SEEDS = [bytes([n]) + text.replace("COST", cost).encode() for text in SAMPLES for n, cost in enumerate(COSTS)]
modes: list[str] = []


def check(data: bytes, folder: Path) -> None:
    import hardrl
    from hardrl import limits
    from hardrl.tables.cells import read_file
    from hardrl.tables.runs import as_runs

    path, cost = folder / "input.csv", COSTS[data[0] % len(COSTS) if data else 0]
    path.write_bytes(data[1:])
    found = unless_refused(lambda: as_runs(read_file(path, cost), cost), naming=path.name)
    for run in found.runs if found else ():
        assert run.spec.agent and 1 <= run.spec.size <= limits.TABLE_SIZE and run.spec.seed >= 0
        assert 0 <= run.cost(cost) <= limits.TABLE_COST and max(run.episodes, run.steps) <= limits.BUDGET
    if found and "replay" in modes:
        unless_refused(lambda: repr(hardrl.fit(path, cost=cost)))


if __name__ == "__main__":
    modules = ["records.criteria", "tables.header", "tables.cells", "tables.numbers", "tables.runs"]
    main(check, SEEDS, modules, longest=2_000, prepare=modes.append)
