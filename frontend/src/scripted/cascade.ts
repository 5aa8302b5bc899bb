/** Computed styles for a document that has no browser. It covers what the drawing's style sheets use. */

import { remember } from "../data/collections";

type Style = Map<string, string>;

/** Other properties that a picture needs are all inherited, so one rule serves. */
const INITIAL: Style = new Map([
  ["fill", "#000"],
  ["stroke", "none"],
  ["stroke-width", "1"],
  ["stroke-dasharray", "none"],
  ["font-weight", "400"],
]);

/** Splits at the commas that are outside brackets. */
const selectorsIn = (list: string) => list.split(/,(?![^(]*\))/);

/** `.a:is(.b, .c) text` gives 201: classes count before elements, and a list counts once. */
function specificity(selector: string): number {
  const flat = selector.replace(/:(?:is|not)\(([^,)]*)[^)]*\)/g, "$1");
  const count = (pattern: RegExp) => flat.match(pattern)?.length ?? 0;
  return 100 * count(/[.:[]/g) + count(/(?:^|[\s>+~])[a-z]/g);
}

function declarationsIn(block: string): [string, string][] {
  return [...block.matchAll(/([\w-]+):([^;]+)/g)].flatMap(([, name, value]) => {
    const font = name === "font" && /^(\d+px) (.+)/.exec(value);
    const pairs: [string, string][] = font
      ? [
          ["font-size", font[1]],
          ["font-family", font[2]],
        ]
      : [[name, value.trim()]];
    return pairs;
  });
}

/** Gives a stand-in for `getComputedStyle`. `sheet` is minified CSS without at-rules. */
export function cascade(
  sheet: string,
): (element: Element) => Pick<CSSStyleDeclaration, "getPropertyValue"> {
  const rules = [...sheet.matchAll(/([^{}]+)\{([^}]*)\}/g)]
    .flatMap(([, list, block]) =>
      selectorsIn(list).map((selector) => ({ selector, declarations: declarationsIn(block) })),
    )
    .filter(({ selector }) => !selector.includes("::"))
    .sort((a, b) => specificity(a.selector) - specificity(b.selector));
  const matches = new Map<string, Set<Element>>();
  const styles = new Map<Element, Style>();

  function styleOf(element: Element | null): Style {
    if (!element) return INITIAL;
    return remember(styles, element, () => {
      const style = new Map(styleOf(element.parentElement));
      for (const name of INITIAL.keys())
        style.set(name, element.getAttribute(name) ?? (style.get(name) as string));
      const { ownerDocument } = element;
      const own = rules
        .filter(({ selector }) =>
          remember(matches, selector, () => new Set(ownerDocument.querySelectorAll(selector))).has(
            element,
          ),
        )
        .flatMap(({ declarations }) => declarations);
      const declared = new Map(own);
      const resolve = (value: string): string =>
        value.replace(/var\((--[\w-]+)\)/g, (_, name) =>
          resolve(declared.get(name) ?? style.get(name) ?? ""),
        );
      for (const [name, value] of declared) style.set(name, resolve(value));
      return style;
    });
  }

  return (element) => ({ getPropertyValue: (name) => styleOf(element).get(name) ?? "" });
}
