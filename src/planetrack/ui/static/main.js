// Each module wires up its own part of the page. They paint in this order.

import "./composite.js";
import "./stage.js";
import "./details.js";
import "./overlay.js";
import "./magnifier.js";
import "./pointer.js";
import "./timeline.js";
import "./bars.js";
import "./planes.js";
import "./panel.js";
import "./filing.js";
import "./redraw.js";
import "./hints.js";
import "./keys.js";
import { copy } from "./dom.js";
import { keepInStep } from "./sync.js";

for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
for (const button of document.querySelectorAll(".command button")) {
  button.onclick = () => copy(button.previousElementSibling.textContent, button);
}
// The second click of a double click would delete the next plane, or stop what the first one started.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button:not([data-repeats])") && event.stopPropagation(), true);
// A restarted server on the same port has another token.
addEventListener("hashchange", () => location.reload());

keepInStep();
