"""A plugin's markdown as sanitised HTML, with tables, code, maths and citation markers."""

import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from nbtoolkit.core import secrets
from nbtoolkit.render import html
from nbtoolkit.render.highlight import highlight
from nbtoolkit.render.html import el

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A label and an address for each of [1], [2] and so on.
Markers = Sequence[tuple[str, Any]]

# The page shows MathML. An untrusted notebook drops both it and this rule, leaving the TeX.
MATH_STYLE = Markup(
    "<style>.nbtoolkit-math{display:inline!important}.nbtoolkit-tex{display:none!important}</style>"
)

# As in pandoc, `$` must hug its formula and not come before a digit, so prices stay prices.
_MATH = re.compile(
    r"\$\$(?P<block>[^$]{1,5000})\$\$|\\\[(?P<brackets>.{1,5000}?)\\\]|\\\((?P<parens>.{1,1000}?)\\\)"
    r"|(?<![\w$])\$(?![\d.,]+ [a-z]{2})(?P<dollar>[^\s$](?:[^$\n]{0,1000}[^\s$\\])?)\$(?![\w$])",
    re.DOTALL,
)
_MARKER = re.compile(r"\[(\d{1,4}(?:, ?\d{1,4})*)\]")
_FOLD = re.compile(
    r"\s*(?:(?P<open><details\b[^<>]*>|<think(?:ing)?>)|(?P<close></details>|</think(?:ing)?>)"
    r"|<summary>(?P<summary>.*?)</summary>)"
)
_BREAK = re.compile(r"<br ?/?>")
_PLAIN = re.compile(r"[^\W\d_](?:[^\W_]|[ ,.;:'/%?()-])*(?<! )")

_TAGS = (
    "a blockquote br code details div em h1 h2 h3 h4 h5 h6 hr img li ol p pre s span strong "
    "summary table tbody td th thead tr ul math menclose mfrac mi mn mo mover mpadded mphantom "
    "mroot mrow mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover"
)
_ATTRIBUTES = (
    "style title display mathvariant stretchy fence form accent linethickness displaystyle "
    "columnalign width minsize maxsize lspace rspace"
)
_STYLES = (
    "background-color border border-collapse border-radius color cursor display font-family "
    "font-size font-style font-weight line-height margin max-width overflow padding table-layout "
    "text-align vertical-align white-space word-break"
)


def render(text: str, markers: Markers = ()) -> Markup:
    text = secrets.mask(text.encode(errors="replace").decode())
    written = parser().render(text, {"markers": markers})
    style = MATH_STYLE if "nbtoolkit-math" in written else ""
    return Markup(f"{style}{_cleaner().clean(written)}")


def render_short(text: str) -> Markup:
    """For descriptions, of which a form has many and most are one plain sentence."""
    return el("p", text) if _PLAIN.fullmatch(text) else render(text)


@functools.cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    md = MarkdownIt("js-default", {"breaks": True})
    md.validateLink = lambda url: html.is_web_url(url) or bool(html.image_url(url))  # type: ignore[method-assign]
    md.inline.ruler.before("escape", "math", _inline_math)
    interrupts: Any = {"alt": ["paragraph"]}
    md.block.ruler.before("fence", "math", _block_math, interrupts)
    md.block.ruler.before("fence", "fold", _fold, interrupts)
    md.core.ruler.push("decorate", _decorate)
    md.add_render_rule(
        "math", lambda _, tokens, i, *rest: _math(tokens[i].content, tokens[i].markup)
    )
    md.add_render_rule("fence", _fence)
    md.add_render_rule("code_block", _fence)
    return md


@functools.cache
def _cleaner() -> Any:
    import nh3

    def only_safe_addresses(tag: str, attribute: str, value: str) -> str | None:
        if attribute == "src":
            return html.image_url(value)
        return value if attribute != "href" or html.is_web_url(value) else None

    return nh3.Cleaner(
        tags=set(_TAGS.split()),
        attributes={
            "*": set(_ATTRIBUTES.split()),
            "a": {"href"},
            "img": {"src", "alt"},
            "ol": {"start"},
        },
        allowed_classes={"span": {"nbtoolkit-math", "nbtoolkit-tex"}},
        attribute_filter=only_safe_addresses,
        filter_style_properties=set(_STYLES.split()),
        set_tag_attribute_values={"a": {"target": "_blank"}},
        url_schemes={"http", "https", "mailto", "data"},
    )


