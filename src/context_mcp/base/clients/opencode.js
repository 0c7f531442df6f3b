// The context-mcp plugin for OpenCode. `context-mcp install opencode` writes this file, and replaces it when run again.
//
// It turns OpenCode's callbacks into events for `context-mcp hook`, and applies the answers. If that command is missing,
// slow or broken, OpenCode goes on as it would without the plugin.

import { execFile } from "node:child_process";
import path from "node:path";

const COMMAND = ["context-mcp", "hook", "--client", "opencode"];

const TIMEOUT_MILLISECONDS = 30_000;
const LARGEST_ANSWER_BYTES = 64_000_000;
// `opencode run` exits as soon as the turn ends, so nothing that we said then would reach the model.
const CAN_HOLD_TURNS = !process.argv.includes("run");
// The user's copy of this file and the project's may both be loaded. For each folder, only the last one acts.
const acting = (globalThis[Symbol.for("context-mcp.plugins")] ??= new Map());

/** An answer that stops a tool. It is the only error that leaves the plugin. */
class Refusal extends Error {}

/** Run the command with `event` on its stdin, without a shell, and return what it prints. */
function runHook(event, directory) {
  // The hook would take this variable, inherited from another client, for the project's folder.
  const { CLAUDE_PROJECT_DIR, ...env } = process.env;
  const limits = { timeout: TIMEOUT_MILLISECONDS, killSignal: "SIGKILL", maxBuffer: LARGEST_ANSWER_BYTES };
  return new Promise((resolve, reject) => {
    const options = { cwd: directory, env, windowsHide: true, ...limits };
    const done = (error, stdout) => (error ? reject(error) : resolve(stdout));
    const child = execFile(COMMAND[0], COMMAND.slice(1), options, done);
    child.stdin?.on("error", () => {}); // A command that ends early breaks the pipe. `done` reports its failure.
    child.stdin?.end(JSON.stringify(event));
  });
}

/** Return the text of a message's parts, without what OpenCode or a plugin added. */
function textOf(parts) {
  const written = parts.filter((part) => part.type === "text" && !part.synthetic);
  return written.map((part) => part.text).join("\n");
}

/** Whether an event takes text from the model: a message is undone, a result pruned, or our tool interrupted. */
function losesText(type, part) {
  if (type !== "message.part.updated") return type === "message.removed";
  return part.state?.time?.compacted || (part.state?.metadata?.interrupted && part.tool.startsWith("context-mcp_"));
}

