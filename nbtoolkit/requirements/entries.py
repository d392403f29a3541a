"""One entry of a `requirements` line, held against what is installed."""

import re
import sys
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from nbtoolkit.requirements import InstallError

# These are valid package names, but installers read them as paths.
_ARCHIVE = re.compile(r"\.(whl|zip|tar|t[gbxl]z|tar\.\w+)$", re.IGNORECASE)


def parse(text: str) -> Requirement | None:
    """The requirement in `text`, or None if it calls for nothing here."""
    if re.search(r"(^|\s)--?[a-z]", text, re.IGNORECASE):
        raise InstallError(f"{text!r} holds an installer option. Only packages are installed.")
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise InstallError(f"{text!r} is not a package requirement. {_advice(text)}") from None
    name = canonicalize_name(requirement.name)
    if _ARCHIVE.search(requirement.name):
        raise InstallError(f"{text!r} is a file, not a package. Write it as `name @ URL`.")
    if requirement.name in sys.stdlib_module_names:
        raise InstallError(f"{text!r} is part of Python. Take it off the requirements line.")
    if name == "nbtoolkit":
        raise InstallError("A plugin must not require nbtoolkit. Take it off the line.")
    # The stand-in plays the part of open-webui.
    if name == "open-webui" or (requirement.marker and not requirement.marker.evaluate()):
        return None
    return requirement


def _advice(text: str) -> str:
    if text.startswith(tuple("<>=!~")) or text.count("[") != text.count("]"):
        return (
            "Open WebUI splits the line at every comma and then fails to install it. Repeat the "
            "name, as in `a>=1, a<2` or `b[x], b[y]`."
        )
    if "://" in text:
        return "Write it as `name @ URL`."
    return "Write entries such as `requests, pypdf>=5`, with commas between them."


def installed_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def conflict(requirement: Requirement) -> str | None:
    version = installed_version(requirement.name)
    if version is None or not requirement.specifier:
        return None
    if requirement.specifier.contains(version, prereleases=True):
        return None
    return f"{requirement} is required, but {requirement.name} {version} is installed."


def is_present(requirement: Requirement) -> bool:
    """Whether the package is installed, with the packages that its extras add."""
    if installed_version(requirement.name) is None:
        return False
    needs = metadata.requires(requirement.name) if requirement.extras else None
    return all(
        installed_version(need.name)
        for need in map(Requirement, needs or [])
        for extra in requirement.extras
        if need.marker and need.marker.evaluate({"extra": extra})
    )
