// Lets a sisobus worker ask pi how it is, and hand it mail without a keystroke. One JSON line each way.
// It only listens, so nothing here waits for the hub, and no fault here may reach pi.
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

  pi.on("session_shutdown", () => {
    server?.close();
    server = undefined;
  });
}
