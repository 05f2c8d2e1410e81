"""Convert a movie to every format that planetrack reads, and measure each, on Linux. Prints Markdown tables.

Sections:
  accuracy  how far the default method's corners on each copy lie from those on the original
  speed     frames/s and peak memory of reading each format, forwards, backwards and at full precision
  seeking   how long a viewer waits for a step and for a jump in a long H.264 movie

Copies are kept in the work folder and used again. Long ones repeat a short one without encoding it again.
"""

import argparse
import multiprocessing
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

import planetrack
from planetrack.footage.reader import Footage
from planetrack.support.texts import parse_quad

WAYS = ("forwards", "backwards", "precise")
RATE = 30
FIRST_NUMBER = 1001
BT709 = {"colorspace": 1, "color_primaries": 1, "color_trc": 1, "color_range": 1}
BT2020 = {"colorspace": 9, "color_primaries": 9, "color_range": 1}
RGB_2020_FROM_709 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
X264 = {"crf": "16", "preset": "veryfast"}
X265 = {"crf": "14", "preset": "ultrafast", "x265-params": "log-level=none"}


def linear(image: np.ndarray) -> np.ndarray:
    level = np.linspace(0, 1, 256)
    return np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4).astype(np.float32)[image]


def pq(image: np.ndarray) -> np.ndarray:
    power = (cv2.transform(linear(image), RGB_2020_FROM_709) * (203 / 10_000)) ** 0.15930176
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(image: np.ndarray) -> np.ndarray:
    light = cv2.transform(linear(image), RGB_2020_FROM_709) * 0.265
    upper = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-6)) + 0.55991073
    return np.where(light <= 1 / 12, np.sqrt(3 * light), upper)


def cineon(image: np.ndarray) -> np.ndarray:
    return (685 + 300 * np.log10(0.0108 + 0.9892 * linear(image))) / 1023


@dataclass(frozen=True)
class Format:
    suffix: str
    codec: str
    pixel_format: str
    options: dict[str, str] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)  # Attributes of the codec.
    grade: Callable[[np.ndarray], np.ndarray] | None = None  # From 8-bit sRGB to floats.
    turned: bool = False
    varying: bool = False

    @property
    def is_movie(self) -> bool:
        return self.suffix in (".mp4", ".mov", ".ts")


FORMATS = {
    "H.264": Format(".mp4", "libx264", "yuv420p", X264, BT709),
    "H.264 phone": Format(".mov", "libx264", "yuv420p", X264, BT709, turned=True, varying=True),
    "H.264 anamorphic": Format(".mp4", "libx264", "yuv420p", X264, BT709 | {"sample_aspect_ratio": Fraction(2)}),
    "H.264 MPEG-TS": Format(".ts", "libx264", "yuv422p", X264 | {"x264-params": "interlaced=1"}, BT709),
    "HEVC": Format(".mp4", "libx265", "yuv420p", X265, BT709),
    "HEVC 10-bit PQ": Format(".mp4", "libx265", "yuv420p10le", X265, BT2020 | {"color_trc": 16}, pq),
    "HEVC 10-bit HLG": Format(".mov", "libx265", "yuv420p10le", X265, BT2020 | {"color_trc": 18}, hlg),
    "ProRes 422 HQ": Format(".mov", "prores_aw", "yuv422p10le", {"profile": "3"}, BT709),
    "ProRes 4444": Format(".mov", "prores_aw", "yuva444p10le", {"profile": "4"}, BT709),
    "JPEG": Format(".jpg", "mjpeg", "yuvj420p", {"qmin": "2", "qmax": "2"}, {"colorspace": 5, "color_range": 2}),
    "PNG": Format(".png", "png", "rgb24", {"compression_level": "1"}),
    "TIFF 16-bit": Format(".tif", "tiff", "rgb48le", {"compression_algo": "raw"}, grade=lambda image: image / 255),
    "DPX 10-bit log": Format(".dpx", "dpx", "gbrp10le", grade=cineon),
    "EXR half": Format(
        ".exr", "exr", "gbrpf32le", {"format": "half", "compression": "zip16"}, grade=lambda image: 4 * linear(image)
    ),
}


