/** The stubs and the state's loop beside a box, from its top left corner. */

import { appearanceOf } from "../diagram/place";
import type { DrawnBox } from "../layout/drawing";
import { STATE_LOOP_WIDTH, stateLines } from "../layout/sides";

const arrowLeft = (x: number, y: number) => `M${x} ${y}l7 -4v8z`;

export function SideShapes({ box, side }: { box: DrawnBox; side: number }) {
  const { stubs, state, width, height } = box;
  const [top, bottom] = [height * 0.25, height * 0.75];
  const lines = state ? stateLines(state) : [];
  return (
    <>
      {stubs.map(({ text, links, source, x, y, ...size }) => {
        const strokes = links.flatMap((link) => link.strokes[side] ?? []);
        const change = strokes.some(({ changed }) => changed) ? (side ? "added" : "removed") : "";
        const middle = y + size.height / 2;
        return (
          strokes.length > 0 && (
            <g key={y} class={`edge stub ${change}`} data-source={source.key}>
              <path class="line" d={`M${x} ${middle}H${width + 6}`} />
              <path class="head" d={arrowLeft(width, middle)} />
              <rect x={x} y={y} {...size} rx={size.height / 2} />
              <text class="detail" x={x + size.width / 2} y={y + 13.5} text-anchor="middle">
                {text}
              </text>
              <title>
                {links.map((link) => appearanceOf(link.source.place, side).title).join(", ")}
              </title>
            </g>
          )
        );
      })}
      {state && (
        <g class="edge back state">
          <path class="line" d={`M0 ${bottom}C-22 ${bottom} -22 ${top} -6 ${top}`} />
          <path class="head" d={`M0 ${top}l-7 -4v8z`} />
          {lines.map((line, row) => (
            <text
              key={row}
              class="detail"
              x={-STATE_LOOP_WIDTH - 3}
              y={height / 2 + 4 + 13 * (row - (lines.length - 1) / 2)}
              text-anchor="end"
            >
              {line}
            </text>
          ))}
        </g>
      )}
    </>
  );
}
