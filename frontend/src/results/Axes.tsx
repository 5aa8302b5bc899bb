import { type Scale, tickText } from "./scales";

export interface Bounds {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

interface Props {
  x: Scale;
  y: Scale;
  bounds: Bounds;
  xText?(value: number): string;
}

export function Axes({ x, y, bounds: { left, right, bottom }, xText = tickText }: Props) {
  return (
    <g class="axes">
      {y.ticks.map((tick) => (
        <g key={tick}>
          <path class="grid" d={`M${left},${y(tick)}H${right}`} />
          <text x={left - 5} y={y(tick) + 4} text-anchor="end">
            {tickText(tick)}
          </text>
        </g>
      ))}
      <path d={`M${left},${bottom}H${right}`} />
      {x.ticks.map((tick) => (
        <g key={tick}>
          <path d={`M${x(tick)},${bottom}v4`} />
          <text x={x(tick)} y={bottom + 15} text-anchor="middle">
            {xText(tick)}
          </text>
        </g>
      ))}
    </g>
  );
}
