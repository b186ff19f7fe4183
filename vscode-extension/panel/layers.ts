// What can be shown for each element: its value, its difference from the expected one, or who wrote it.

import type { ValueAnswer } from "../src/protocol";

export type LayerName = "Values" | "Difference" | "Workgroups";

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

const WORKGROUP_COLOURS = ["blue", "green", "purple", "yellow"];

export function layersOf(answer: ValueAnswer): LayerName[] {
  return [
    "Values",
    ...(answer.expected ? ["Difference" as const] : []),
    ...(answer.writers ? ["Workgroups" as const] : []),
  ];
}

export function paint(answer: ValueAnswer, name: LayerName): Layer {
  if (name === "Difference") return differences(answer);
  return name === "Workgroups" ? workgroups(answer.writers ?? []) : values(answer.elements);
}

/** All that is known about one element. */
export function describe(answer: ValueAnswer, position: number, index: number[]): string {
  const writer = answer.writers?.[position];
  return [
    `[${index.join(", ")}] = ${answer.elements[position]}`,
    answer.expected && `expected ${answer.expected[position]}`,
    answer.writers && (writer ? `written by workgroup (${writer.join(", ")})` : "not written by this dispatch"),
  ]
    .filter(Boolean)
    .join(", ");
}

function values(elements: string[]): Layer {
  const finite = elements.map(Number).filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), Infinity);
  const high = finite.reduce((a, b) => Math.max(a, b), -Infinity);
  const hasBothSigns = low < 0 && high > 0;
  const cell = (text: string): Cell => {
    const value = Number(text);
    if (!Number.isFinite(value)) return { text, colour: "red", strength: /NAN|INF/.test(text) ? 1 : 0 };
    if (hasBothSigns)
      return { text, colour: value < 0 ? "yellow" : "blue", strength: value / (value < 0 ? low : high) };
    return { text, colour: "blue", strength: high > low ? 0.08 + (0.92 * (value - low)) / (high - low) : 0.3 };
  };
  const ends = new Set(finite.length > 0 ? [low, ...(hasBothSigns ? [0] : []), high] : []);
  const legend = [...ends].map((end) => cell(String(end)));
  if (elements.some((text) => /NAN|INF/.test(text)))
    legend.push({ text: "NaN or infinite", colour: "red", strength: 1 });
  return { cells: elements.map(cell), legend };
}

function differences({ elements, expected = [], differs = [] }: ValueAnswer): Layer {
  const gaps = elements.map((text, at) => (text === expected[at] ? 0 : Number(text) - Number(expected[at])));
  const largest = gaps.filter(Number.isFinite).reduce((most, gap) => Math.max(most, Math.abs(gap)), 0);
  const cells = gaps.map((gap, at) => ({
    text: Number.isFinite(gap) ? String(Number(gap.toPrecision(3))) : `${elements[at]} ≠ ${expected[at]}`,
    colour: differs[at] ? "red" : "green",
    strength: differs[at] ? 0.5 + 0.5 * (Math.abs(gap) / largest || 1) : 0.2,
  }));
  const legend = [
    { text: "within tolerance", colour: "green", strength: 0.2 },
    { text: `${differs.filter(Boolean).length} differ (actual − expected)`, colour: "red", strength: 1 },
  ];
  return { cells, legend };
}

function workgroups(writers: (number[] | null)[]): Layer {
  // Trailing dimensions in which every id is 0 only make the cells wider.
  const used = [2, 1].find((dimension) => writers.some((writer) => writer?.[dimension])) ?? 0;
  const cells = writers.map((writer) => {
    if (!writer) return { text: "none", colour: "red", strength: 1 };
    const [x = 0, y = 0, z = 0] = writer;
    const colour = WORKGROUP_COLOURS[(x + 2 * y + z) % WORKGROUP_COLOURS.length]!;
    return { text: writer.slice(0, used + 1).join(","), colour, strength: 0.7 };
  });
  return { cells, legend: writers.includes(null) ? [{ text: "not written", colour: "red", strength: 1 }] : [] };
}