// OpenCode calls every export as a plugin, so this is the only one.
export const ContextMcp = async ({ client, directory }) => {
  const sessions = new Map();
  acting.set(directory, sessions);

  async function warn(error) {
    try {
      await client.app.log({ body: { service: "context-mcp", level: "warn", message: `context-mcp: ${error}` } });
    } catch {
      // There is nowhere else to say it: stderr belongs to the terminal interface.
    }
  }

  /** Return what is known of a session. One whose creation we did not see is being resumed. */
  function sessionOf(id) {
    if (!sessions.has(id)) sessions.set(id, { id, due: "resume" });
    return sessions.get(id);
  }

  /** Return the fields that name a session in an event. A subagent's has a parent. */
  async function idsOf(session) {
    session.info ??= (await client.session.get({ path: { id: session.id } })).data;
    const parent = session.info?.parentID;
    if (!parent) return { session_id: session.id };
    const { session_id } = await idsOf(sessionOf(parent));
    return { session_id, agent_id: session.id, agent_type: session.info.agent };
  }

  /** Send an event, and return what the hook printed, which is nothing if it failed. */
  async function send(session, name, fields) {
    try {
      return await runHook({ hook_event_name: name, cwd: directory, ...(await idsOf(session)), ...fields }, directory);
    } catch (error) {
      warn(error);
      return "";
    }
  }

  /** Send an event, and return the fields of its answer. */
  async function ask(session, name, fields) {
    const answer = JSON.parse((await send(session, name, fields)) || "{}");
    return answer.hookSpecificOutput ?? answer;
  }

  /** Return the summary that the session's latest compaction wrote, or nothing if it cannot be had. */
  async function summaryOf(session) {
    const found = await client.session.messages({ path: { id: session.id }, query: { limit: 5 } }).catch(warn);
    return textOf(found?.data?.findLast(({ info }) => info.summary === true)?.parts ?? []);
  }

  /** Begin a window, and keep the text that the model should have throughout it. */
  async function start(session, source) {
    if (source === "compact") await send(session, "PostCompact", { compact_summary: await summaryOf(session) });
    const name = (await idsOf(session)).agent_id ? "SubagentStart" : "SessionStart";
    session.bundle = (await ask(session, name, { source })).additionalContext ?? session.bundle;
  }

  /** Return a session once any window that is due has begun. `source` makes one due. Starts never overlap. */
  async function started(id, source) {
    const session = sessionOf(id);
    session.due = source ?? session.due;
    session.starting = Promise.resolve(session.starting).then(() => {
      const { due } = session;
      session.due = undefined;
      return due && start(session, due).catch(warn);
    });
    await session.starting;
    return session;
  }

  /** Report the end of a turn. If the answer holds it, send the reason as a further prompt. */
  async function endTurn(session) {
    const { turn } = session;
    if (!turn || !CAN_HOLD_TURNS) return;
    session.turn = undefined;
    const answer = await ask(session, "Stop", { stop_hook_active: turn.isHeld, last_assistant_message: turn.said });
    if (answer.decision !== "block" || session.turn) return; // The person may have written meanwhile.
    session.turn = { ...turn, isHeld: true };
    const parts = [{ type: "text", text: answer.reason, synthetic: true }];
    await client.session.promptAsync({ path: { id: session.id }, body: { ...turn.settings, parts } });
  }

  /** Return the fields that describe a tool call. */
  function callOf(tool, args) {
    const cwd = tool === "bash" && args?.workdir ? path.resolve(directory, args.workdir) : directory;
    return { tool_name: tool, tool_input: args, cwd };
  }

  const callbacks = {
    // OpenCode does not wait for this one, so the others wait for what it begins.
    async event({ event: { type, properties } }) {
      const id = properties?.sessionID ?? properties?.part?.sessionID ?? properties?.info?.id;
      if (type === "session.created") Object.assign(sessionOf(id), { info: properties.info, due: "startup" });
      else if (type === "session.compacted") await started(id, "compact");
      else if (losesText(type, properties?.part)) await started(id, "clear"); // A new window sends it again.
      else if (type === "session.deleted") sessions.delete(id);
      else if (type === "session.error" && id) sessionOf(id).turn = undefined; // Do not restart a stopped turn.
      else if (type === "session.idle") await endTurn(sessionOf(id));
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const session = await started(sessionID);
      const prompt = textOf(parts);
      if (!prompt || session.info?.parentID) return;
      session.turn = { settings: { agent: message.agent, model: message.model }, isHeld: false };
      const text = (await ask(session, "UserPromptSubmit", { prompt })).additionalContext;
      // Parts are shown in the order of their ids.
      const id = `${parts.at(-1).id}context`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (!sessionID || system[0]?.startsWith("You are a title generator")) return;
      const { bundle } = await started(sessionID);
      if (bundle) system.push(bundle);
    },

    async "experimental.text.complete"({ sessionID }, { text }) {
      const { turn } = sessionOf(sessionID);
      if (turn) turn.said = text;
    },

    async "experimental.session.compacting"({ sessionID }, { context }) {
      const instructions = await send(await started(sessionID), "PreCompact", {});
      if (instructions) context.push(instructions);
    },

    async "tool.execute.before"({ tool, sessionID }, { args }) {
      const answer = await ask(await started(sessionID), "PreToolUse", callOf(tool, args));
      if (answer.permissionDecision === "deny") throw new Refusal(answer.permissionDecisionReason);
      Object.assign(args, answer.updatedInput); // OpenCode keeps its own reference to the object.
    },

    async "tool.execute.after"({ tool, sessionID, args }, result) {
      const isMcp = Array.isArray(result?.content);
      if (!isMcp && typeof result?.output !== "string") return;
      const fields = { ...callOf(tool, args), tool_response: result.output };
      const text = (await ask(await started(sessionID), "PostToolUse", fields)).additionalContext;
      if (!text) return;
      // An MCP result is yet to be cut to size, which takes its end.
      if (isMcp) result.content.unshift({ type: "text", text });
      else result.output += `\n\n${text}`;
    },
  };

  const guarded = (callback) => async (input, output) => {
    try {
      if (acting.get(directory) === sessions) await callback(input, output);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      warn(error);
    }
  };
  return Object.fromEntries(Object.entries(callbacks).map(([name, callback]) => [name, guarded(callback)]));
};
