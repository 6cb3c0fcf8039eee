// Drives the given program's `acp` command with the official SDK, and prints what it sees.
import * as acp from "@agentclientprotocol/sdk";
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

const agent = spawn(process.argv[2], ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const input = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(agent.stdout));
/** @type {acp.NewSessionRequest} */
const place = { cwd: process.cwd(), mcpServers: [] };
const { initialize, session } = acp.methods.agent;
/** @type {(text: string) => void} */
let onText = () => {};

await acp
  .client({ name: "test" })
  .onRequest(acp.methods.client.session.requestPermission, ({ params }) => {
    console.log(params.toolCall.content?.[0].type);
    return { outcome: { outcome: "selected", optionId: params.options[0].optionId } };
  })
  .onNotification(acp.methods.client.session.update, ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      console.log(update.content.text);
      onText(update.content.text);
    }
  })
  .connectWith(acp.ndJsonStream(Writable.toWeb(agent.stdin), input), async (peer) => {
    await peer.request(initialize, { protocolVersion: acp.PROTOCOL_VERSION });
    const [earlier] = (await peer.request(session.list, {})).sessions;
    console.log(earlier.title);
    const { sessionId } = await peer.request(session.new, place);
    const picked = await peer.request(session.setConfigOption, { sessionId, configId: "model", value: "openai/other" });
    console.log(picked.configOptions.map((option) => `${option.id} ${option.currentValue}`).join(", "));
    onText = (text) => void (text.startsWith("First half") && peer.notify(session.cancel, { sessionId }));
    for (const text of ["approve", "go"]) {
      console.log((await peer.request(session.prompt, { sessionId, prompt: [{ type: "text", text }] })).stopReason);
    }
    await peer.request(session.load, { ...place, sessionId: earlier.sessionId });
  });
agent.stdin.end();
