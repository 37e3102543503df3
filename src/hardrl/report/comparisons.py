"""The table that sets agents against each other."""

from collections import defaultdict

from hardrl.analysis.comparison import p_text, ratio_text
from hardrl.analysis.contrasts import Contrast
from hardrl.analysis.summary import Analysis
from hardrl.report.text import span_text


def columns(analysis: Analysis) -> list[str]:
    p_value = "Adjusted p" if len(analysis.contrasts.made) > 1 else "p"
    return ["Agent", "Against", "Finding", "Pairs", "Cost ratio (95% interval)", p_value, "Change with size"]


def rows(analysis: Analysis) -> list[list[str]]:
    names = {agent.label: agent.name for agent in analysis.agents}
    return [
        [names[one.comparison.a], names[one.comparison.b], *_figures(one)] for one in analysis.contrasts.made
    ]


def _figures(contrast: Contrast) -> list[str]:
    found, change = contrast.comparison, contrast.comparison.change
    findings = [f"costs {'more' if found.interval[0] > 1 else 'less'}"] if contrast.differs else []
    findings += [f"grows {contrast.grows}"] if contrast.grows else []
    return [
        ", ".join(findings) or "no clear difference",
        f"{found.pairs:,} at {span_text(*found.size_range)}",
        ratio_text(found.ratio, found.interval),
        p_text(contrast.adjusted_p),
        ratio_text(change.factor, change.interval) if change else "–",
    ]


def key(analysis: Analysis) -> str:
    contrasts, sentences = analysis.contrasts, []
    if contrasts.made:
        paired = "with the same size and seed" if analysis.has_seeds else "of one size, drawn at random"
        sentences.append(
            f"Cost ratio: the agent's cost over the other's, on pairs of runs {paired}, at "
            "the sizes shown. Change with size: the ratio at the larger sizes over that at the smaller."
        )
    if len(contrasts.made) > 1:
        sentences.append(
            f"The findings and p allow for making {len(contrasts.made)} comparisons; the intervals do not."
        )
    if contrasts.made and contrasts.baseline is not None:
        sentences.append("In Python, result.compare(a, b) gives any other pair.")
    return " ".join(sentences)


def refusals(analysis: Analysis) -> list[str]:
    """The pairs that could not be compared, with each reason once."""
    names, by_reason = {agent.label: agent.name for agent in analysis.agents}, defaultdict(list)
    for (a, b), reason in analysis.contrasts.refused.items():
        by_reason[reason].append(f"{names[a]} with {names[b]}")
    return [f"Cannot compare {', or '.join(pairs)}: {reason}." for reason, pairs in by_reason.items()]
