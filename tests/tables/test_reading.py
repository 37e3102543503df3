"""A table as people save it reads like a clean one, and a bad one names its fault."""

import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hardrl
from hardrl import limits
from hardrl.tables.cells import read_file, read_frame
from hardrl.tables.runs import as_runs

HEADER = ["agent", "size", "seed", "episodes", "solved"]
# One agent doubles its cost until a budget ends it, and the other is quadratic.
SAMPLE = [
    (label, size, seed, min(cost, 10_000), cost <= 10_000)
    for size in (2, 4, 6, 8, 10, 12, 16, 32)
    for seed in range(3)
    for label, cost in (("NA", 2**size * (2 + seed) // 3), ("007", size**2 * (4 + seed)))
]


def saved(separator=",", header=HEADER, number=str, flags=("false", "true"), cell=str):
    rows = [[label, size, seed, number(cost), flags[won]] for label, size, seed, cost, won in SAMPLE]
    return "".join(separator.join(map(cell, row)) + "\n" for row in [header, *rows])


def grouped(mark):
    return lambda number: f"{number:,}".replace(",", mark)


LINES = saved().splitlines(keepends=True)
FORMS = {
    "clean": saved(),
    "semicolons": saved(";"),
    "tabs": saved("\t"),
    "spaces after commas": saved(", "),
    "all quoted": saved(cell=lambda value: f'"{value}"'),
    "letter case": saved(header=[" Agent", "SIZE ", "Seed", " Episodes ", "Solved"], flags=("FALSE", "TRUE")),
    "yes and no": saved(flags=("No", "Yes")),
    "digits": saved(flags="01"),
    "floats": saved(number=float, flags=("0.0", "1.0")),
    "three decimals": saved(number="{:.3f}".format),
    "exponents": saved(number="{:e}".format),
    "quoted thousands": saved(number='"{:,}"'.format),
    "thousands between tabs": saved("\t", number=grouped(",")),
    "German": saved(";", number=grouped("."), flags=("FALSCH", "WAHR")),
    "French": saved(";", number=lambda number: grouped("\u202f")(number) + ",00", flags=("0,0", "1,0")),
    "title": 'Size, by agent: the "final runs\n\n' + saved(";"),
    "separator line": "sep=;\n" + saved(";"),
    "empty rows": ",,,,\n" + "\n,,,,\n".join(LINES) + "  \n",
    "index column": "".join(f"{number or ''},{line}" for number, line in enumerate(LINES)),
    "trailing commas": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "Windows": "\ufeff" + saved().replace("\n", "\r\n"),
    "old Mac": saved().replace("\n", "\r"),
    "two files joined": "".join([*LINES[:9], "\ufeff", LINES[0], *LINES[9:]]),
    "reversed": "".join([LINES[0], *LINES[:0:-1]]).rstrip(),
    "status": saved(header=[*HEADER[:4], "Status"], flags=("Budget", "Solved")),
    "another tool's status": LINES[0].replace("\n", ",status\n")
    + "".join(LINES[1:]).replace("\n", ",done\n"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, cost="episodes"):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return as_runs(read_file(tmp_path / "t.csv", cost), cost).runs

    return read


def rows(runs):
    return sorted((*run.spec[:3], run.episodes, run.solved) for run in runs)


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_same_runs_and_verdicts(form, read, tmp_path):
    assert rows(read(FORMS[form])) == sorted(SAMPLE)
    verdicts = {label: growth.verdict for label, growth in hardrl.fit(tmp_path / "t.csv").growth.items()}
    assert verdicts == {"NA": "exponential", "007": "polynomial"}


def test_a_data_frame_reads_like_a_file():
    frame = pd.DataFrame(SAMPLE, columns=HEADER)
    with_a_gap = frame.astype({"episodes": float, "solved": float}).reindex(range(len(frame) + 1))
    for form in (frame, with_a_gap, frame.convert_dtypes(), frame.set_index(["agent", "size"])):
        assert rows(as_runs(read_frame(form, "episodes"), "episodes").runs) == sorted(SAMPLE)
    with pytest.raises(hardrl.InputError, match="DataFrame, row 0, column 'agent': an empty cell"):
        hardrl.fit(pd.read_csv(io.StringIO(saved())))  # pandas has read NA as a gap.


def test_the_apostrophe_before_a_formula_is_no_part_of_a_label(read):
    runs = read("agent,size,episodes,solved\n'=a,2,1,1\n'-b,2,1,1\n'tis,2,1,1\n")
    assert [run.spec.agent for run in runs] == ["=a", "-b", "'tis"]


def test_labels_that_look_alike_get_a_warning(read):
    with pytest.warns(hardrl.InputWarning, match="'ppo' and 'PPO.' look alike"):
        read("agent,size,episodes,solved\nppo,2,1,1\nPPO.,2,1,1\n")


def test_runs_without_seeds_share_no_instance(read):
    first, second = read("agent,size,episodes,solved\na,2,1,1\nb,2,1,1\n")
    assert first.spec.seed != second.spec.seed


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ["1.234", "2"], [1.234, 2]),
        (",", ['"1,234"', "2"], [1234, 2]),
        (",", ['"1,234"', '"2,5"'], [1.234, 2.5]),
        (";", ["1,234", "0,125"], [1.234, 0.125]),
        (";", ["1.234", "2.5"], [1.234, 2.5]),
        (";", ["1.234", "1.000.000,5"], [1234, 1_000_000.5]),
        ("\t", ["1.234", "1e4"], [1.234, 10_000]),
    ],
)
def test_a_column_settles_its_own_marks(separator, cells, values, read):
    lines = [["agent", "size", "solved", "GPU hours"], *(["a", "2", "1", cell] for cell in cells)]
    runs = read("\n".join(map(separator.join, lines)), "gpu_hours")
    assert [run.cost("gpu_hours") for run in runs] == values


