import csv
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console

from hardrl import InputError, InputWarning
from hardrl.analysis.summary import analyse
from hardrl.api import Result
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.records.store import Record
from hardrl.report import comparisons
from hardrl.report.canvas import COLOURS
from hardrl.report.claims_report import write_claims_report
from hardrl.report.files import check_holds_no_other_report, write_report
from hardrl.report.findings import Check, Evidence, Finding, Outcome, Plot, Series
from hardrl.report.latex import escape, latex_tables
from hardrl.report.plots import draw_plots
from hardrl.report.stamps import is_ours
from hardrl.report.terminal import print_analysis

AWKWARD = ["<script>alert(1)</script>", "=1+1", "_[red]$x^{$[/red]", "\x1b[2J\r@{{ 7*7 }}", "代理" + "w" * 90]
SETTINGS = {
    "family": "aggregate,cnf=<img src=x>.cnf",
    "size_name": "sub-problems K",
    "has_verdict": True,
    "bellman_bound": True,
    "budget": 1000,
    "command": "hardrl sweep <b>",
    "commands": ["hardrl sweep <b>"],
    "versions": {"hardrl": "0"},
}


def guessing(agent, **details):
    """The runs of an agent that needs 2^size episodes on average."""
    rng = np.random.default_rng(0)
    for size in (2, 4, 6, 8, 12):
        for seed, cost in enumerate(rng.geometric(2.0**-size, 20).tolist()):
            status = Status.SOLVED if cost <= 1000 else Status.BUDGET
            yield Run(
                RunSpec(agent, size, seed), status, min(cost, 1000), min(cost, 1000) * size, 0.1, **details
            )


def analysed(runs, cost="episodes", **settings):
    runs = list(runs)
    return analyse(
        Record(SETTINGS | settings, list(dict.fromkeys(run.spec.agent for run in runs)), runs), cost
    )


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    details = {"diagnostics": {"+column": "-2+3", "number": -1.5}, "output": "\x1b[2Jhi"}
    details["curves"] = {AWKWARD[0]: [(1, 0.5), (30, 12.0)], AWKWARD[2]: [(1, 1.0)]}
    crash = Run(
        RunSpec(AWKWARD[-1], 14, 0), Status.CRASHED, error="Traceback\n</pre><script>alert(2)</script>"
    )
    analysis = analysed([*(run for label in AWKWARD for run in guessing(label, **details)), crash])
    folder = tmp_path_factory.mktemp("report")
    write_report(analysis, folder)
    return analysis, folder


def test_text_stays_text_in_every_file_and_in_the_terminal(awkward):
    analysis, folder = awkward
    with (folder / "runs.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["agent"] for row in rows} == {"'=1+1", *AWKWARD} - {"=1+1"}
    assert (rows[0]["'+column"], rows[0]["number"]) == ("'-2+3", "-1.5")
    assert list(json.loads((folder / "summary.json").read_text())["agents"]) == AWKWARD
    drawn = {element.text for element in ElementTree.parse(folder / "growth.svg").iter()}
    assert drawn >= {agent.name for agent in analysis.agents} > set(AWKWARD[1:3])
    assert AWKWARD[2] in repr(Result(analysis)) and "\x1b" not in repr(Result(analysis))
    for page in ((folder / "report.html").read_text(), Result(analysis)._repr_html_()):
        assert "<script" not in page and "<img src=x" not in page and "&lt;script&gt;" in page
        assert "data:image/svg+xml" in page and "exponential" in page


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("kind", ["sweep", "claims"])
def test_a_page_works_offline_and_fits_the_screen(browser, awkward, tmp_path, kind, width):
    if kind == "sweep":
        shutil.copy(awkward[1] / "report.html", tmp_path)  # Alone, as when it is sent by mail.
    else:
        plot = Plot(
            "K", "cost", [1, 2], [2, 4], [Series("2^K", [1, 2], [2, 4])], log_y=True, lower_bounds=[2]
        )
        sides = [
            Evidence(Check("the mean number of attempts at K = 8", "128.5 ± 3.1", mean, holds), plot=plot)
            for mean, holds in (("127.9", True), ("2.2", False))
        ]
        outcome = Outcome("bellman", "a good prior", "It knows the keys.", *sides)
        write_claims_report({"one": Finding("A claim", "A source", "It holds.", [outcome])}, tmp_path)
    page = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page()
    troubles, requests = [], []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")

    assert not troubles
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    shown = page.evaluate(
        "[...document.images].map(image => image.naturalWidth && image.width / image.naturalWidth)"
    )
    # A plot's 10-point text is 13.3 pixels high at full scale, so this keeps it above 7.
    assert shown and min(shown) > 0.55


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
DICHROMACIES = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def closest_pair(colours, dichromacy):
    """The least CIELAB distance between two of the colours as a dichromat sees them."""
    linear = (np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255) ** 2.2
    seen = np.clip(linear @ np.transpose(DICHROMACIES[dichromacy]), 0, 1)
    x, y, z = np.cbrt([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]] @ seen.T)
    lab = np.stack([116 * y, 500 * (x - y), 200 * (y - z)], axis=1)
    return np.linalg.norm(lab[:, None] - lab, axis=2)[np.triu_indices(len(colours), 1)].min()


