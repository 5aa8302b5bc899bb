import { useLayoutEffect, useRef, useState } from "preact/hooks";

export interface MenuItem {
  name: string;
  note: string;
  run(): void;
}

/** A button with a list of actions. `items` is called only while it is open. */
export function Menu({ title, items }: { title: string; items(): MenuItem[] }) {
  const [open, setOpen] = useState(false);
  const element = useRef<HTMLDivElement>(null);
  const buttons = () => [...(element.current?.querySelectorAll("button") ?? [])];
  useLayoutEffect(() => {
    if (open) buttons()[1]?.focus();
  }, [open]);
  const close = () => {
    buttons()[0].focus();
    setOpen(false);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const choices = buttons().slice(1);
    const at = choices.indexOf(event.target as HTMLButtonElement);
    const targets: Record<string, number> = {
      ArrowDown: at + 1,
      ArrowUp: at - 1,
      Home: 0,
      End: -1,
    };
    if (open && event.key === "Escape") close();
    else if (open && event.key in targets) choices.at(targets[event.key] % choices.length)?.focus();
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") setOpen(true);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the events come from its buttons
    <div
      class="menu"
      ref={element}
      onFocusOut={(event) =>
        event.currentTarget.contains(event.relatedTarget as Node) || setOpen(false)
      }
      onKeyDown={onKeyDown}
      // Safari gives a clicked button no focus, which would close the menu before the click lands.
      onMouseDown={(event) => open && event.preventDefault()}
    >
      <button type="button" aria-expanded={open} onClick={() => (open ? close() : setOpen(true))}>
        {title} ▾
      </button>
      {open && (
        <div class="popup">
          {items().map(({ name, note, run }) => (
            <button
              key={name}
              type="button"
              onClick={() => {
                close();
                run();
              }}
            >
              <span class="strong">{name}</span>
              <span class="muted">{note}</span>
            </button>
          ))}
        </div>
      )}
    </div>
  );
}
