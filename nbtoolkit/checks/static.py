"""Parses a plugin and applies the rules to it."""

import ast

from nbtoolkit.core.findings import Finding
from nbtoolkit.core.source import Source


def read(source: Source) -> list[Finding]:
    try:
        ast.parse(source.text)
    except SyntaxError as error:
        line = (error.lineno or 1) + source.first_line - 1
        return [Finding("syntax-error", "error", line, f"{error.msg}.", "Correct the syntax.")]
    return []
