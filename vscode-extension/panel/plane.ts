// The two-dimensional part of a tensor that is on screen.

import type { Slice } from "../src/protocol";

export type View = "Grid" | "Heat map";

const GRID_SIDE = 64;
const MAP_SIDE = 256;
const VECTOR_GRID_COLUMNS = 8;

export class Plane {
  readonly slices: Slice[];
  readonly columns: number;
  readonly rows: number;
  private readonly lengths: number[];

  /** `origin` gives the index in each leading dimension, and where a grid starts in the last two. */
  constructor(shape: number[], origin: number[], view: View) {
    const side = view === "Grid" ? GRID_SIDE : MAP_SIDE;
    const most = shape.length === 1 ? side * (view === "Grid" ? VECTOR_GRID_COLUMNS : MAP_SIDE) : side;
    this.slices = shape.map((size, dimension) => {
      const isLeading = dimension < shape.length - 2;
      if (view === "Heat map" && !isLeading) return [0, size, Math.ceil(size / most) || 1];
      const length = Math.min(isLeading ? 1 : most, size);
      const start = Math.min(origin[dimension] ?? 0, size - length);
      return [start, start + length, 1];
    });
    this.lengths = this.slices.map(([start, stop, step]) => Math.ceil((stop - start) / step));
    const count = this.lengths.reduce((product, length) => product * length, 1);
    this.columns = shape.length === 1 ? wrappedWidth(count, view) : (this.lengths.at(-1) ?? 1);
    this.rows = Math.ceil(count / this.columns);
  }

  /** The tensor index of the nth element shown. */
  indexOf(position: number): number[] {
    let rest = position;
    return this.slices.reduceRight<number[]>((index, [start, , step], dimension) => {
      const length = this.lengths[dimension]!;
      const here = start + (rest % length) * step;
      rest = Math.floor(rest / length);
      return [here, ...index];
    }, []);
  }

  /** Whether a cell stands for several elements. */
  get hasBlocks(): boolean {
    return this.slices.some(([, , step]) => step > 1);
  }
}

/** A vector is folded into rows. In a map their width is a power of two, so that tiles line up. */
function wrappedWidth(count: number, view: View): number {
  return Math.min(
    count,
    view === "Grid" ? VECTOR_GRID_COLUMNS : Math.max(32, 2 ** Math.ceil(Math.log2(Math.sqrt(count)))),
  );
}
