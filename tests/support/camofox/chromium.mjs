// Loaded before the real camofox server, so that it drives Chromium, which can reach only loopback.
import { createRequire, registerHooks } from "node:module";

const source = (text) => ({ url: `data:text/javascript,${encodeURIComponent(text)}`, shortCircuit: true });
const REPLACED = {
  "camoufox-js": "export const Camoufox = null, launchOptions = async () => ({});",
  "camoufox-js/dist/virtdisplay.js": "export class VirtualDisplay { get() { throw new Error('none'); } }",
  "./lib/camoufox-executable.js": "export const prepareExternalCamoufoxExecutable = () => ({});",
};
registerHooks({
  resolve: (name, context, next) => (name in REPLACED ? source(REPLACED[name]) : next(name, context)),
});

if (process.argv[1]) {
  const { chromium, firefox } = createRequire(process.argv[1])("playwright-core");
  firefox.launch = (options) =>
    chromium.launch({
      ...options,
      executablePath: process.env.CHROMIUM,
      args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
      env: { ...process.env, TMPDIR: "/tmp" }, // The path of its socket must be short.
    });
}