def convert(images: Iterable[np.ndarray], form: Format, folder: Path) -> Path:
    """Write 8-bit RGB images into a new folder, and return the footage's path."""
    folder.mkdir(parents=True)
    target = folder / (f"clip{form.suffix}" if form.is_movie else f"sh010_v2.%04d{form.suffix}")
    with av.open(target, "w", options={} if form.is_movie else {"start_number": str(FIRST_NUMBER)}) as container:
        stream = container.add_stream(form.codec, RATE, form.options)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.thread_type = form.pixel_format, "AUTO"
        for name, value in form.tags.items():
            setattr(stream.codec_context, name, value)
        if form.turned:
            stream.set_display_rotation(-90)
        for index, image in enumerate(images):
            frame = _stored(np.ascontiguousarray(np.rot90(image, int(form.turned))), form)
            if index == 0:
                stream.width, stream.height = frame.width, frame.height
            frame.pts, frame.time_base = index + form.varying * (index // 5), Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return target


def _stored(image: np.ndarray, form: Format) -> av.VideoFrame:
    if form.grade is None:
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
    elif form.codec == "exr":
        return av.VideoFrame.from_ndarray(form.grade(image), format="gbrpf32le")
    else:
        frame = av.VideoFrame.from_ndarray(np.rint(65535 * form.grade(image)).astype(np.uint16), format="rgb48le")
    matrix = {1: "ITU709", 5: "ITU601", 6: "ITU601", 9: "BT2020"}.get(form.tags.get("colorspace", 0))
    return frame.reformat(format=form.pixel_format, dst_colorspace=matrix, dst_color_range=form.tags.get("color_range"))


def repeat(path: Path, times: int, folder: Path) -> Path:
    """Footage that plays `path` several times over."""
    folder.mkdir(parents=True)
    if "%" in path.name:
        for number, file in enumerate(sorted(path.parent.iterdir()) * times, FIRST_NUMBER):
            (folder / (path.name % number)).hardlink_to(file)
        return folder / path.name
    with av.open(folder / path.name, "w") as output:
        start = 0
        for turn in range(times):
            with av.open(path) as container:
                if turn == 0:
                    stream = output.add_stream_from_template(container.streams.video[0])
                packets = [packet for packet in container.demux(video=0) if packet.size]
                stamps = sorted(packet.pts or 0 for packet in packets)
                for packet in packets:
                    packet.pts, packet.dts, packet.stream = (packet.pts or 0) + start, (packet.dts or 0) + start, stream
                    output.mux(packet)
                start += stamps[-1] + stamps[1] - 2 * stamps[0]
    return folder / path.name


def copy_of(arguments: argparse.Namespace, name: str, *, times: int = 1) -> Path:
    """The movie in one format, at the height and length asked for."""
    stem = re.sub(r"\W+", "-", f"{arguments.movie.resolve()} {name} {arguments.height} {arguments.frames}")[-100:]
    folder = arguments.work / f"{stem}-{times}"
    if not folder.exists():
        unfinished = arguments.work / f"unfinished-{time.time_ns()}"
        if times > 1:
            repeat(copy_of(arguments, name), times, unfinished)
        else:
            convert(_scaled(arguments), FORMATS[name], unfinished)
        unfinished.rename(folder)
    return next(folder.iterdir()) if FORMATS[name].is_movie else folder / f"sh010_v2.%04d{FORMATS[name].suffix}"


def _scaled(arguments: argparse.Namespace) -> Iterator[np.ndarray]:
    with Footage(arguments.movie) as footage:
        width, height = footage.info.size
        scale = (arguments.height or height) / height
        for number in islice(cycle(range(footage.last_frame + 1)), arguments.frames):
            image = footage.frame(number).image
            assert image is not None
            yield cv2.resize(
                image, (2 * round(width * scale / 2), round(height * scale)), interpolation=cv2.INTER_CUBIC
            )


def accuracy(arguments: argparse.Namespace) -> None:
    original = planetrack.track(arguments.movie, arguments.quad, frames=(None, arguments.frames - 1)).corners
    print("| Format | mean px | 95th percentile | worst frame |\n| --- | --- | --- | --- |")
    for name in arguments.formats:
        moved = planetrack.track(copy_of(arguments, name), arguments.quad).corners - original
        errors = np.sqrt((moved**2).sum(axis=2).mean(axis=1))[1:]
        print(f"| {name} | {errors.mean():.2f} | {np.percentile(errors, 95):.2f} | {errors.max():.2f} |", flush=True)


def _read(path: Path, backwards: bool, precise: bool, clock: Callable[[], float]) -> str:
    start = clock()
    with Footage(path, precise=precise) as footage:
        count = sum(1 for _ in footage.frames(backwards=backwards))
    peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return f"{count / (clock() - start):.0f} ({int(peak_kb) // 1000} MB)"


def speed(arguments: argparse.Namespace) -> None:
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    print(f"| Format | {' | '.join(arguments.ways)} |\n|{' --- |' * (1 + len(arguments.ways))}")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in arguments.formats:
            path = copy_of(arguments, name, times=arguments.times)
            ways = [(way == "backwards", way == "precise") for way in arguments.ways]
            print(f"| {name} | {' | '.join(pool.apply(_read, (path, *way, clock)) for way in ways)} |", flush=True)


def seeking(arguments: argparse.Namespace) -> None:
    path, start = copy_of(arguments, "H.264", times=arguments.times), time.perf_counter()
    waits: dict[str, list[float]] = {"jump": [], "step forwards": [], "step back": []}
    with Footage(path) as footage:
        last = footage.last_frame
        print(f"Opening and indexing {last + 1} frames took {1000 * (time.perf_counter() - start):.0f} ms.\n")
        for turn, target in enumerate(np.random.default_rng(0).integers(0, last + 1, 24)):
            kind, step = ("step back", -1) if turn % 2 else ("step forwards", 1)
            for count in range(21):
                start = time.perf_counter()
                footage.frame(int(np.clip(target + step * count, 0, last)))
                waits[kind if count else "jump"].append(1000 * (time.perf_counter() - start))
    print("| Move | median ms | 95th percentile | worst |\n| --- | --- | --- | --- |")
    for kind, times in waits.items():
        print(f"| {kind} | {np.median(times):.0f} | {np.percentile(times, 95):.0f} | {max(times):.0f} |")


def main() -> None:
    sections = {section.__name__: section for section in (accuracy, speed, seeking)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("section", choices=sections)
    parser.add_argument("movie", type=Path)
    parser.add_argument("work", type=Path, help="a folder for the copies")
    parser.add_argument("--quad", type=parse_quad, help="the target in the first frame, for accuracy")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS), metavar="NAME")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS, help="how to read, for speed")
    parser.add_argument("--frames", type=int, default=120, help="how many to convert (default: %(default)s)")
    parser.add_argument("--height", type=int, help="scale the copies to this many lines, for speed and seeking")
    parser.add_argument("--times", type=int, default=1, help="play each copy this many times, for speed and seeking")
    parser.add_argument("--cpu-time", action="store_true", help="give speeds per second of one core's time")
    arguments = parser.parse_args()
    if arguments.section == "accuracy" and (arguments.quad is None or arguments.height):
        parser.error("accuracy needs --quad, and takes no --height")
    sections[arguments.section](arguments)


if __name__ == "__main__":
    main()
