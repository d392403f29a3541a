"""Findings, each with its line, its consequence and its fix."""

from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup

from nbtoolkit.core import limits
from nbtoolkit.core.findings import Finding
from nbtoolkit.render import html, values

_COLOURS = {"error": html.RED, "warning": html.AMBER, "note": html.BLUE}


def tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = [
        values.count(counts[kind], kind) for kind in ("error", "warning", "note") if counts[kind]
    ]
    return ", ".join(parts) or "no findings"


def render(findings: Sequence[Finding]) -> Markup:
    left_out = len(findings) - limits.SHOWN_ITEMS
    more = html.muted(f"{left_out:,} more are not shown.") if left_out > 0 else None
    return html.join([map(_one, findings[: limits.SHOWN_ITEMS]), more])


def bundle(subject: str, findings: Sequence[Finding]) -> dict[str, str]:
    summary = f"{subject}: {tally(findings)}"
    card = html.root(
        html.el("b", "" if findings else "✓ ", summary), render(findings), style=html.CARD
    )
    return {"text/html": str(card), "text/plain": "\n".join([summary, *map(str, findings)])}


def _one(finding: Finding) -> Markup:
    colour = _COLOURS[finding.severity]
    return html.callout(
        colour,
        html.coloured(colour, finding.severity.title()),
        html.muted(f" line {finding.line} · {finding.code}"),
        html.el("div", _with_code(finding.message)),
        html.el("div", html.muted("Fix: "), _with_code(finding.fix)),
    )


def _with_code(text: str) -> list[str]:
    pieces = values.clip(text, 2_000).split("`")
    return [html.code(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
