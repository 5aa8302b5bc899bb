// Bundles the viewer for its two hosts, with the notices of the libraries that it holds.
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

const styles = await build({ ...shared, entryPoints: ["src/styles/index.css"], write: false });
const define = { STYLES: JSON.stringify(styles.outputFiles[0].text) };
const bundle = (entry, name, format) =>
  build({ ...shared, define, format, entryPoints: [entry], outfile: join(target, name) });

await mkdir(target, { recursive: true });
const bundles = await Promise.all([
  bundle("src/tab.ts", "index.js", "esm"),
  bundle("src/standalone.ts", "standalone.js", "iife"),
]);

async function notice(name) {
  const folder = join(here, "node_modules", name);
  const { version } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
  const licence = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${(await readFile(join(folder, licence), "utf8")).trim()}\n`;
}

const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = inputs.flatMap((path) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []);
// dagre's published bundle has graphlib inside it.
const notices = await Promise.all(
  [...new Set([...packages, "@dagrejs/graphlib"])].sort().map(notice),
);
await writeFile(join(target, "NOTICES.txt"), notices.join(`\n${"-".repeat(72)}\n\n`));
