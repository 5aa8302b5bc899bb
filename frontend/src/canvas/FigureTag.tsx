import type { Rect } from "../layout/geometry";
import { textWidth } from "../layout/text";
import type { Swatch } from "./colours";

const HEIGHT = 14;

/** A measured figure hangs from its box's lower edge, so that choosing one moves no box. */
export function FigureTag({ box, swatch: { figure = "", colour } }: { box: Rect; swatch: Swatch }) {
  const width = textWidth(figure, "plain") + 6;
  return (
    <g class="figure-tag" transform={`translate(${box.x + 6},${box.y + box.height - 3})`}>
      <rect width={width} height={HEIGHT} rx={4} stroke={colour} />
      <text x={width / 2} y={11} text-anchor="middle">
        {figure}
      </text>
    </g>
  );
}
