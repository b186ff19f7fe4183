// What can be shown for each element: its value, its difference from the expected one, or who wrote it.

import type { ValueAnswer, ValueInfo, Worst } from "../src/protocol";

export type LayerName = "Values" | "Difference" | "Workgroups" | "Threads";

/** `colour` is one of the theme's chart colours, and `strength` runs from 0 to 1. */
export interface Cell {
  text: string;
  colour: string;
  strength: number;
}

export interface Layer {
  cells: Cell[];
  legend: Cell[];
}

export const WORST: Record<LayerName, Worst> = {
  Values: "value",
  Difference: "difference",
  Workgroups: "writer",
  Threads: "writer",
};

const ID_COLOURS = ["blue", "green", "purple", "yellow"];

export function layersOf(answer: ValueAnswer): LayerName[] {
  return [
    "Values",
    ...(answer.expected ? ["Difference" as const] : []),
    ...(answer.writers ? ["Workgroups" as const] : []),
    ...(answer.threads ? ["Threads" as const] : []),
  ];
}

export function paint(value: ValueInfo, answer: ValueAnswer, name: LayerName): Layer {
  if (name === "Difference") return differences(value, answer);
  if (name === "Values") return values(value, answer);
  return ids(value, (name === "Threads" ? answer.threads : answer.writers) ?? [], answer.unwritten);
}

/** All that is known about the nth element shown. */
export function describe(value: ValueInfo, answer: ValueAnswer, nth: number): string {
  const writer = answer.writers?.[nth];
  const thread = answer.threads?.[nth];
  const by = `${thread ? `thread (${thread.join(", ")}) of ` : ""}workgroup (${writer?.join(", ")})`;
  return [
    `[${indexOf(value, answer, nth).join(", ")}] = ${answer.elements[nth]}`,
    answer.expected && `expected ${answer.expected[nth]}`,
    answer.differs?.[nth] && `difference ${answer.differences?.[nth]}`,
    answer.writers && (writer ? `written by ${by}` : "not written by this dispatch"),
  ]
    .filter(Boolean)
    .join(", ");
}

export function indexOf({ shape }: ValueInfo, { positions }: ValueAnswer, nth: number): number[] {
  return shape.map((size, at) => Math.floor(positions[nth]! / countOf(shape.slice(at + 1))) % size);
}

/** The row-major position of an index; -1 for no index. */
export function positionOf({ shape }: ValueInfo, index: number[]): number {
  return index.length > 0 ? index.reduce((position, step, at) => position * shape[at]! + step, 0) : -1;
}

function countOf(shape: number[]): number {
  return shape.reduce((product, size) => product * size, 1);
}

/** A legend's entry for something wrong, counted over the whole value. */
function tally(count: number, { shape }: ValueInfo, what: string): Cell {
  const text = `${count.toLocaleString("en")} of ${countOf(shape).toLocaleString("en")} ${what}`;
  return { text, colour: "red", strength: 1 };
}

/** Of a complex number, which is written `(re,im)`, the magnitude. */
function numberOf(text: string): number {
  return text.startsWith("(") ? Math.hypot(...text.slice(1, -1).split(",").map(Number)) : Number(text);
}

function values(info: ValueInfo, { elements, notFinite }: ValueAnswer): Layer {
  const finite = elements.map(numberOf).filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), Infinity);
  const high = finite.reduce((a, b) => Math.max(a, b), -Infinity);
  const hasBothSigns = low < 0 && high > 0;
  const cell = (text: string, value = numberOf(text)): Cell => {
    if (!Number.isFinite(value)) return { text, colour: "red", strength: 1 };
    if (hasBothSigns)
      return { text, colour: value < 0 ? "yellow" : "blue", strength: value / (value < 0 ? low : high) };
    return { text, colour: "blue", strength: high > low ? 0.08 + (0.92 * (value - low)) / (high - low) : 0.3 };
  };
  const ends = new Set(finite.length > 0 ? [low, ...(hasBothSigns ? [0] : []), high] : []);
  const isComplex = elements[0]?.startsWith("(");
  const legend = [...ends].map((end) => cell(isComplex ? `magnitude ${Number(end.toPrecision(6))}` : String(end), end));
  if (notFinite) legend.push(tally(notFinite, info, "NaN or infinite"));
  return { cells: elements.map((text) => cell(text)), legend };
}

function differences(info: ValueInfo, { elements, expected = [], differs = [], differences = [] }: ValueAnswer): Layer {
  const gaps = differences.map((text) => Math.abs(numberOf(text)));
  const largest = gaps.filter(Number.isFinite).reduce((most, gap) => Math.max(most, gap), 0);
  const cells = gaps.map((gap, at) => ({
    text: Number.isFinite(gap) ? differences[at]! : `${elements[at]} ≠ ${expected[at]}`,
    colour: differs[at] ? "red" : "green",
    strength: differs[at] ? 0.5 + 0.5 * (gap / largest || 1) : 0.2,
  }));
  const legend = [
    { text: "within tolerance", colour: "green", strength: 0.2 },
    tally(info.differing ?? 0, info, "differ (actual − expected)"),
  ];
  return { cells, legend };
}

function ids(info: ValueInfo, writers: (number[] | null)[], unwritten: number | undefined): Layer {
  // Trailing dimensions in which every id is 0 only make the cells wider.
  const used = [2, 1].find((dimension) => writers.some((writer) => writer?.[dimension])) ?? 0;
  const cells = writers.map((writer) => {
    if (!writer) return { text: "none", colour: "red", strength: 1 };
    const [x = 0, y = 0, z = 0] = writer;
    const colour = ID_COLOURS[(x + 2 * y + z) % ID_COLOURS.length]!;
    return { text: writer.slice(0, used + 1).join(","), colour, strength: 0.7 };
  });
  return { cells, legend: unwritten ? [tally(unwritten, info, "not written")] : [] };
}
