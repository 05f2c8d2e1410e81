"""After Effects' keyframe clipboard text, for Corner Pin or CC Power Pin."""

from pathlib import Path

from planetrack.export.pin import IN_READING_ORDER, Pin, pixels
from planetrack.shot.csv_file import decimal_text

# Each effect's name, and the number of its top left corner.
EFFECTS = {"after-effects": ("ADBE Corner Pin", 1), "power-pin": ("CC Power Pin", 2)}


def text(pin: Pin) -> str:
    (width, height), aspect = pin.footage.size, pixels(float(pin.footage.pixel_aspect))
    lines = [
        "Adobe After Effects 6.0 Keyframe Data",
        "",
        f"\tUnits Per Second\t{_rate(pin)}",
        f"\tSource Width\t{width}",
        f"\tSource Height\t{height}",
        f"\tSource Pixel Aspect Ratio\t{aspect}",
        f"\tComp Pixel Aspect Ratio\t{aspect}",
        "",
    ]
    effect, first = EFFECTS[pin.host]
    quads = pin.picture_corners(inverse=True) if pin.stabilize else pin.quads
    for number, path in enumerate(quads[:, IN_READING_ORDER].swapaxes(0, 1) + 0.5, first):
        lines += [f"Effects\t{effect} #1\t{effect}-{number:04}", "\tFrame\tX pixels\tY pixels"]
        lines += [f"\t{frame}\t{pixels(x)}\t{pixels(y)}" for frame, (x, y) in zip(pin.frames, path, strict=True)]
        lines.append("")
    if not pin.found.all() and not pin.stabilize:
        lines += ["Transform\tOpacity", "\tFrame\tpercent"]
        lines += [f"\t{frame}\t{100 * found}" for frame, found in zip(pin.frames, pin.found, strict=True)]
        lines.append("")
    return "\r\n".join([*lines, "End of Keyframe Data", ""])


def steps(pin: Pin, file: Path) -> list[str]:
    comp = "{} x {} comp at {} frames/s".format(*pin.footage.size, _rate(pin))
    layer = "the footage" if pin.stabilize else "a precomp of the same size that the insert fills"
    return [
        f"In After Effects, in a {comp}, select {layer}, and park on frame {pin.frames[0]}.",
        f"Copy all the text of {file}, and paste.",
    ]


def _rate(pin: Pin) -> str:
    return decimal_text(pin.rate, 3)
