import csv
import json
import os
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console

from hardrl.analysis.summary import analyse
from hardrl.api import Result
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.records.store import Record
from hardrl.report.canvas import COLOURS
from hardrl.report.claims_report import write_claims_report
from hardrl.report.files import write_report
from hardrl.report.findings import Check, Finding, Plot, Series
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
    details = {"diagnostics": {"+column": "-2+3", "number": -1.5}, "regret_curve": [(1, 0.5), (30, 12.0)]}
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
    assert drawn >= set(AWKWARD[:3])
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
            "K", "cost", [Series("measured", [1, 2], [2, 4]), Series("2^K", [1, 2], [2, 4], True)], log_y=True
        )
        check = Check("the mean number of attempts at K = 8", "128.5 ± 3.1", "127.9", True)
        write_claims_report({"one": Finding("A claim", "A source", "It holds.", [check], [plot])}, tmp_path)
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
