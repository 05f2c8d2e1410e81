"""Draw the pictures in methods.md, from the demo's scene: python docs/images/draw_method.py"""

from pathlib import Path

import cv2
import numpy as np

from planetrack.demo.scene import Scene
from planetrack.detect.segments import segment_proposals
from planetrack.measure.frame import Frame
from planetrack.support.options import Options
from planetrack.trackers.auto import Auto

GREEN, YELLOW, RED, WHITE = (70, 230, 110), (255, 215, 60), (255, 80, 70), (255, 255, 255)
SIZE = (960, 540)


def followed(scene, last):
    method = Auto(Frame(scene.image(0)), scene.quad(0), Options(mode="causal"))
    for index in range(1, last + 1):
        method.update(Frame(scene.image(index), index))
    return method.state


def panel(image, title, *, quads=(), dots=()):
    image = cv2.convertScaleAbs(image, alpha=0.75)
    for quad, colour in quads:
        cv2.polylines(image, [np.int32(quad * 16)], True, colour, 1, cv2.LINE_AA, 4)
    for points, colour in dots:
        for point in np.int32(points * 16).tolist():
            cv2.circle(image, point, 44, colour, -1, cv2.LINE_AA, 4)
    image = image[40:480, 150:810].copy()
    image[:36] //= 4
    cv2.putText(image, title, (12, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.7, WHITE, 1, cv2.LINE_AA)
    return image


poster = followed(Scene("poster", frames=60, size=SIZE, covered=(10, 50)), 27)
matches = poster.winner.matches
seen, agrees = matches.table["seen"], matches.agreement(poster.quad) > 0.5
dots = [(seen[~agrees & (matches.quality > 0.5)], RED), (seen[agrees], GREEN)]
texture = panel(poster.frame.image, "Landmarks", quads=[(poster.quad, WHITE)], dots=dots)

scene = Scene("screen", frames=60, size=SIZE, covered=(10, 50), cover="board")
screen = followed(scene, 19)
edges = screen.winner.edges.rows
known = (edges.weight > 0.3) & screen.winner.edges.on(screen.quad)
dots = [(edges.seen[~known], RED), (edges.seen[known], GREEN)]
outline = panel(screen.frame.image, "Outline", quads=[(screen.quad, WHITE)], dots=dots)

returned = Frame(Scene("screen", frames=60, size=SIZE, away=(10, 50)).image(55))
proposals = segment_proposals(returned, screen.outline.familiar)
search = panel(returned.image, "Search", quads=[(quad, YELLOW) for quad in proposals])

picture = cv2.cvtColor(np.hstack([texture, outline, search]), cv2.COLOR_RGB2BGR)
cv2.imwrite(str(Path(__file__).with_name("method.webp")), picture, [cv2.IMWRITE_WEBP_QUALITY, 88])
