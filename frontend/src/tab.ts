import { tensorBoardHost } from "./hosts/tensorboard";
import { start } from "./start";

/** TensorBoard calls this in the tab's frame. */
export function render(): void {
  start(tensorBoardHost(), document.body.appendChild(document.createElement("div")));
}