def test_the_colours_stay_apart_under_colour_blindness():
    assert all(closest_pair(COLOURS, dichromacy) > 10 for dichromacy in DICHROMACIES)
    assert closest_pair(["#ff7f0e", "#2ca02c"], "protanopia") < 10  # A common orange and green do not.


def test_a_narrow_terminal_keeps_names_and_verdicts_whole():
    console = Console(width=80, record=True)
    print_analysis(analysed(guessing("bellman-hindsight", chance_episodes=7.0)), console)
    assert re.search(r"bellman-hindsight +exponential", console.export_text())


def test_chance_is_exact_or_measured_or_left_out():
    assert analysed(guessing("a", chance_episodes=7.0)).chance.costs[12] == 7.0
    assert analysed(guessing("a")).chance.costs == {}
    measured = analysed([*guessing("random"), Run(RunSpec("a", 30, 0), Status.SOLVED, 1, 1)]).chance
    assert measured.costs[8] == pytest.approx(256, rel=0.5) and measured.lower_bounds >= {30}


@pytest.mark.parametrize("has_verdict", [True, False])
@pytest.mark.parametrize(
    "runs",
    [[], [Run(RunSpec("a", 2, 0), Status.CRASHED, error="E")], [Run(RunSpec("a", 2, 0), Status.TIMEOUT)]],
)
def test_a_sweep_with_next_to_nothing_still_has_a_report(tmp_path, runs, has_verdict):
    write_report(analyse(Record(SETTINGS | {"has_verdict": has_verdict}, ["a"], runs), "episodes"), tmp_path)
    verdict = json.loads((tmp_path / "summary.json").read_text())["agents"]["a"]["verdict"]
    assert verdict == ("inconclusive" if has_verdict else None)


def one_size(agent, **details):
    return [run for run in guessing(agent, **details) if run.spec.size == 4]


def test_the_plot_shows_medians_with_intervals_lower_bounds_and_a_bare_fit():
    analysis = analysed(guessing("a"), bellman_bound=False)
    axes, rows = Result(analysis).plot().axes[0], analysis.agents[0].sizes
    fit, medians, _, bounds, _ = axes.lines
    band, bars, *_ = axes.collections
    assert fit.get_marker() == "None" and band.get_paths()[0].contains_point(fit.get_xydata()[40])
    assert medians.get_xydata().tolist() == [[row.size, row.median] for row in rows[:4]]
    assert [tuple(bar[:, 1]) for bar in bars.get_segments()] == [row.median_interval for row in rows[:4]]
    assert bounds.get_marker() == "^" and [12, 1000] in bounds.get_xydata().tolist()

    few = one_size("a")[:3]
    (span,) = Result(analysed(few)).plot().axes[0].collections[-1].get_segments()
    assert span[:, 1].tolist() == sorted(run.episodes for run in few)[::2]


@pytest.mark.parametrize(("total", "is_drawn"), [(lambda n: n, False), (lambda n: n**0.5, True)])
def test_regret_is_drawn_only_if_it_says_more_than_the_count(total, is_drawn):
    curve = [(n, float(total(n))) for n in (1, 2, 4, 8, 16)]
    assert ("regret" in draw_plots(analysed(one_size("a", regret_curve=curve)))) == is_drawn


