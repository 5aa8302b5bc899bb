import { render } from "preact";
import type { Host } from "./hosts/host";
import { App } from "./panels/App";
import { connect } from "./state/connect";

/** The style sheet's text, which the build puts in. */
declare const STYLES: string;

export function start(host: Host, mount: HTMLElement): void {
  document.head.appendChild(document.createElement("style")).textContent = STYLES;
  host.onTheme((dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
  });
  connect(host);
  mount.replaceChildren();
  render(<App />, mount);
}
