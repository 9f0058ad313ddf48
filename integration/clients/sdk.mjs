// Runs flows from flows.mjs on the real Composio SDK, in order.
//
//   node sdk.mjs '{"steps": [{"flow": "session.execute", "tool_slug": "…", "arguments": {}}]}'
//
// Without steps it runs every flow. "next" picks core 0.21 over 0.19, "undici"
// finds the proxy the way older Node must, and "timeout_ms" shortens the SDK's
// patience. Prints [{"flow", "result"} or {"flow", "error"}].
import { flows } from './flows.mjs';

const input = JSON.parse(process.argv[2]);
const core = await import(input.next ? 'composio-core-next' : '@composio/core');
if (input.undici) {
  const { EnvHttpProxyAgent, setGlobalDispatcher } = await import('undici');
  setGlobalDispatcher(new EnvHttpProxyAgent());
}

function connect(options) {
  const composio = new core.Composio({ allowTracking: false, disableVersionCheck: true, ...options });
  if (input.timeout_ms) composio.getClient().timeout = input.timeout_ms;
  return composio;
}

// The SDK keeps the server's words in `cause`.
const explain = error => (error ? [error.message, ...explain(error.cause)] : []);

const outcomes = [];
for (const { flow, tool_slug: slug, arguments: args } of input.steps ?? Object.keys(flows).map(flow => ({ flow }))) {
  if (!flows[flow]) throw new Error(`no flow is named ${flow}`);
  const composio = connect();
  try {
    const result = await flows[flow]({ core, connect, composio, session: () => composio.use('trs_demo'), slug, args });
    outcomes.push({ flow, result });
  } catch (error) {
    outcomes.push({ flow, error: explain(error).join(': ') });
  }
}
console.log(JSON.stringify(outcomes));
