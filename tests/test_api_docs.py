"""docs/api.md is current, and the docstrings behind it leave nothing out."""

import re

import hardrl
from tools import api_docs

PAGE = api_docs.PAGE.read_text(encoding="utf-8")
HEADINGS = re.findall(r"^#+ `?(.*?)`?$", PAGE, re.MULTILINE)


def documented(item, *kinds):
    """The names in its sections of these kinds."""
    return [one.name for section in api_docs.sections(item) if section.kind in kinds for one in section.value]


def omissions(heading, item):
    if not item.docstring:
        yield "a docstring"
    arguments = documented(item, "parameters")
    if item.is_function or arguments or heading in api_docs.PROBLEMS:
        expected = list(map(api_docs.spelt, api_docs.parameters(item)))
        if arguments != expected:
            yield f"Args for {expected}, in that order"
    if item.is_function and str(item.returns) != "None" and not documented(item, "returns", "yields"):
        yield "Returns"
    for member in api_docs.members(item):
        is_listed = member.name in documented(item, "parameters", "attributes")
        if member.is_attribute and not (is_listed or member.docstring):
            yield f"the attribute {member.name}"


def test_the_page_is_current():
    is_current = api_docs.page() == PAGE  # pytest's comparison of two texts this long takes minutes.
    assert is_current, "run `make docs`"


def test_every_argument_result_and_attribute_is_documented():
    found = {heading: list(omissions(heading, item)) for heading, item in api_docs.entries().items()}
    assert {heading: lacks for heading, lacks in found.items() if lacks} == {}


def test_every_exported_name_has_a_heading():
    assert [name for name in hardrl.__all__ if f"hardrl.{name}" not in HEADINGS] == []
