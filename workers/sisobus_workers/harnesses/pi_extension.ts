// Lets a sisobus worker ask pi how it is, and hand it mail without a keystroke. One JSON line each way.
// It also puts each tool call, and each prompt typed to Agent Zero, to `sisobus hook`. No fault here may reach pi.
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import * as net from "node:net";

export default function (pi) {
  const path = `${process.env.SISOBUS_SCRATCH}.sock`;
  let server, noted;

  function answer(request, ctx) {
    if (request.text) pi.sendUserMessage(request.text, { deliverAs: request.urgent ? "steer" : "followUp" });
    return {
      idle: ctx.isIdle() && !ctx.hasPendingMessages(),
      session: ctx.sessionManager.getSessionId(),
      file: ctx.sessionManager.getSessionFile(),
    };
  }

  pi.on("session_start", (_event, ctx) => {
    if (!process.env.SISOBUS_SCRATCH) return;
    const line = JSON.stringify({ session_id: ctx.sessionManager.getSessionId() }) + "\n";
    fs.appendFile(`${process.env.SISOBUS_SCRATCH}.trail`, line, () => {});
    server?.close();
    fs.rmSync(path, { force: true });
    server = net.createServer((connection) => {
      let line = "";
      connection.setEncoding("utf8").on("error", () => {});
      connection.on("data", (chunk) => {
        line += chunk;
        if (!line.endsWith("\n")) return;
        try {
          connection.end(JSON.stringify(answer(JSON.parse(line), ctx)) + "\n");
        } catch {
          connection.destroy();
        }
      });
    });
    server.on("error", () => {}).listen(path).unref();
  });

  function hook(question) {
    return new Promise((resolve) => {
      const child = execFile("sisobus", ["hook"], { timeout: 20000 }, (_error, printed) => {
        try {
          resolve(JSON.parse(printed).hookSpecificOutput);
        } catch {
          resolve(undefined);
        }
      });
      child.stdin?.on("error", () => {}).end(JSON.stringify(question));
    });
  }

  pi.on("tool_call", async (event, ctx) => {
    if (["read", "grep", "find", "ls"].includes(event.toolName)) return;
    const { command, path } = event.input;
    const denial = await hook({ tool_name: event.toolName, tool_input: { command, path }, cwd: ctx.cwd });
    return denial && { block: true, reason: denial.permissionDecisionReason };
  });

  pi.on("input", async (event, ctx) => {
    // The transcript will have only what a template expands to. An empty entry ends one whose prompt never ran.
    const typed = event.source === "interactive";
    const text = typed && ctx.isIdle() && event.text.startsWith("/") ? event.text : "";
    if (text || noted) pi.appendEntry("sisobus-typed", { text });
    noted = Boolean(text);
    if (!typed || process.env.SISOBUS_AGENT !== "zero") return;
    const content = (await hook({ prompt: event.text }))?.additionalContext;
    const deliverAs = ctx.isIdle() ? "nextTurn" : "steer";
    if (content) pi.sendMessage({ customType: "sisobus", content, display: false }, { deliverAs });
  });

  pi.on("session_shutdown", () => {
    server?.close();
    server = undefined;
  });
}
