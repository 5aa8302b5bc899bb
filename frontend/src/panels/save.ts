import { subjects } from "../state/drawn";
import { shortNameOf } from "../state/library";
import { notice } from "../state/view";

const LONGEST_FILE_NAME = 120;
/** Long enough for the browser to have started the download. */
const RELEASE_DELAY_MS = 60_000;

/** Downloads a file that is named, by default, after the graphs on screen. */
export async function save(
  ending: string,
  make: () => Blob | Promise<Blob>,
  name = subjects.value.map(shortNameOf).join("-vs-"),
): Promise<void> {
  const stem = name.replace(/[^\p{L}\p{N}_-]+/gu, "-").replace(/^-|-$/g, "");
  const download = `${stem.slice(0, LONGEST_FILE_NAME) || "model"}${ending}`;
  notice.value = `Preparing ${download}…`;
  try {
    const href = URL.createObjectURL(await make());
    // Firefox takes a download from a frame for loading it there, which TensorBoard's policy forbids.
    const page = window.frameElement?.ownerDocument ?? document;
    Object.assign(page.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), RELEASE_DELAY_MS);
    notice.value = "";
  } catch (failure) {
    notice.value = `Could not save ${download}: ${(failure as Error).message}`;
  }
}
