import { exportedHost } from "./hosts/exported";
import { start } from "./start";

const mount = document.getElementById("structview") as HTMLElement;
exportedHost(document.getElementById("structview-documents") as Element).then(
  (host) => start(host, mount),
  () => {
    mount.textContent = "This file is damaged, or the browser is too old to unpack it.";
  },
);
