"""anydoc gives an equation as TeX. This writes it as one would type it: "(a+b)/2 ≤ π"."""

import re
from html.entities import html5

SOFT_SPACE = "\0"  # a space, unless it is beside one; so 1½ is not 11/2

_NAMES = {"cdot": "·", "geq": "≥", "infty": "∞", "leq": "≤", "neq": "≠", "sqrt": "√", "to": "→"}
_INNERMOST = re.compile(r"\\frac\{([^{}]*)\}\{([^{}]*)\}|(?<!\\frac)(?<!\})([_^√]?)\{([^{}]*)\}")
_DEEPEST = 20


def typed(tex: str) -> str:
    tex = re.sub(r"\\(?!frac)([a-zA-Z]*)", _symbol, tex)
    for _ in range(_DEEPEST):
        tex = _INNERMOST.sub(_group, tex)
    return " ".join(re.sub(r"(?<=[_^]) ", "", tex).split())


def _symbol(command: re.Match[str]) -> str:
    if re.fullmatch("left|right|math.*|text.*|operatorname|q?quad|", name := command[1]):
        return ""
    return _NAMES.get(name) or html5.get(f"{name};") or f" {name} "


def _group(group: re.Match[str]) -> str:
    above, below, operator, inside = group.groups()
    if inside is None:
        return f"{SOFT_SPACE}{_term(above)}/{_term(below)}{SOFT_SPACE}"
    return operator + _term(inside) if operator else f" {inside}"


def _term(text: str) -> str:
    return text if re.fullmatch(r"[\d.]*|\w", text) else f"({text})"
