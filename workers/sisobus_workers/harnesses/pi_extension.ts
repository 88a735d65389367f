// Lets a sisobus worker ask pi how it is, and hand it mail without a keystroke. One JSON line each way.
// It also puts each tool call to `sisobus hook`. No fault here may reach pi.
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import * as net from "node:net";

export default function (pi) {
  const path = `${process.env.SISOBUS_SCRATCH}.sock`;
  let server;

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

  pi.on("tool_call", (event, ctx) => {
    if (["read", "grep", "find", "ls"].includes(event.toolName)) return;
    return new Promise((resolve) => {
      const hook = execFile("sisobus", ["hook"], { timeout: 20000 }, (_error, printed) => {
        try {
          resolve({ block: true, reason: JSON.parse(printed).hookSpecificOutput.permissionDecisionReason });
        } catch {
          resolve(undefined);
        }
      });
      const { command, path } = event.input;
      const use = { tool_name: event.toolName, tool_input: { command, path }, cwd: ctx.cwd };
      hook.stdin?.on("error", () => {}).end(JSON.stringify(use));
    });
  });

  pi.on("session_shutdown", () => {
    server?.close();
    server = undefined;
  });
}
