// Draws cells as a grid of numbers or as a heat map.

import { element } from "./dom";
import type { Cell } from "./layers";
import type { Plane } from "./plane";

const GRID_TINT = 0.45; // at most, so that the text stays readable
const LARGEST_PIXEL = 32;

/** Each is given the position of a cell among those shown. */
export interface Pointer {
  hover(position: number): void;
  click(position: number): void;
}

function tint<E extends HTMLElement>(target: E, { colour, strength }: Cell, scale: number): E {
  target.style.background = `color-mix(in srgb, var(--vscode-charts-${colour}) ${100 * strength * scale}%, transparent)`;
  return target;
}

export function grid(cells: Cell[], plane: Plane, pointer: Pointer, marked: number): HTMLElement {
  const isVector = plane.slices.length < 2;
  const heading = (label: string | number | undefined) => element("th", {}, String(label ?? ""));
  const columns = Array.from({ length: plane.columns }, (_, column) => column);
  const top = columns.map((column) => heading(isVector ? `+${column}` : plane.indexOf(column).at(-1)));
  const rows = Array.from({ length: plane.rows }, (_, row) => {
    const first = row * plane.columns;
    const data = cells.slice(first, first + plane.columns).map((cell, column) => {
      const properties = {
        className: first + column === marked ? "marked" : "",
        onmouseenter: () => pointer.hover(first + column),
        onclick: () => pointer.click(first + column),
      };
      return tint(element("td", properties, cell.text), cell, GRID_TINT);
    });
    return element("tr", {}, heading(plane.indexOf(first).at(isVector ? -1 : -2)), ...data);
  });
  return element("table", { className: "grid" }, element("tr", {}, heading(""), ...top), ...rows);
}

export function heatMap(cells: Cell[], plane: Plane, pointer: Pointer): HTMLElement {
  const canvas = element("canvas", { width: plane.columns, height: plane.rows, role: "img", ariaLabel: "Heat map" });
  canvas.style.width = `min(100%, ${plane.columns * LARGEST_PIXEL}px, ${(70 * plane.columns) / plane.rows}vh)`;
  const context = canvas.getContext("2d")!;
  const theme = getComputedStyle(document.body);
  cells.forEach(({ colour, strength }, position) => {
    context.fillStyle = theme.getPropertyValue(`--vscode-charts-${colour}`);
    context.globalAlpha = strength;
    context.fillRect(position % plane.columns, Math.floor(position / plane.columns), 1, 1);
  });
  const at = (act: (position: number) => void) => (event: MouseEvent) => {
    const column = Math.min(Math.floor((event.offsetX / canvas.clientWidth) * plane.columns), plane.columns - 1);
    const position = Math.floor((event.offsetY / canvas.clientHeight) * plane.rows) * plane.columns + column;
    if (cells[position]) act(position);
  };
  canvas.onmousemove = at(pointer.hover);
  canvas.onclick = at(pointer.click);
  return canvas;
}

export function legend(cells: Cell[]): HTMLElement {
  const entry = (cell: Cell) => element("span", {}, tint(element("span", { className: "swatch" }), cell, 1), cell.text);
  return element("p", { className: "legend" }, ...cells.map(entry));
}
