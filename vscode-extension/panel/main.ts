// The results panel: the values of a run, and the elements of the chosen one.

import type { FromPanel, ToPanel } from "../src/messages";
import { type RunAnswer, symbolOf, type ValueAnswer, type ValueInfo } from "../src/protocol";
import { choices, element, note, numberBox } from "./dom";
import { describe, type LayerName, layersOf, paint } from "./layers";
import { Plane, type View } from "./plane";
import { grid, heatMap, legend, type Pointer } from "./views";

/** What the user has chosen. It outlasts a rerun, and the panel being hidden. */
interface Choice {
  subject?: string;
  name?: string;
  view?: View;
  layer: LayerName;
  origin: number[];
}

const MOST_COLUMNS_FOR_A_GRID = 16;
const STATUS_WORDS = { done: "", pass: "passed", fail: "failed", error: "error", cancelled: "cancelled" };

const host = acquireVsCodeApi<Choice>();
const send = (message: FromPanel) => host.postMessage(message);
let choice: Choice = host.getState() ?? { layer: "Values", origin: [] };
let run: RunAnswer | undefined;
let isStale = false;
let loaded: ValueAnswer | string | undefined; // the elements, or why there are none
let ticket = 0; // answers to earlier reads are dropped

function chosenValue(): ValueInfo | undefined {
  return run?.values.find(({ name }) => name === choice.name) ?? run?.values[0];
}

function viewOf({ shape }: ValueInfo): View {
  const fits = shape.length < 2 ? (shape[0] ?? 1) <= 256 : shape.at(-1)! <= MOST_COLUMNS_FOR_A_GRID;
  return choice.view ?? (fits ? "Grid" : "Heat map");
}

function planeOf(value: ValueInfo): Plane {
  return new Plane(value.shape, choice.origin, viewOf(value));
}

function choose(change: Partial<Choice>): void {
  choice = host.setState({ ...choice, ...change });
  const value = chosenValue();
  ticket += 1;
  if (run && value) send({ kind: "read", ticket, value: run.values.indexOf(value), slices: planeOf(value).slices });
  else render();
}

function render(): void {
  if (!run) return;
  const value = chosenValue();
  const focused = document.activeElement?.id;
  document.body.replaceChildren(
    header(run),
    ...run.problems.map(({ message, line }) => element("p", { className: "problem" }, lineLink(line), " ", message)),
    valueList(run.values, value),
    value ? details(value, run.values.indexOf(value)) : note("This run has no values to show."),
  );
  if (focused) document.getElementById(focused)?.focus();
}

function header({ request, status, milliseconds }: RunAnswer): HTMLElement {
  return element(
    "header",
    {},
    element("h1", {}, symbolOf(request)),
    element("span", { className: status }, STATUS_WORDS[status]),
    status !== "error" && element("span", { className: "note" }, `${Number(milliseconds.toPrecision(3))} ms`),
    element("span", { id: "stale", hidden: !isStale }, "stale: the file has changed since this run"),
  );
}

function lineLink(line: number): HTMLElement {
  return element("button", { className: "link", onclick: () => send({ kind: "reveal", line }) }, `line ${line + 1}`);
}

function valueList(values: ValueInfo[], chosen: ValueInfo | undefined): HTMLElement {
  const rows = values.map((value) => {
    const pick = () => choose({ name: value.name, origin: [], view: undefined });
    return element(
      "tr",
      { className: value === chosen ? "chosen" : "", onclick: pick },
      element("td", {}, element("button", { className: "name", id: value.name }, value.name)),
      element("td", { className: "summary" }, value.summary),
      element("td", {}, lineLink(value.line)),
    );
  });
  return element("nav", {}, element("table", {}, ...rows));
}

function details(value: ValueInfo, number: number): HTMLElement {
  if (typeof loaded !== "object") return note(loaded ?? "");
  const layers = layersOf(loaded);
  const layer = layers.includes(choice.layer) ? choice.layer : "Values";
  const toolbar = element(
    "div",
    { className: "toolbar" },
    choices<View>(["Grid", "Heat map"], viewOf(value), (view) => choose({ view })),
    layers.length > 1 && choices(layers, layer, (name) => choose({ layer: name })),
    element("button", { onclick: () => send({ kind: "save", value: number }) }, "Save as .npy"),
  );
  const title = element("h2", {}, value.name, " ", element("span", { className: "note" }, value.type));
  return element("section", {}, title, toolbar, sliceBoxes(value), ...picture(value, loaded, layer));
}

/** A box for each dimension that is not shown in full. */
function sliceBoxes(value: ValueInfo): HTMLElement {
  const boxes = planeOf(value).slices.map(([start, stop], dimension) => {
    const size = value.shape[dimension]!;
    const label = dimension < value.shape.length - 2 ? `dimension ${dimension}` : `dimension ${dimension} from`;
    const move = (index: number) =>
      choose({ origin: value.shape.map((_, at) => (at === dimension ? index : (choice.origin[at] ?? 0))) });
    return stop - start < size && numberBox(label, start, size, move);
  });
  return element("div", { className: "toolbar" }, ...boxes);
}

function picture(value: ValueInfo, answer: ValueAnswer, layer: LayerName): HTMLElement[] {
  if (answer.elements.length === 0) return [note("It has no elements.")];
  const plane = planeOf(value);
  const isGrid = viewOf(value) === "Grid";
  const hint = layer === "Workgroups" ? "Click an element to see its workgroup's values in the kernel." : "";
  const readout = note(
    hint || (plane.isSampled ? "Sampled: click to see the elements there." : "Point at an element."),
  );
  const pointer: Pointer = {
    hover: (position) => (readout.textContent = describe(answer, position, plane.indexOf(position))),
    click(position) {
      const workgroup = answer.writers?.[position];
      if (layer === "Workgroups" && workgroup) send({ kind: "workgroup", workgroup });
      else if (!isGrid) choose({ view: "Grid", origin: plane.indexOf(position) });
    },
  };
  const painted = paint(answer, layer);
  const drawing = (isGrid ? grid : heatMap)(painted.cells, plane, pointer);
  return [legend(painted.legend), readout, element("div", { className: "picture" }, drawing)];
}

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  if (data.kind === "run") {
    const subject = `${data.run.request.uri} ${symbolOf(data.run.request)}`;
    ({ run, isStale } = data);
    choose(subject === choice.subject ? {} : { subject, name: undefined, view: undefined, origin: [] });
  } else if (data.kind === "stale") {
    isStale = true;
    document.getElementById("stale")?.removeAttribute("hidden");
  } else if (data.ticket === ticket) {
    loaded = data.kind === "elements" ? data.answer : data.message;
    render();
  }
});
// The heat map holds the theme's colours as pixels, so a new theme needs a new drawing.
new MutationObserver(render).observe(document.body, { attributeFilter: ["data-vscode-theme-id"] });
send({ kind: "ready" });
