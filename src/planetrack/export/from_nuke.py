"""Reading CornerPin2D nodes out of a Nuke script."""

import logging
import re
from itertools import pairwise

import numpy as np

from planetrack.export.keyed import Curve, KeyedPin, add_key, number, rescaled
from planetrack.export.pin import FROM_BOTTOM_LEFT, identifier
from planetrack.support.errors import InputError
from planetrack.support.texts import NUMBER

log = logging.getLogger(__name__)

NODE = re.compile(r"\bCornerPin2D\s*\{")
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}]|(?:[^\s{}\\]|\\.)++', re.DOTALL)
FORMAT = re.compile(r'^\s*Root\s*\{[^}]{0,4000}?^\s*format "([0-9]+) ([0-9]+)', re.MULTILINE)
# An interpolation's letter, alone or joined to a tangent's number.
FLAG = re.compile(r"[A-Za-wyz](?:[-+.0-9][-+.0-9e]*)?")
Tree = list["str | Tree"]
Knobs = dict[str, "str | Tree"]


def read_nuke(text: str, size: tuple[int, int], wanted: str | None = None) -> list[KeyedPin]:
    """Of several pins, the one that is `wanted`, or else all that can be read."""
    if (root := FORMAT.search(text)) and (int(root[1]), int(root[2])) != size:
        log.warning("the script's format is %s x %s, but its pins are read as pixels of the footage", root[1], root[2])
    nodes = _named([_knobs(_braced(text, node.end())) for node in NODE.finditer(text)])
    if wanted and len(nodes) > 1:
        chosen = next((name for name in (wanted, identifier(wanted)) if name in nodes), None)
        if chosen is None:
            raise InputError(f"it has no pin named {wanted!r}, only {', '.join(nodes)}")
        nodes = {chosen: nodes[chosen]}
    pins, refusals = [], []
    for name, knobs in nodes.items():
        try:
            pins.append(_pin(name, knobs, size[1]))
        except InputError as error:
            refusals.append(error)
    if not pins:
        raise refusals[0]
    for refusal in refusals:
        log.warning("a pin is left out: %s", refusal)
    return pins


def _knobs(node: Tree) -> Knobs:
    return {key: value for key, value in reversed(list(pairwise(node))) if isinstance(key, str)}


def _named(nodes: list[Knobs]) -> dict[str, Knobs]:
    """Nodes in different groups may have one name. The later ones are numbered."""
    named: dict[str, Knobs] = {}
    for knobs in nodes:
        name = given.strip('"') if isinstance(given := knobs.get("name"), str) else "CornerPin2D"
        named[f"{name}_{len(named) + 1}" if name in named else name] = knobs
    return named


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


def _pin(name: str, knobs: Knobs, height: int) -> KeyedPin:
    matrix = knobs.get("transform_matrix")
    if matrix and matrix != [[f"{value:g}" for value in row] for row in np.eye(4)]:
        raise InputError(f"{name} has an extra matrix: export the track as an absolute corner pin")
    if off := [corner for corner in "1234" if knobs.get(f"enable{corner}") == "false"]:
        raise InputError(f"{name}.to{off[0]} is switched off")
    # The plane is whichever side moves: `to` in a match-move, and often `from` in a stabilise.
    moving = [side for side in ("to", "from") if any(_moves(knobs.get(side + corner)) for corner in "1234")]
    if len(moving) > 1:
        raise InputError(f"{name} has keys in both `from` and `to`: bake the plane's own corners into one of them")
    side = "from" if moving == ["from"] else "to"
    other = "to" if side == "from" else "from"
    # Against keys in `to`, a link in `from` is their reference frame. Anywhere else it may hold the motion.
    if moving != ["to"] and (links := [corner for corner in "1234" if _is_linked(knobs.get(other + corner))]):
        raise InputError(f"{name}.{other}{links[0]} is linked to another node: bake it into keys (Edit > Generate)")
    curves = []
    for knob in (f"{side}{corner + 1}" for corner in FROM_BOTTOM_LEFT):
        if not isinstance(pair := knobs.get(knob), list) or len(pair) != 2:
            raise InputError(f"{name}.{knob} must hold an x and a y: bake any link to another node into keys")
        x, y = (_curve(axis, f"{name}.{knob}") for axis in pair)
        curves += [rescaled(x, 1, -0.5), rescaled(y, -1, height - 0.5)]
    found = knobs.get("found")
    shown = _curve(found[0], f"{name}.found") if isinstance(found, list) and found else {}
    return KeyedPin(name.removeprefix("planetrack_"), curves, shown)


def _moves(knob: "str | Tree | None") -> bool:
    """Whether it has a curve with two values."""
    curves = [axis for axis in knob if axis[:1] == ["curve"]] if isinstance(knob, list) else []
    return any(len({word for word in axis if isinstance(word, str) and NUMBER.fullmatch(word)}) > 1 for axis in curves)


def _is_linked(knob: "str | Tree | None") -> bool:
    """Whether it has an expression, other than the input's size or one of the node's own corners."""
    starts = [str(axis[0]).strip('"') for axis in knob if isinstance(axis, list) and axis] if knob else []
    own = ("curve", "width", "height", "from", "to1", "to2", "to3", "to4")
    return any(not start.removeprefix("input.").removeprefix("this.").startswith(own) for start in starts)


def _curve(words: "str | Tree", where: str) -> Curve:
    if isinstance(words, str):
        return {None: number(words, where)}
    if words[:1] != ["curve"]:
        link = words[0][:60] if words and isinstance(words[0], str) else "an expression"
        raise InputError(f"{where} is linked to {link}: bake it into keys (Edit > Generate)")
    curve: Curve = {}
    # A key with no `x` is as far from the last as that was from the one before.
    frame, last = 0.0, None
    for word in words[1:]:
        if not isinstance(word, str):
            raise InputError(f"{where} is not a plain curve")
        if word.startswith("x"):
            frame = number(word[1:], where)
        elif not FLAG.fullmatch(word):
            add_key(curve, frame, number(word, where), where)
            frame, last = round(frame + (1 if last is None else frame - last), 6), frame
    if not curve:
        raise InputError(f"{where} has a curve with no keys")
    return curve
