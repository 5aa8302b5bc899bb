import { type HierarchyRectangularNode, hierarchy, treemap } from "d3-hierarchy";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { kindColour } from "../canvas/colours";
import type { LayerEntry, VariableEntry } from "../data/documents";
import { type Branch, knownSum, leavesOf, parametersOf, totalsOf } from "../data/variableTree";
import { counted, dotted, fullCount, shortCount } from "../data/wording";
import type { Size } from "../layout/geometry";
import { Swatches } from "./parts";
import { nameClass } from "./TreeName";

const TITLE_HEIGHT = 18;
/** A scope smaller than this is one tile, which bounds the number of tiles by the area. */
const LEAST_OPEN: Size = { width: 56, height: 44 };
const AREA_PER_CHILD = 150;
const LEAST_AREA = 12;
const LEAST_WIDTH = { name: 34, figure: 90 };

type Tile = HierarchyRectangularNode<Branch>;

interface Props {
  root: Branch;
  variables: VariableEntry[];
  layers: LayerEntry[];
  current: Branch | null;
  onChoose(branch: Branch): void;
}

const isOpen = ({ x0, x1, y0, y1, children, depth }: Tile) =>
  depth === 0 ||
  (children !== undefined &&
    (x1 - x0) * (y1 - y0 - TITLE_HEIGHT) >= children.length * AREA_PER_CHILD &&
    x1 - x0 >= LEAST_OPEN.width &&
    y1 - y0 >= LEAST_OPEN.height);

/** Where the parameters are. The table beside it holds the same figures for the keyboard. */
export function Treemap({ root, variables, layers, current, onChoose }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<Size>({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setSize(contentRect));
    observer.observe(element.current as Element);
    return () => observer.disconnect();
  }, []);
  const top = useMemo(() => {
    const sized = hierarchy(root).sum(({ index }) =>
      index === null ? 0 : (parametersOf(variables[index]) ?? 0),
    );
    const layout = treemap<Branch>()
      .size([size.width, size.height])
      .round(true)
      .paddingInner(1)
      .paddingOuter(2);
    layout.paddingTop((tile) => (tile.depth && isOpen(tile) ? TITLE_HEIGHT : 0));
    return layout(sized.sort((a, b) => (b.value ?? 0) - (a.value ?? 0)));
  }, [root, variables, size]);
  const { totals, unknown } = useMemo(() => {
    const sizeOf = (index: number) => parametersOf(variables[index]);
    return { totals: totalsOf(root, sizeOf), ...knownSum(leavesOf(root).map(sizeOf)) };
  }, [root, variables]);
  const tiles = [top];
  for (const tile of tiles) {
    for (const child of isOpen(tile) ? (tile.children ?? []) : []) {
      if (child.value && (child.x1 - child.x0) * (child.y1 - child.y0) >= LEAST_AREA)
        tiles.push(child);
    }
  }
  const kindOf = (tile: Tile) =>
    layers[variables[tile.leaves()[0].data.index ?? -1]?.layers[0]]?.kind ?? "other";
  const kinds = [...new Set(tiles.filter((tile) => !isOpen(tile)).map(kindOf))].sort();
  return (
    <>
      <h3>Where the parameters are</h3>
      {!top.value ? (
        <p class="muted">No parameters of known size to show.</p>
      ) : (
        unknown > 0 && (
          <p class="note">{`Not shown: ${counted(unknown, "variable")} of unknown size, which may be the largest.`}</p>
        )
      )}
      <div class="tiles" ref={element} aria-hidden="true">
        {tiles.slice(1).map((tile) => {
          const { data, x0, x1, y0, y1, value = 0 } = tile;
          const isPartial = totals.get(data) === null;
          const bounds = {
            left: `${x0}px`,
            top: `${y0}px`,
            width: `${x1 - x0}px`,
            height: `${y1 - y0}px`,
          };
          return (
            <button
              key={data.key}
              type="button"
              tabIndex={-1}
              class={`tile ${isOpen(tile) ? "open" : ""} ${data.key === current?.key ? "current" : ""}`}
              style={isOpen(tile) ? bounds : { ...bounds, "--tone": kindColour(kindOf(tile)) }}
              title={dotted(
                data.path,
                `${isPartial ? "at least " : ""}${fullCount(value)}`,
                !unknown && `${((100 * value) / (top.value ?? 1)).toFixed(1)}%`,
              )}
              onClick={() => onChoose(data)}
            >
              {x1 - x0 >= LEAST_WIDTH.name && y1 - y0 >= TITLE_HEIGHT && (
                <span class={nameClass(data)}>
                  <bdi>{data.name}</bdi>
                </span>
              )}
              {x1 - x0 >= LEAST_WIDTH.figure && y1 - y0 >= TITLE_HEIGHT && (
                <span class="figure">{`· ${isPartial ? "≥ " : ""}${shortCount(value)}`}</span>
              )}
            </button>
          );
        })}
      </div>
      <ul class="legend">
        <Swatches of={kinds.map((name) => ({ name, colour: kindColour(name) }))} />
      </ul>
    </>
  );
}
