// The picture and the insert, each a canvas that the browser warps into place.

import { $, set } from "./dom.js";
import { asCss, isClockwise, product, quadFromSquare, scaling } from "./matrix.js";
import { activePlane, currentComposite, currentQuad, isCompositing, onPaint, resultAt, shownFrame, state } from "./store.js";
import { magnification, screenFromFootage } from "./view.js";

const SQUARE_PIXELS_FROM = 4;
const drawn = new Map();

function place(canvas, bitmap, screenFromSquare) {
  set(canvas, { hidden: !bitmap });
  if (!bitmap) return;
  if (drawn.get(canvas) !== bitmap) {
    set(canvas, { width: bitmap.width, height: bitmap.height });
    const context = canvas.getContext("2d");
    context.globalCompositeOperation = "copy";
    context.drawImage(bitmap, 0, 0);
    drawn.set(canvas, bitmap);
  }
  canvas.style.transform = asCss(product(screenFromSquare, scaling(1 / canvas.width, 1 / canvas.height)));
}

export const footageFromSquare = () => scaling(...state.clip.size, -0.5, -0.5);

onPaint(() => {
  if (!state.clip) return;
  const { shown } = state;
  const onScreen = screenFromFootage();
  place($("picture"), currentComposite()?.bitmap ?? shown?.bitmap, product(onScreen, footageFromSquare()));
  $("picture").style.imageRendering = shown?.exact && magnification() >= SQUARE_PIXELS_FROM ? "pixelated" : "auto";
  Object.assign($("picture").dataset, { frame: shown?.frame, exact: shown?.exact });

  const plane = activePlane();
  const isWanted = (state.show.insert || isCompositing()) && !currentComposite()?.bitmap && !state.tool && plane && resultAt(plane, shownFrame())?.quad;
  if (!isWanted) return place($("insert"), null);
  const quad = currentQuad(plane);
  const unmirrored = isClockwise(quad) ? quad : [0, 3, 2, 1].map((index) => quad[index]);
  place($("insert"), state.insertPicture, product(onScreen, quadFromSquare(unmirrored)));
});
