// Makes tool calls in one session of the TypeScript MCP client.
//
//   node mcp.mjs '{"url": "https://…/mcp", "calls": [{"tool_slug": "…", "arguments": {}}]}'
//
// Prints {"tools": [name], "results": [{"isError", "text"}]}. A transport or
// protocol error ends the process instead, as it would end an agent's turn.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const { url, calls } = JSON.parse(process.argv[2]);
const transport = new StreamableHTTPClientTransport(new URL(url), {
  requestInit: { headers: { 'x-api-key': process.env.COMPOSIO_API_KEY } },
});
const client = new Client({ name: 'tests', version: '0' });
await client.connect(transport);

const { tools } = await client.listTools();
await client.listResources();
await client.listResourceTemplates();
await client.listPrompts();

const results = [];
for (const call of calls) {
  const { isError, content } = await client.callTool({ name: call.tool_slug, arguments: call.arguments });
  results.push({ isError, text: content.map(part => part.text).join('\n') });
}
await client.ping();
await transport.terminateSession();
await client.close();
console.log(JSON.stringify({ tools: tools.map(tool => tool.name), results }));
