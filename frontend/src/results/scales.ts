/** Axes and numbers for the small charts. */

export interface Scale {
  (value: number): number;
  ticks: number[];
}

export const isNumber = (value: number | null | undefined): value is number =>
  typeof value === "number";

export function extent(values: number[]): [number, number] {
  return values.reduce<[number, number]>(
    ([low, high], value) => [Math.min(low, value), Math.max(high, value)],
    [Infinity, -Infinity],
  );
}

/** The extent without values so far out that they would flatten the rest (Tukey's outer fences). */
export function usualExtent(values: number[]): [number, number] {
  const sorted = [...values].sort((a, b) => a - b);
  const [first, third] = [0.25, 0.75].map((at) => sorted[Math.round(at * (sorted.length - 1))]);
  const reach = 3 * (third - first) || Infinity;
  return extent(sorted.filter((value) => value >= first - reach && value <= third + reach));
}

/** About `count` ticks, at multiples of 1, 2 or 5 times a power of ten. */
export function linearScale([low, high]: number[], [from, to]: number[], count = 4): Scale {
  if (!(high > low))
    return Object.assign(() => (from + to) / 2, { ticks: low === high ? [low] : [] });
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power * 1.3 >= rough) ?? 10);
  const first = Math.ceil(low / step);
  const length = Math.min(3 * count, Math.floor(high / step) - first + 1) || 0;
  const ticks = Array.from({ length }, (_, at) => Number(((first + at) * step).toPrecision(12)));
  return Object.assign((value: number) => from + ((value - low) / (high - low)) * (to - from), {
    ticks,
  });
}

export function stepScale(steps: number[], range: number[]): Scale {
  const scale = linearScale(steps, range, 3);
  return Object.assign(scale, { ticks: scale.ticks.filter(Number.isInteger) });
}

export function logScale([low, high]: number[], range: number[]): Scale {
  const place = linearScale([Math.log10(low), Math.log10(high)], range);
  const factors = high / low > 1000 ? [1] : [1, 2, 5];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
    ticks.push(...factors.map((factor) => factor * 10 ** power));
  return Object.assign((value: number) => place(Math.log10(value)), {
    ticks: ticks.filter((tick) => tick >= low && tick <= high),
  });
}

/** As the terminal writes it. Null stands for a value that is not finite. */
export function valueText(value: number | null, digits = 4): string {
  if (value === null) return "NaN";
  const size = Math.abs(value);
  const text =
    size && (size < 1e-4 || size >= 1e9)
      ? value.toExponential(digits - 1)
      : size >= 10 ** digits - 0.5
        ? Math.round(value).toLocaleString("en")
        : value.toPrecision(digits);
  return text.replace(/^-/, "−");
}

export function tickText(value: number): string {
  const size = Math.abs(value);
  const isExtreme = size && (size < 1e-3 || size >= 1e6);
  return (isExtreme ? value.toExponential() : String(value)).replace(/^-/, "−");
}

/** An SVG path, with a gap at each value that is not finite. A lone point is drawn as a dot. */
export function pathOf(steps: number[], values: (number | null)[], x: Scale, y: Scale): string {
  return values
    .map((value, at) => {
      if (value === null) return "";
      const point = `${x(steps[at]).toFixed(1)},${y(value).toFixed(1)}`;
      return isNumber(values[at - 1]) ? `L${point}` : `M${point}h0.01`;
    })
    .join("");
}

/** Round numbers that split positive values into bands of equal ratio: at least one, at most `most`. */
export function bandStarts(values: (number | null)[], most: number): number[] {
  const [low, high] = extent(
    values.filter((value): value is number => isNumber(value) && value > 0),
  );
  if (!(low <= high)) return [1];
  const ticks = logScale([low / 2.5, high], [0, 1]).ticks.map((tick) =>
    Number(tick.toPrecision(1)),
  );
  const stride = Math.ceil(ticks.length / most);
  return ticks.filter((_, at) => (ticks.length - 1 - at) % stride === 0);
}
