import type { Drawing } from "../layout/drawing";

/** `kind` is the class of the edges that are drawn this way. */
export interface LineStyle {
  kind: string;
  name: string;
}

/** The kinds of edge in a drawing that need explaining. */
export function lineStylesOf({ edges }: Drawing): LineStyle[] {
  const links = edges.map(({ link }) => link);
  const inferred = links.some(({ strokes }) => strokes.some((stroke) => stroke?.inferred));
  return [
    ...(inferred ? [{ kind: "inferred", name: "inferred" }] : []),
    ...(links.some(({ back }) => back) ? [{ kind: "back", name: "next trip" }] : []),
  ];
}
