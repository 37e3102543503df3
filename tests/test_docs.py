"""The manual's examples run, page by page, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tools.api_docs import anchors

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") or blocks(p, "console")], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path):
    """Python blocks run as one script, and then each `$ command` of the console blocks.

    A Python block that begins with `# name.py` is saved as that file instead.
    """
    if any("import jax" in block for block in blocks(page, "python")):
        pytest.importorskip("gymnax")
    script = []
    for block in blocks(page, "python"):
        if named := re.match(r"# (\w+\.py)\n", block):
            (tmp_path / named[1]).write_text(block)
        else:
            script.append(block)
    (tmp_path / "page.py").write_text("\n".join(script))
    commands = re.findall(r"^\$ ((?:.*\\\n)*.*)", "\n".join(blocks(page, "console")), re.MULTILINE)
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in ["python page.py", *commands]:
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        assert done.returncode in ((0, 10, 20) if "hardrl solve" in command else (0,)), (
            done.stdout + done.stderr
        )


def prose(page):
    """Without its code blocks, where a comment looks like a heading."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


@cache
def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return set(anchors(re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading) for heading in headings))


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


def broken_links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    links = re.findall(r'(?:\]\(|<img src=")(?!https?:)([^)"\s]+)', text)
    return [link for link in links if not leads_somewhere(link, page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "other.md").write_text("# Use\n## Use\n## The [`--until`](page.md) option\n")
    sound = ["#title", "other.md", "other.md#use-1", "other.md#the---until-option"]
    broken = ["#comment", "#use", "gone.md", "other.md#title", "other.md#use-2"]
    links = " ".join(f"[`text`]({link})" for link in sound + broken)
    page = tmp_path / "page.md"
    page.write_text(f'# Title\n```sh\n# comment\n```\n`f[0](x)` {links} <img src="gone.svg">\n')
    assert broken_links(page) == [*broken, "gone.svg"]
