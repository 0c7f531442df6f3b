// Load plugins as OpenCode does, and play calls of their callbacks. Usage: opencode_host.mjs PLUGIN...
// Stdin is a list of [callback, input, output]. Stdout gets each output, and what the plugins asked of OpenCode.

import { readFileSync } from "node:fs";

const seen = { outputs: [], prompts: [], warnings: [] };
const summary = { info: { summary: true }, parts: [{ type: "text", text: "The work so far." }] };
const client = {
  app: { log: async ({ body }) => seen.warnings.push(body.message) },
  session: {
    get: async ({ path }) => ({ data: path }),
    messages: async () => ({ data: [summary] }),
    promptAsync: async ({ body }) => seen.prompts.push(body),
  },
};
const plugins = [];
for (const file of process.argv.slice(2)) {
  const module = await import(`data:text/javascript;base64,${readFileSync(file, "base64")}`);
  for (const plugin of Object.values(module)) plugins.push(await plugin({ client, directory: process.cwd() }));
}
for (const [name, input, output] of JSON.parse(readFileSync(0, "utf8"))) {
  try {
    for (const plugin of plugins) await plugin[name](input, output);
    seen.outputs.push(output);
  } catch (error) {
    seen.outputs.push({ thrown: error.message });
  }
}
console.log(JSON.stringify(seen));
