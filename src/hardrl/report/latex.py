"""table.tex: the report's tables for a paper. They need only the package booktabs."""

import re
import string
import unicodedata
from collections.abc import Sequence

from hardrl.analysis.summary import Analysis
from hardrl.options import printable
from hardrl.report import comparisons, overview

# Those that TeX reads as commands, or prints as other signs in its default font encoding.
_SIGNS = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "`": r"\texttt{\char18}",
    "[": "{[}", "*": "{*}",  # After a line break, these would be its options.
    "–": "--", "—": "---", "…": r"\dots{}", "×": r"$\times$", "−": "$-$", "±": r"$\pm$", "µ": r"$\mu$",
    "ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ø": r"\o{}", "Ø": r"\O{}",
    "ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}", "ο": "$o$", "λ": r"$\lambda$", "Λ": r"$\Lambda$",
    **{sign: f"$\\{unicodedata.name(sign).split()[-1].lower()}$" for sign in "αβγδεζηθικμνξπρστυφχψω"},
    **{sign: f"$\\{unicodedata.name(sign).split()[-1].title()}$" for sign in "ΓΔΘΞΠΣΥΦΨΩ"},
}  # fmt: skip
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_SECOND_LINE = re.compile(r" (?=or degree|\(solved to|\([\d,]+ capped|with size)")
_LEFT_OUT = ("Odds", "Cost / chance", "Finding")  # They would make the tables too wide for a page.


def escape(text: str) -> str:
    """Text that compiles with any engine, and reads as it was typed."""
    # TeX would join two hyphens into a dash.
    pieces = re.split(r"(?<=-)(?=-)", unicodedata.normalize("NFC", printable(text)))
    return "{}".join("".join(map(_letter, piece)) for piece in pieces)


def _letter(letter: str) -> str:
    if letter in _SIGNS or letter.isascii():
        return _SIGNS.get(letter, letter)
    parts = unicodedata.normalize("NFD", letter)
    if parts[0] in string.ascii_letters and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    # pdfLaTeX stops at a letter that it has no font for, so only Unicode engines get the letter itself.
    return f"\\ifdefined\\Umathchar {letter}\\else{{[}}U+{ord(letter):04X}]\\fi{{}}"


def latex_tables(analysis: Analysis) -> str:
    lines = [f"% {overview.headline(analysis)}"]
    lines += [f"% {name} is {label}" for name, label in overview.full_labels(analysis)]
    lines += [r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}"]
    chosen = [f"{one.name} chose {', '.join(one.options[:5])}." for one in analysis.agents if one.options]
    lines += _tabular(
        overview.headline(analysis), overview.columns(analysis), overview.rows(analysis), chosen
    )
    if compared := comparisons.rows(analysis):
        lines += [r"\par\medskip", *_tabular("Comparison", comparisons.columns(analysis), compared)]
    return "\n".join([*lines, r"\endgroup", ""])


def _cell(text: str, column: str) -> str:
    """Two laws, and figures with a remark, take two lines."""
    lines = [text] if column in ("Agent", "Against") else _SECOND_LINE.split(text)
    body = r" \\ ".join(map(escape, lines))
    return body if len(lines) == 1 else rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{body}\end{{tabular}}"


def _tabular(
    title: str, columns: Sequence[str], rows: Sequence[Sequence[str]], footnotes: Sequence[str] = ()
) -> list[str]:
    kept = [place for place, column in enumerate(columns) if column not in _LEFT_OUT]

    def line(cells: Sequence[str]) -> str:
        return " & ".join(_cell(cells[place], columns[place]) for place in kept) + r" \\"

    def across(text: str) -> str:
        return rf"\multicolumn{{{len(kept)}}}{{@{{}}l}}{{{escape(text)}}} \\"

    return [
        rf"\begin{{tabular}}{{@{{}}{'l' * len(kept)}@{{}}}}",
        r"\toprule",
        across(title),
        r"\midrule",
        line([column.replace("95% interval", "95% CI") for column in columns]),
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        *map(across, footnotes),
        r"\end{tabular}",
    ]
