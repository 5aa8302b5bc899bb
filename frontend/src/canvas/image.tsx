/** Saves the drawing as a picture: in the light theme, without controls, and with no style sheet. */

import { render } from "preact";
import { largest } from "../data/collections";
import type { Drawing } from "../layout/drawing";
import type { Point } from "../layout/geometry";
import { textWidth } from "../layout/text";
import { type Line, pageNotes, wrapped } from "./captions";
import { legendOf, type Painter, type Swatch } from "./colours";
import { type LineStyle, lineStylesOf } from "./legend";
import { Picture } from "./Picture";

const MARGIN = 16;
/** Room for a shape that is written beside the rightmost edge. */
const LABEL_ROOM = 60;
/** A drawing of one narrow column would otherwise break its caption after every few words. */
const LEAST_CAPTION_WIDTH = 440;
const LINE_HEIGHT = 19;
const LEGEND_ROW = { swatch: 10, line: 18, space: 6, gap: 14 };
const PNG_SCALE = 2;
/** Browsers refuse larger canvases. */
const MOST_PNG = { side: 16_000, pixels: 60e6 };
const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray"];
const TYPE = ["fill", "font-family", "font-size", "font-weight"];
/** Names may hold characters that XML cannot. */
const NOT_XML = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

export interface Image {
  svg: string;
  width: number;
  height: number;
  /** By how much a PNG enlarges it. */
  scale: number;
}

export interface Captions {
  above: Line[];
  /** One for each side, or none. */
  headings: string[];
}

export function imageOf(drawing: Drawing, paint: Painter, captions: Captions): Image {
  const { sides } = drawing.scene.diagram;
  const least = captions.above.length ? LEAST_CAPTION_WIDTH / sides.length : 0;
  const pitch = Math.max(least, Math.ceil(drawing.width) + LABEL_ROOM);
  const width = sides.length * pitch + MARGIN;
  const room = width - 2 * MARGIN;
  const above = wrapped(captions.above, room);
  const headings = captions.headings.map((text) =>
    wrapped([{ text, style: "title" }], pitch - 2 * MARGIN),
  );
  const legend = placeLegend([...legendOf(drawing, paint), ...lineStylesOf(drawing)], room);
  const below = wrapped(pageNotes(drawing.scene), room);

  const heightOf = (rows: number) => rows && rows * LINE_HEIGHT + MARGIN / 2;
  const headingsAt = MARGIN + heightOf(above.length);
  const top =
    headingsAt +
    heightOf(
      largest(
        headings.map(({ length }) => length),
        0,
      ),
    );
  const legendAt = top + Math.ceil(drawing.height) + MARGIN;
  const belowAt = legendAt + (legend.length && legend[legend.length - 1].y + LINE_HEIGHT);
  const height = belowAt + heightOf(below.length) + MARGIN;

  const stage = document.body.appendChild(document.createElement("div"));
  stage.dataset.theme = "light";
  stage.className = "unseen";
  render(
    // biome-ignore lint/a11y/noSvgWithoutTitle: a title would show as a tooltip over the whole picture
    <svg class="picture" width={width} height={height} viewBox={`0 0 ${width} ${height}`}>
      <rect width={width} height={height} fill="#fff" />
      <Lines of={above} x={MARGIN} y={MARGIN} />
      {sides.map((_, side) => (
        <g key={side} transform={`translate(${MARGIN + side * pitch},0)`}>
          <Lines of={headings[side] ?? []} x={0} y={headingsAt} />
          <g
            transform={`translate(${Math.floor((pitch - LABEL_ROOM - drawing.width) / 2)},${top})`}
          >
            <Picture drawing={drawing} side={side} paint={paint} />
          </g>
        </g>
      ))}
      {legend.map((entry) => (
        <g key={entry.name} transform={`translate(${MARGIN + entry.x},${legendAt + entry.y})`}>
          <LegendEntry of={entry} />
        </g>
      ))}
      <Lines of={below} x={MARGIN} y={belowAt} />
    </svg>,
    stage,
  );
  const svg = standalone(stage.firstElementChild as Element);
  render(null, stage);
  stage.remove();
  const scale = Math.min(
    PNG_SCALE,
    MOST_PNG.side / Math.max(width, height),
    Math.sqrt(MOST_PNG.pixels / (width * height)),
  );
  return { svg, width, height, scale };
}

function Lines({ of, x, y }: { of: Line[] } & Point) {
  return (
    <>
      {of.map(({ text, style }, row) => (
        <text key={row} class={style} x={x} y={y + row * LINE_HEIGHT + 13}>
          {text}
        </text>
      ))}
    </>
  );
}

type Entry = Swatch | LineStyle;

const indentOf = (entry: Entry) =>
  ("colour" in entry ? LEGEND_ROW.swatch : LEGEND_ROW.line) + LEGEND_ROW.space;

function LegendEntry({ of }: { of: Entry }) {
  const { swatch, line } = LEGEND_ROW;
  return (
    <>
      {"colour" in of ? (
        <rect width={swatch} height={swatch} fill={of.colour} />
      ) : (
        <g class={`edge ${of.kind}`}>
          <path class="line" d={`M0 ${swatch / 2}h${line}`} />
        </g>
      )}
      <text x={indentOf(of)} y={swatch}>
        {of.name}
      </text>
    </>
  );
}

/** In rows from left to right. */
function placeLegend(entries: Entry[], room: number): (Entry & Point)[] {
  let [right, y] = [0, 0];
  return entries.map((entry) => {
    const width = indentOf(entry) + textWidth(entry.name, "plain");
    if (right && right + width > room) [right, y] = [0, y + LINE_HEIGHT];
    const x = right;
    right += width + LEGEND_ROW.gap;
    return { ...entry, x, y };
  });
}

/** Writes computed styles as attributes, which every editor and typesetter understands. */
function standalone(svg: Element): string {
  for (const control of svg.querySelectorAll(".control, title")) control.remove();
  const styled = [...svg.querySelectorAll("rect, path, text")].map((element) => {
    const style = getComputedStyle(element);
    const names = element.localName === "text" ? TYPE : PAINT;
    return { element, values: names.map((name) => [name, style.getPropertyValue(name)]) };
  });
  for (const { element, values } of styled)
    for (const [name, value] of values) element.setAttribute(name, value);
  svg.setAttribute("xmlns", "http://www.w3.org/2000/svg");
  return xmlOf(svg).replace(NOT_XML, "\ufffd");
}

const escaped = (text: string) => text.replace(/[<>&"]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** XMLSerializer is missing outside a browser. This also drops what only the viewer needs. */
function xmlOf(node: Node): string {
  if (node.nodeType === node.TEXT_NODE) return escaped(node.textContent ?? "");
  const { localName, attributes, childNodes } = node as Element;
  const kept = [...attributes].filter(({ name }) => !/^(class$|data-)/.test(name));
  const written = kept.map(({ name, value }) => ` ${name}="${escaped(value)}"`).sort();
  return `<${localName}${written.join("")}>${[...childNodes].map(xmlOf).join("")}</${localName}>`;
}

export const svgOf = ({ svg }: Image) => new Blob([svg], { type: "image/svg+xml" });

export async function pngOf(image: Image): Promise<Blob> {
  const { width, height, scale } = image;
  const picture = document.createElement("img");
  picture.src = URL.createObjectURL(svgOf(image));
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