def test_every_output_names_the_criterion(tmp_path):
    curves = {"success": [(1, 0.0), (9, 0.5)], "return": [(1, -1.0), (9, 0.5)]}
    analysis, words = analysed(one_size("a", curves=curves), until="90%/50"), "90% success over 50 episodes"
    write_report(analysis, tmp_path)
    files = ("report.html", "summary.json", "table.tex", "growth.svg", "learning.svg")
    for text in (
        repr(Result(analysis)),
        Result(analysis)._repr_html_(),
        *((tmp_path / f).read_text() for f in files),
    ):
        assert words in text and "first success" not in text
    assert "episodes that succeed" in (tmp_path / "learning.svg").read_text()


def test_the_report_says_each_thing_once():
    labels = [f"experiments/agents/mine.py:train,noise={noise}" for noise in (0.1, 0.2, 0.3)]
    runs = [run for label in labels for run in guessing(label, chance_episodes=1e9)]
    result = Result(analysed(runs))
    growth, text = result.growth[labels[0]], " ".join(repr(result).split())
    assert "the odds are" in growth.reason and "faster than chance" in growth.chance_note
    assert "the odds are" not in text and "faster than chance" not in text
    assert text.count("Learning that starts later") == text.count(labels[0]) == 1
    assert result.compare("train,noise=0.1", labels[1]).a == labels[0]


def test_many_agents_are_each_set_against_the_first_that_solved_anything():
    idle = [Run(RunSpec("idle", 4, seed), Status.BUDGET, 1000) for seed in range(20)]
    analysis = analysed([*idle, *(run for agent in "abcdefg" for run in one_size(agent))])
    rows = comparisons.rows(analysis)
    assert [row[:3] for row in rows[:2]] == [["idle", "a", "costs more"], ["b", "a", "no clear difference"]]
    first = analysis.contrasts.made[0]
    assert len(rows) == 7 and first.adjusted_p == pytest.approx(7 * first.comparison.p_value)


def test_what_runs_printed_is_in_one_file_under_their_names(awkward):
    lines = (awkward[1] / "run-output.txt").read_text(encoding="utf-8").splitlines()
    assert lines[1:3] == [f"==> {AWKWARD[0]}, size 2, seed 0: solved <==", "\\x1b[2Jhi"]
    assert len(lines) == 1 + 2 * 500


def test_a_report_replaces_only_its_own_files(tmp_path):
    write_report(analysed(one_size("first", output="hi", curves={"loss": [(1, 2.0)]})), tmp_path)
    assert all(is_ours(file) for pattern in ("l*", "table.tex", "*.txt") for file in tmp_path.glob(pattern))
    mine = {
        "table.tex": (tmp_path / "table.tex").read_bytes() + b"% mine",
        "learning.png": b"",
        "logged.pdf": b"a",
    }
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    with pytest.warns(InputWarning, match=r"learning\.png, table\.tex"):
        write_report(analysed(one_size("second")), tmp_path)
    assert {name: (tmp_path / name).read_bytes() for name in mine} == mine
    assert "second" in (tmp_path / "learning.svg").read_text()
    assert not (tmp_path / "logged.svg").exists() and not (tmp_path / "run-output.txt").exists()
    assert "table.tex" not in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match=r"table\.tex"):
        check_holds_no_other_report(tmp_path)


TEX_LABELS = ["a_b%&", "[\\~^$#{}<>|]", '*"`--lr', "é ß Ğ λ я 代 🙂", "x\n\\input{y}" + "z" * 30]


def test_labels_are_escaped_for_latex():
    assert escape("a_b%&") == r"a\_b\%\&" and escape("é--λ") == r"\'{e}-{}-$\lambda$"
    assert not re.search(r"(?<!\\)[~^$#<>|]", escape(TEX_LABELS[1]))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_tables_compile(tmp_path):
    tables = latex_tables(analysed(run for label in TEX_LABELS for run in one_size(label)))
    (tmp_path / "table.tex").write_text(tables, encoding="utf-8")
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout
