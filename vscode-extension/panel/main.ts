// The results panel: the values of a run, and the elements of the chosen one.

import type { FromPanel, ToPanel } from "../src/messages";
import { type Problem, type RunAnswer, symbolOf, type ValueAnswer, type ValueInfo } from "../src/protocol";
import { choices, element, note, numberBox } from "./dom";
import { describe, indexOf, type LayerName, layersOf, paint, positionOf, WORST } from "./layers";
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
let whyStale: string | undefined;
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
  if (!run || !value) return render();
  const worst = WORST[choice.layer];
  send({ kind: "read", ticket, value: run.values.indexOf(value), slices: planeOf(value).slices, worst });
}

/** A value that differs from its expectation opens where it first does. */
function opening(value: ValueInfo | undefined): Partial<Choice> {
  const origin = value?.firstDifference;
  return { name: value?.name, view: undefined, origin: origin ?? [], ...(origin && { layer: "Difference" }) };
}

function show(newest: RunAnswer): void {
  const wrong = newest.values.find(({ firstDifference }) => firstDifference);
  const subject = [newest.request.uri, symbolOf(newest.request), wrong?.name, wrong?.firstDifference].join(" ");
  run = newest;
  choose(subject === choice.subject ? {} : { subject, ...opening(wrong) });
}

function render(): void {
  if (!run) return;
  const value = chosenValue();
  const focused = document.activeElement?.id;
  document.body.replaceChildren(
    header(run),
    ...run.problems.map(problem),
    valueList(run.values, value),
    value ? details(value, run.values.indexOf(value)) : note("This run has no values to show."),
  );
  document.querySelector(".marked")?.scrollIntoView({ block: "nearest", inline: "center" });
  if (focused) document.getElementById(focused)?.focus();
}

function header({ request, status, milliseconds }: RunAnswer): HTMLElement {
  return element(
    "header",
    { className: whyStale ? "stale" : "" },
    whyStale && element("span", { id: "stale" }, `Stale: ${whyStale} since this run`),
    element("h1", {}, symbolOf(request)),
    element("span", { className: status }, STATUS_WORDS[status]),
    status !== "error" && element("span", { className: "note" }, `${Number(milliseconds.toPrecision(3))} ms`),
  );
}

function problem({ message, line, severity }: Problem): HTMLElement {
  return element("p", { className: `problem of-${severity}` }, lineLink(line), " ", message);
}

function lineLink(line: number): HTMLElement {
  return element("button", { className: "link", onclick: () => send({ kind: "reveal", line }) }, `line ${line + 1}`);
}

function valueList(values: ValueInfo[], chosen: ValueInfo | undefined): HTMLElement {
  const rows = values.map((value) => {
    const pick = () => choose(opening(value));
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
  const first = layer === "Difference" && value.firstDifference && differenceLink(value.firstDifference);
  return element("section", {}, title, toolbar, sliceBoxes(value), first, ...picture(value, loaded, layer));
}

function differenceLink(origin: number[]): HTMLElement {
  const onclick = () => choose({ view: "Grid", origin });
  const link = element("button", { className: "link", onclick }, `[${origin.join(", ")}]`);
  return element("p", {}, "The first difference is at ", link);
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
  const showsWriters = WORST[layer] === "writer";
  const hint = showsWriters ? "Click an element to see its writer's values in the kernel." : "";
  const readout = note(
    hint ||
      (plane.hasBlocks
        ? "Each pixel shows the worst element of its block. Click to see them all."
        : "Point at an element."),
  );
  const pointer: Pointer = {
    hover: (position) => (readout.textContent = describe(value, answer, position)),
    click(position) {
      const workgroup = answer.writers?.[position];
      const thread = answer.threads?.[position] ?? undefined;
      if (showsWriters && workgroup) send({ kind: "workgroup", workgroup, thread });
      else if (!isGrid) choose({ view: "Grid", origin: indexOf(value, answer, position) });
    },
  };
  const painted = paint(value, answer, layer);
  const marked = answer.positions.indexOf(positionOf(value, choice.origin));
  const drawing = isGrid ? grid(painted.cells, plane, pointer, marked) : heatMap(painted.cells, plane, pointer);
  return [legend(painted.legend), readout, element("div", { className: "picture" }, drawing)];
}

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  if (data.kind === "run") {
    whyStale = data.whyStale;
    show(data.run);
  } else if (data.kind === "stale") {
    whyStale = data.why;
    if (run) document.querySelector("header")?.replaceWith(header(run));
  } else if (data.ticket === ticket) {
    loaded = data.kind === "elements" ? data.answer : data.message;
    render();
  }
});
// The heat map holds the theme's colours as pixels, so a new theme needs a new drawing.
new MutationObserver(render).observe(document.body, { attributeFilter: ["data-vscode-theme-id"] });
send({ kind: "ready" });
