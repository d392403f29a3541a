"""Every code that reading a plugin can report, with its usual severity."""

import ast

from nbtoolkit.core.findings import Finding, Severity

_CODES: dict[Severity, str] = {
    "error": """
        syntax-error no-plugin-class pipeline-class class-shadowed init-needs-arguments
        import-rewritten import-missing requirements-invalid version-too-new hint-unresolved
        hint-unsupported argument-not-coerced result-not-serialisable hook-missing hook-signature
        hook-returns-none pipes-entry payload-misread valves-subscript valve-unknown
        valves-invalid emitter-not-awaited coroutine-not-awaited loop-already-running
        tool-name-lost hook-result-invalid
    """,
    "warning": """
        class-ignored text-rewritten frontmatter-ignored helper-exposed docstring-missing
        docstring-style hint-missing parameter-unusable field-default tool-returns-none
        result-misread reserved-not-passed hook-never-called setting-misplaced content-is-list
        outlet-content-only outlet-raises pipe-result-dropped pipe-data-prefix
        pipe-raises-midstream manifold-prefix request-state-on-self valves-not-attached
        valves-set-in-init valves-copied-in-init valve-default valve-control secret-not-masked
        secret-hard-coded blocking-call status-left-open message-event-lost event-not-stored
        event-malformed event-unknown citations-merged citation-not-shown dialog-never-answered
        dialog-answer-misread action-result-ignored file-missing
    """,
    "note": "package-undeclared parameter-undocumented stream-event-shape pipe-ignores-task",
}
SEVERITIES = {code: severity for severity, codes in _CODES.items() for code in codes.split()}


def finding(
    code: str, at: ast.AST | int, message: str, fix: str, severity: Severity | None = None
) -> Finding:
    line = at if isinstance(at, int) else getattr(at, "lineno", 1)
    return Finding(code, severity or SEVERITIES[code], line, message, fix)
