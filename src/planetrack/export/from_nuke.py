"""Reading CornerPin2D nodes out of a Nuke script."""

import logging
import re
from itertools import pairwise

import numpy as np

from planetrack.errors import InputError
from planetrack.export.keyed import Curve, KeyedPin, add_key, number, rescaled
from planetrack.export.pin import FROM_BOTTOM_LEFT

log = logging.getLogger(__name__)

NODE = re.compile(r"\bCornerPin2D\s*\{")
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}]|(?:[^\s{}\\]|\\.)++', re.DOTALL)
FORMAT = re.compile(r'^\s*Root\s*\{[^}]{0,4000}?^\s*format "([0-9]+) ([0-9]+)', re.MULTILINE)
# An interpolation's letter, alone or joined to a tangent's number.
FLAG = re.compile(r"[A-Za-wyz](?:[-+.0-9][-+.0-9e]*)?")
Tree = list["str | Tree"]


def read_nuke(text: str, size: tuple[int, int]) -> list[KeyedPin]:
    if (root := FORMAT.search(text)) and (int(root[1]), int(root[2])) != size:
        log.warning("the script's format is %s x %s, but its pins are read as pixels of the footage", root[1], root[2])
    return [_pin(_braced(text, node.end()), size[1]) for node in NODE.finditer(text)]


def _braced(text: str, start: int) -> Tree:
    """The words up to the brace that closes the one before `start`, nested as their braces are."""
    stack: list[Tree] = [[]]
    for token in TOKEN.finditer(text, start):
        if token[0] == "{":
            stack.append([])
        elif token[0] != "}":
            stack[-1].append(token[0])
        elif len(stack) == 1:
            return stack[0]
        else:
            closed = stack.pop()
            stack[-1].append(closed)
    raise InputError("a CornerPin2D node is cut short")


def _pin(node: Tree, height: int) -> KeyedPin:
    knobs = {key: value for key, value in reversed(list(pairwise(node))) if isinstance(key, str)}
    name = given.strip('"') if isinstance(given := knobs.get("name"), str) else "CornerPin2D"
    matrix = knobs.get("transform_matrix")
    if matrix and matrix != [[f"{value:g}" for value in row] for row in np.eye(4)]:
        raise InputError(f"{name} has an extra matrix: export the track as an absolute corner pin")
    curves = []
    for corner in FROM_BOTTOM_LEFT:
        knob = f"to{corner + 1}"
        if knobs.get(f"enable{corner + 1}") == "false":
            raise InputError(f"{name}.{knob} is switched off")
        if not isinstance(pair := knobs.get(knob), list) or len(pair) != 2:
            raise InputError(f"{name}.{knob} must hold an x and a y: bake any link to another node into keys")
        x, y = (_curve(axis, f"{name}.{knob}") for axis in pair)
        curves += [rescaled(x, 1, -0.5), rescaled(y, -1, height - 0.5)]
    found = knobs.get("found")
    shown = _curve(found[0], f"{name}.found") if isinstance(found, list) and found else {}
    return KeyedPin(name.removeprefix("planetrack_"), curves, shown)


def _curve(words: "str | Tree", where: str) -> Curve:
    if isinstance(words, str):
        return {None: number(words, where)}
    if words[:1] != ["curve"]:
        link = words[0][:60] if words and isinstance(words[0], str) else "an expression"
        raise InputError(f"{where} is linked to {link}: bake it into keys (Edit > Generate)")
    curve: Curve = {}
    frame = 1.0
    for word in words[1:]:
        if not isinstance(word, str):
            raise InputError(f"{where} is not a plain curve")
        if word.startswith("x"):
            frame = number(word[1:], where)
        elif not FLAG.fullmatch(word):
            add_key(curve, frame, number(word, where), where)
            frame += 1
    if not curve:
        raise InputError(f"{where} has a curve with no keys")
    return curve
