// Bundles the viewer for its two hosts and for scripted pictures, with the notices of the libraries that it holds.
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const target = join(here, "../tb_structview/_static");
const shared = {
  absWorkingDir: here,
  bundle: true,
  minify: true,
  target: "es2022",
  legalComments: "none",
  metafile: true,
};

async function bundle(entry, sheet, name, options) {
  const styles = await build({ ...shared, entryPoints: [`src/styles/${sheet}`], write: false });
  const define = { STYLES: JSON.stringify(styles.outputFiles[0].text) };
  return build({
    ...shared,
    ...options,
    define,
    entryPoints: [entry],
    outfile: join(target, name),
  });
}

await mkdir(target, { recursive: true });
const [tab, standalone, picture] = await Promise.all([
  bundle("src/tab.ts", "index.css", "index.js", { format: "esm" }),
  bundle("src/standalone.ts", "index.css", "standalone.js", { format: "iife" }),
  bundle("src/scripted/picture.ts", "picture.css", "picture.js", {
    format: "iife",
    globalName: "structview",
  }),
]);

async function notice(name) {
  const folder = join(here, "node_modules", name);
  const { version } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
  const licence = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${(await readFile(join(folder, licence), "utf8")).trim()}\n`;
}

async function writeNotices(name, built) {
  const inputs = built.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const packages = inputs.flatMap(
    (path) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
  );
  // dagre's published bundle has graphlib inside it.
  const notices = await Promise.all(
    [...new Set([...packages, "@dagrejs/graphlib"])].sort().map(notice),
  );
  await writeFile(join(target, name), notices.join(`\n${"-".repeat(72)}\n\n`));
}

// Every exported page carries the viewer's notices, and has no use for the others.
await writeNotices("NOTICES.txt", [tab, standalone]);
await writeNotices("NOTICES-picture.txt", [picture]);
