import type { ComponentChildren } from "preact";
import type { PanelSide } from "../state/address";
import { togglePanel, view } from "../state/view";

interface Props {
  side: PanelSide;
  label: string;
  kind?: string;
  children: ComponentChildren;
}

/** A panel beside the main view, with a handle on its inner edge that closes and opens it. */
export function SidePanel({ side, label, kind = "", children }: Props) {
  const open = !view.hidden.value.includes(side);
  const action = `${open ? "Hide" : "Show"} the ${side} panel`;
  return (
    <div class={`drawer ${side}`}>
      {open && (
        <aside class={`panel ${side} ${kind}`} aria-label={label}>
          {children}
        </aside>
      )}
      <button
        type="button"
        class="handle"
        aria-label={action}
        aria-expanded={open}
        title={`${action} (${side === "left" ? "," : "."})`}
        onClick={() => togglePanel(side)}
      >
        {open === (side === "left") ? "‹" : "›"}
      </button>
    </div>
  );
}
