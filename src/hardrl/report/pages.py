"""The HTML pages. Jinja escapes every value, and a plot is an image, which cannot run or style anything."""

import base64
import re

import jinja2

from hardrl.growth import wording
from hardrl.options import printable
from hardrl.report import comparisons, overview
from hardrl.report.notes import notes
from hardrl.report.text import interval_text

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hardrl.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(overview=overview, comparisons=comparisons, notes=notes)
_TEMPLATES.filters.update(
    figure=wording.figure,
    percent=wording.percent,
    printable=printable,
    interval=interval_text,
    phrases=re.compile(r"(?<=,) | (?=\(|at size|or |with )").split,
    svg_address=lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}",
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
