/**
 * Reorders the rows to save crossings, by global sifting (Bachmaier et al., 2011).
 *
 * dagre's order sees an open frame as a point and not as a row of ports, and each edge of a bundle on
 * its own. Here a box, a port or a whole trunk is one block, and all blocks have one order from left to
 * right. Each in turn moves to the place in it with the fewest crossings. So no two trunks ever cross.
 */

import { groupBy, sum } from "../data/collections";
import type { GridCell, GridSegment } from "./grid";

const MOST_ROUNDS = 4;
/** Comparisons of two blocks. This many take about 30 ms, so a larger frame gets fewer rounds. */
const BUDGET = 150_000;

interface End {
  block: Block;
  /** Across the cell at that end, between -0.5 and 0.5. */
  shift: number;
}

interface Block {
  /** From top to bottom, in consecutive rows. */
  cells: GridCell[];
  index: number;
  /** For each cell, the far ends of its segments: those above, and those below. */
  ends: [End[], End[]][];
}

/** Sorts each row, and returns how many crossings are left. */
export function untangle(rows: GridCell[][], segments: GridSegment[]): number {
  const position = (cells: GridCell[]) => sum(cells.map((cell) => cell.position)) / cells.length;
  const blocks = [...groupBy(rows.flat(), (cell) => cell.trunk ?? cell).values()]
    .sort((a, b) => position(a) - position(b))
    .map((cells, index): Block => ({ cells, index, ends: cells.map(() => [[], []]) }));
  const blockOf = new Map(blocks.flatMap((block) => block.cells.map((cell) => [cell, block])));
  const endAt = (cell: GridCell, offset: number): End => ({
    block: blockOf.get(cell) as Block,
    shift: offset / (cell.width + 1),
  });
  const endsOf = (cell: GridCell) => {
    const { cells, ends } = blockOf.get(cell) as Block;
    return ends[cell.row - cells[0].row];
  };
  const spans = segments.map(({ upper, lower, upperOffset, lowerOffset }) => {
    const [top, bottom] = [endAt(upper, upperOffset), endAt(lower, lowerOffset)];
    endsOf(lower)[0].push(top);
    endsOf(upper)[1].push(bottom);
    return { top, bottom, row: upper.row };
  });
  const crossings = () =>
    sum(
      [...groupBy(spans, ({ row }) => row).values()].flatMap((level) =>
        level.map(
          (a) => level.filter((b) => at(a.top) < at(b.top) && at(a.bottom) > at(b.bottom)).length,
        ),
      ),
    );
  const rounds = Math.min(MOST_ROUNDS, Math.floor(BUDGET / blocks.length ** 2));
  for (let round = 0; round < rounds; round++) {
    if (!sum([...blocks].map((block) => sift(blocks, block)))) break;
  }
  for (const row of rows) row.sort((a, b) => at(endAt(a, 0)) - at(endAt(b, 0)));
  return crossings();
}

const at = ({ block, shift }: End) => block.index + shift;

/** Moves a block to its best place, and returns what that saves. It stays unless that is something. */
function sift(blocks: Block[], block: Block): number {
  const start = block.index;
  const best = { index: start, saved: 0 };
  const swap = (left: number) => {
    const [a, b] = [blocks[left], blocks[left + 1]];
    const saved = saving(a, b);
    [blocks[left], blocks[left + 1], a.index, b.index] = [b, a, left + 1, left];
    return saved;
  };
  let saved = 0;
  const moveTo = (index: number) => {
    while (block.index !== index) {
      saved += swap(block.index - Number(index < block.index));
      if (saved > best.saved) Object.assign(best, { index: block.index, saved });
    }
  };
  moveTo(0);
  moveTo(blocks.length - 1);
  moveTo(best.index);
  return best.saved;
}

/** How many fewer crossings there are once two neighbours swap. */
function saving(left: Block, right: Block): number {
  const lead = left.cells[0].row - right.cells[0].row;
  let saved = 0;
  for (
    let row = Math.max(0, -lead);
    row < left.cells.length && row + lead < right.cells.length;
    row++
  ) {
    for (const direction of [0, 1]) {
      for (const a of left.ends[row][direction]) {
        for (const b of right.ends[row + lead][direction]) {
          // Far ends that swap too stay as they were to each other.
          const isSwapped =
            a.block !== b.block && [a, b].every(({ block }) => block === left || block === right);
          if (!isSwapped) saved += Math.sign(at(a) - at(b));
        }
      }
    }
    const [a, b] = [left.cells[row].outside, right.cells[row + lead].outside];
    if (a !== undefined && b !== undefined) saved += Math.sign(a - b);
  }
  return saved;
}
