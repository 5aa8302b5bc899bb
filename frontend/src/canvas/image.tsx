/** Saves the drawing as a picture: in the light theme, without controls, and with no style sheet. */

import { render } from "preact";
import type { Drawing } from "../layout/drawing";
import type { Point } from "../layout/geometry";
import { textWidth } from "../layout/text";
import { legendOf, type Painter, type Swatch } from "./colours";
import { Picture } from "./Picture";

const MARGIN = 16;
/** Room for a shape that is written beside the rightmost edge. */
const LABEL_ROOM = 60;
const HEADING_HEIGHT = 28;
const LEGEND_ROW = { height: 18, swatch: 10, indent: 16, gap: 14 };
const PNG_SCALE = 2;
/** Browsers refuse larger canvases. */
const MOST_PNG = { side: 16_000, pixels: 60e6 };
const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray"];
const TYPE = ["fill", "font-family", "font-size", "font-weight"];
/** Names may hold characters that XML cannot. */
const NOT_XML = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

export interface Image {
  svg: Blob;
  width: number;
  height: number;
}

/** `headings` has one entry for each side, or none. */
export function imageOf(drawing: Drawing, paint: Painter, headings: string[]): Image {
  const { sides } = drawing.scene.diagram;
  const top = MARGIN + (headings.length ? HEADING_HEIGHT : 0);
  const pitch = Math.ceil(drawing.width) + LABEL_ROOM;
  const width = sides.length * pitch + MARGIN;
  const bottom = top + Math.ceil(drawing.height) + MARGIN;
  const legend = placeLegend(legendOf(drawing, paint), width - 2 * MARGIN);
  const height =
    bottom + (legend.length ? legend[legend.length - 1].y + LEGEND_ROW.height : 0) + MARGIN;
  const stage = document.body.appendChild(document.createElement("div"));
  stage.dataset.theme = "light";
  stage.className = "unseen";
  render(
    // biome-ignore lint/a11y/noSvgWithoutTitle: a title would show as a tooltip over the whole picture
    <svg class="picture" width={width} height={height} viewBox={`0 0 ${width} ${height}`}>
      <rect width={width} height={height} fill="#fff" />
      {sides.map((_, side) => (
        <g key={side} transform={`translate(${MARGIN + side * pitch},${top})`}>
          {headings[side] && (
            <text class="title" x={14} y={-12}>
              {headings[side]}
            </text>
          )}
          <Picture drawing={drawing} side={side} paint={paint} />
        </g>
      ))}
      {legend.map(({ name, colour, x, y }) => (
        <g key={name} transform={`translate(${MARGIN + x},${bottom + y})`}>
          <rect width={LEGEND_ROW.swatch} height={LEGEND_ROW.swatch} fill={colour} />
          <text x={LEGEND_ROW.indent} y={LEGEND_ROW.swatch}>
            {name}
          </text>
        </g>
      ))}
    </svg>,
    stage,
  );
  const text = standalone(stage.firstElementChild as Element);
  render(null, stage);
  stage.remove();
  return { svg: new Blob([text], { type: "image/svg+xml" }), width, height };
}

/** In rows from left to right. */
function placeLegend(swatches: Swatch[], room: number): (Swatch & Point)[] {
  let [right, y] = [0, 0];
  return swatches.map((swatch) => {
    const width = LEGEND_ROW.indent + textWidth(swatch.name, "plain");
    if (right && right + width > room) [right, y] = [0, y + LEGEND_ROW.height];
    const x = right;
    right += width + LEGEND_ROW.gap;
    return { ...swatch, x, y };
  });
}

/** Writes computed styles as attributes, which every editor and typesetter understands. */
function standalone(svg: Element): string {
  for (const control of svg.querySelectorAll(".control, .pager, title")) control.remove();
  const styled = [...svg.querySelectorAll("rect, path, text")].map((element) => {
    const style = getComputedStyle(element);
    const names = element.localName === "text" ? TYPE : PAINT;
    return { element, values: names.map((name) => [name, style.getPropertyValue(name)]) };
  });
  for (const { element, values } of styled)
    for (const [name, value] of values) element.setAttribute(name, value);
  for (const element of [svg, ...svg.querySelectorAll("*")]) {
    for (const name of ["class", "data-item", "data-box", "data-gap"])
      element.removeAttribute(name);
  }
  return new XMLSerializer().serializeToString(svg).replace(NOT_XML, "\ufffd");
}

export async function pngOf({ svg, width, height }: Image): Promise<Blob> {
  const scale = Math.min(
    PNG_SCALE,
    MOST_PNG.side / Math.max(width, height),
    Math.sqrt(MOST_PNG.pixels / (width * height)),
  );
  const picture = document.createElement("img");
  picture.src = URL.createObjectURL(svg);
  await picture.decode();
  const canvas = Object.assign(document.createElement("canvas"), {
    width: width * scale,
    height: height * scale,
  });
  canvas.getContext("2d")?.drawImage(picture, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(picture.src);
  return new Promise((resolve, reject) =>
    canvas.toBlob((png) =>
      png ? resolve(png) : reject(new Error("The drawing is too large for a PNG. Save it as SVG.")),
    ),
  );
}