def _inline_math(state: Any, silent: bool) -> bool:
    found = state.src[state.pos] in "$\\" and _MATH.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        _push_math(state, found)
    state.pos = found.end()
    return True


def _block_math(state: Any, start: int, end: int, silent: bool) -> bool:
    """A formula on lines of its own, which may look like list items or headings."""
    position = state.bMarks[start] + state.tShift[start]
    found = state.src.startswith(("$$", "\\["), position) and _MATH.match(state.src, position)
    if not found:
        return False
    last = start + found[0].count("\n")
    if last >= end or state.src[found.end() : state.eMarks[last]].strip():
        return False
    if not silent:
        _push_math(state, found).map = [start, last + 1]
        state.line = last + 1
    return True


def _push_math(state: Any, found: re.Match[str]) -> Any:
    token = state.push("math", "", 0)
    token.content = found[found.lastgroup or 0]
    token.markup = "block" if found.lastgroup in ("block", "brackets") else "inline"
    return token


def _math(tex: str, display: str) -> str:
    from latex2mathml.converter import convert

    try:
        formula = Markup(convert(tex, display=display))
    except Exception:  # The converter's errors share no base class.
        return html.code(tex)
    shown = el("span", formula, class_="nbtoolkit-math", style="display:none")
    return shown + el("span", tex, class_="nbtoolkit-tex", style=html.MONO)


def _fold(state: Any, start: int, end: int, silent: bool) -> bool:
    """`<details>` and `<think>` are the only HTML that plugins can expect the host to draw."""
    position, stop = state.bMarks[start] + state.tShift[start], state.eMarks[start]
    if state.level or not _FOLD.match(state.src, position, stop):
        return False
    while not silent and (found := _FOLD.match(state.src, position, stop)):
        token = state.push("html_block", "", 0)
        token.map, token.info = [start, start + 1], found.lastgroup
        if found["summary"] is not None:
            token.content = el("summary", found["summary"], style="cursor:pointer")
        elif found["open"]:
            token.content = "<details>" + "<summary>Thinking</summary>" * ("<think" in found[0])
        else:
            token.content = "</details>"
        position = found.end()
    if not silent:
        rest = state.src[position:stop]
        if rest.strip():
            text, closing, after = re.split(r"(</details>|</think(?:ing)?>|$)", rest, maxsplit=1)
            token = state.push("html_block", "", 0)
            token.map, token.info = [start, start + 1], "close" if closing else ""
            token.content = f"{el('p', text)}{'</details>' * bool(closing)}{html.join([after])}"
        state.line = start + 1
    return True


def _fence(renderer: Any, tokens: Sequence[Any], index: int, *rest: Any) -> str:
    language = (tokens[index].info.split() or [""])[0]
    return el("pre", "\n", highlight(tokens[index].content, language), style=html.PRE)


def _decorate(state: Any) -> None:
    for token in state.tokens:
        if token.type == "table_open":
            token.attrSet("style", html.TABLE)
        elif token.type in ("th_open", "td_open"):
            token.attrSet("style", f"{html.CELL};{token.attrGet('style') or 'text-align:left'}")
        in_link = False
        for child in token.children or ():
            in_link = child.type == "link_open" or (in_link and child.type != "link_close")
            if child.type == "image":
                child.attrSet("style", "max-width:100%")
            elif child.type == "text" and ("[" in child.content or "<br" in child.content):
                child.type = "html_inline"
                child.content = _text(child.content, () if in_link else state.env["markers"])


def _text(text: str, markers: Markers) -> str:
    def chips(found: re.Match[str]) -> str:
        numbers = [int(number) for number in found[1].split(",")]
        if not all(1 <= number <= len(markers) for number in numbers):
            return found[0]
        return "".join(
            el(
                "span",
                html.link(markers[n - 1][1], f"[{n}]"),
                title=markers[n - 1][0],
                style=_CITED,
            )
            for n in numbers
        )

    return "<br>".join(_MARKER.sub(chips, str(html.join([line]))) for line in _BREAK.split(text))


_CITED = "background-color:rgba(128,128,128,0.18);border-radius:5px;padding:0 2px;font-size:12px"