TOP = "agent,size,episodes,solved\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (TOP, "a header, but no runs"),
        (TOP + "," * 2**20 + "\n", "line 2: longer than the limit"),
        ("a,2,5,true\n", "has no header"),
        ("agent,size,eps,solved\n", "row 1: no column is named 'episodes', only 'agent', 'size', 'eps'"),
        ("agent,size,Size,episodes,solved\n", "columns 2 and 3 are both named 'size'"),
        (TOP + "a,2,5,1\nagent,size,solved,episodes\na,2,1,0\n", "row 3: a second header"),
        ("Title\n\n" + TOP + "a,2,5,maybe\n", "row 4, column 'solved': 'maybe' does not say"),
        (TOP + "a,2,5,0.8\n", "'0.8' does not say whether one run was solved"),
        (TOP + "a,2,5\n", "row 2, column 'solved': an empty cell"),
        (TOP + "a,2,5,1\n,4,5,1\n", "row 3, column 'agent': an empty cell"),
        (TOP + "a,2,,0\n", "what the unsolved run had spent"),
        (TOP + "a,2,inf,0\n", "column 'episodes': 'inf' is not a number"),
        (TOP + "a,2,1e999,0\n", "'1e999' is not between 0 and"),
        (TOP + "a,2,-1,0\n", "'-1' is not between 0 and"),
        (TOP + "a,0,1,0\n", "column 'size': '0' is not between 1 and"),
        (TOP + "a,2,12.5,1\n", "not a whole number. Give one row a run"),
        (TOP + "a,2,12,1\na,4,10.000,1\n", "row 3, column 'episodes': '10.000' could mean 10 or 10000"),
        ("agent;size;episodes;solved\na;2;10,000;1\n", "'10,000' could mean 10 or 10000"),
        (TOP + 'a,2,1.0,1\na,2,"1,0",1\n', "row 3, .* otherwise than 1.0 in row 2"),
        (TOP + "a,2,10,000,0\n", "row 2: it has 5 cells, but the header has 4"),
        ("agent,size,solved,episodes,note\na,2,1,5,\na,4,0,10,000,\n", "row 3: it has 6 cells"),
        ('agent,size,episodes,solved,note\na,2,5,1,"x\na,4,5,1,\na,8,5,1,"y\n', "row 2: a quote does not"),
        ("agent,size,episodes,solved,seed\na,2,5,1,7\na,2,6,1,7\n", "row 3, .* also the seed of row 2"),
        ("agent,size,episodes,solved,status\na,2,5,1,crashed\n", "contradicts the status crashed"),
        ("agent,size,episodes,status\na,2,5,finished\n", "'finished' is none of solved, budget"),
        ((TOP + "é,2,5,1\n").encode("cp1252"), 'line 2: this is not UTF-8 text. Save it as "CSV UTF-8"'),
        (TOP + "".join(f"a{number},2,5,1\n" for number in range(101)), "row 102, .* limit of 100 agents"),
        (
            "agent,size,seed,status,episodes,steps,seconds,cap,value_error\na,2,0,solved,5,5,0,9,0.1",
            "no verdict",
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_table_names_its_fault(content, cause, read):
    with pytest.raises(hardrl.InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("limit", "size"), [("TABLE_BYTES", len(saved())), ("TABLE_ROWS", len(LINES))], ids=["bytes", "rows"]
)
def test_a_table_may_reach_a_limit_but_not_pass_it(limit, size, read, monkeypatch):
    monkeypatch.setattr(limits, limit, size)
    assert len(read(saved())) == len(SAMPLE)
    with pytest.raises(hardrl.InputError, match="than the limit of"):
        read(saved() + "\n")


@pytest.mark.filterwarnings("ignore::hardrl.InputWarning")
@settings(max_examples=200)
@given(edits=st.lists(st.tuples(st.integers(0, 90), st.text("\",;\t\r\n\0.e-019' ", max_size=4)), max_size=4))
def test_a_damaged_table_is_read_or_refused(edits, tmp_path_factory):
    text, path = "".join(LINES[:5]), tmp_path_factory.getbasetemp() / "damaged.csv"
    for place, new in edits:
        text = text[:place] + new + text[place + 1 :]
    path.write_bytes(text.encode())
    try:
        runs = as_runs(read_file(path, "episodes"), "episodes").runs
    except hardrl.InputError as error:
        assert "damaged.csv" in str(error)
    else:
        assert all(run.spec.agent and run.spec.size >= 1 and run.episodes >= 0 for run in runs)
