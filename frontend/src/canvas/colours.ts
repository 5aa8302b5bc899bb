/** The colour of each box's bar, and the legend that names the colours on screen. */

import { shortCount } from "../data/wording";
import type { Appearance } from "../diagram/place";
import type { Drawing } from "../layout/drawing";
import type { Colouring } from "../state/address";

export interface Swatch {
  name: string;
  colour: string;
  /** The box's own value, where the colour stands for a range of them. */
  figure?: string;
}

/** Mid tones, which stand out in both themes. */
const [BLUE, TEAL, VIOLET, PINK, AMBER, GREEN, CYAN, GREY] = [
  "#3b74f0",
  "#0f9d8f",
  "#8b4ff0",
  "#dd4a94",
  "#c98209",
  "#5c9c1f",
  "#1a9fd0",
  "#7d8798",
];
const PALETTE = [BLUE, AMBER, TEAL, PINK, VIOLET, GREEN, CYAN, GREY];
const KIND_COLOURS = new Map([
  ["dense", BLUE],
  ["embedding", TEAL],
  ["recurrent", VIOLET],
  ["attention", PINK],
  ["normalization", AMBER],
  ["convolution", GREEN],
]);
/** One for each power of ten, from under a thousand to ten million and more. */
export const SIZE_COLOURS = ["#c9d3e0", "#f4d35e", "#f2a541", "#e8702a", "#d1362f", "#9b1d6b"];

export type Painter = (appearance: Appearance) => Swatch | null;

export function kindColour(kind: string): string {
  return KIND_COLOURS.get(kind) ?? GREY;
}

function paletteColour(index: number): string {
  return PALETTE[index % PALETTE.length];
}

function bySize({ parameters }: Appearance): Swatch | null {
  if (!parameters) return null;
  const band = Math.min(SIZE_COLOURS.length - 1, Math.max(0, String(parameters).length - 3));
  const least = shortCount(10 ** (band + 2)).replace(".0", "");
  return { name: band ? `${least}+` : "under 1 k", colour: SIZE_COLOURS[band] };
}

export function painter(colouring: Colouring, { scene }: Drawing): Painter {
  if (colouring === "parameters") return bySize;
  if (colouring === "kind")
    return ({ layer_kind: name }) => (name ? { name, colour: kindColour(name) } : null);
  const { sides, ops } = scene.diagram;
  // Taken from the whole graph, so that a device keeps its colour as boxes open.
  const named = [
    ...sides.flatMap(({ boxes }) => boxes.map(({ device }) => device)),
    ...(ops ?? []).flatMap(({ document }) =>
      [...new Set(document.devices)].map((text) => document.texts[text]),
    ),
  ];
  const devices = [...new Set(named)].filter(Boolean);
  return ({ device }) =>
    device ? { name: device, colour: paletteColour(devices.indexOf(device)) } : null;
}

export function legendOf(drawing: Drawing, paint: Painter): Swatch[] {
  const appearances = drawing.boxes.flatMap(({ form, item }) =>
    form === "frame" || form === "pill" ? [] : item.place.appearances,
  );
  const swatches = appearances.flatMap((appearance) => (appearance && paint(appearance)) ?? []);
  const size = ({ colour }: Swatch) => SIZE_COLOURS.indexOf(colour);
  return [...new Map(swatches.map((swatch) => [swatch.name, swatch])).values()].sort(
    (a, b) => size(a) - size(b) || (a.name < b.name ? -1 : 1),
  );
}
