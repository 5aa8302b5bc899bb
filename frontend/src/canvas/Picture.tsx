import type { FunctionComponent } from "preact";
import { useMemo } from "preact/hooks";
import type { Drawing, DrawnBox, DrawnEdge } from "../layout/drawing";
import { BoxShape } from "./BoxShape";
import type { Painter } from "./colours";
import { EdgeLabel, EdgeShape } from "./EdgeShape";
import { FigureTag } from "./FigureTag";

/** A selection or a hover restyles a few shapes, and must not redraw the rest. */
function still<P extends object>(Shape: FunctionComponent<P>): FunctionComponent<P> {
  return (props) => useMemo(() => <Shape {...props} />, Object.values(props));
}

const StillBox = still(BoxShape);
const StillEdge = still(EdgeShape);

interface Props {
  drawing: Drawing;
  side: number;
  paint: Painter;
  boxState?: (box: DrawnBox) => string;
  edgeState?: (edge: DrawnEdge) => string;
}

/** One side of a drawing: frames at the back, then edges, then closed boxes. */
export function Picture({ drawing, side, paint, boxState, edgeState }: Props) {
  const shapes = (frames: boolean) =>
    drawing.boxes
      .slice(1)
      .filter(({ form }) => (form === "frame") === frames)
      .map((box) => {
        const { key, appearances } = box.item.place;
        const appearance = appearances[side];
        return (
          <StillBox
            key={key}
            box={box}
            side={side}
            colour={(appearance && paint(appearance))?.colour}
            state={boxState?.(box) ?? ""}
          />
        );
      });
  const keyOf = ({ link }: DrawnEdge) => `${link.source.place.key}\n${link.target.place.key}`;
  return (
    <>
      <g>{shapes(true)}</g>
      <g class="edges">
        {drawing.edges.map((edge) => (
          <StillEdge key={keyOf(edge)} edge={edge} side={side} state={edgeState?.(edge) ?? ""} />
        ))}
        {drawing.edges.map(
          (edge) =>
            edge.labelAt && (
              <EdgeLabel
                key={`shape ${keyOf(edge)}`}
                edge={edge}
                side={side}
                state={edgeState?.(edge) ?? ""}
              />
            ),
        )}
      </g>
      <g>{shapes(false)}</g>
      {drawing.boxes.map((box) => {
        const appearance = box.form === "frame" ? null : box.item.place.appearances[side];
        const swatch = appearance && paint(appearance);
        return swatch?.figure && <FigureTag key={box.item.place.key} box={box} swatch={swatch} />;
      })}
    </>
  );
}
