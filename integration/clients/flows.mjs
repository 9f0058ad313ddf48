// One entry for each way the Composio SDK is used. A flow gets the SDK's module
// (core), an instance (composio), a way to make another (connect) and to open
// the stand-in's ready-made session. Some take a slug and args from the step.
import { z } from 'zod';

const userId = 'user-1';
const SEND = 'GMAIL_SEND_EMAIL';
const BATCH = 'COMPOSIO_MULTI_EXECUTE_TOOL';
const version = '20260721_00';
const toolkitVersions = { gmail: version, googlecalendar: version, slack: version, notion: '20260730_00' };
const callbackUrl = 'https://example.com/cb';
const mail = { recipient_email: 'a@example.com', subject: 'hi', body: 'hello' };
const batch = {
  tools: [
    { tool_slug: 'GMAIL_FETCH_EMAILS', arguments: { max_results: 1 } },
    { tool_slug: SEND, arguments: mail, account: 'work' },
  ],
  sync_response_to_workbench: false,
  thought: 'demo',
  session_id: 'word',
};
const file = () => new File(['hi'], 'a.txt', { type: 'text/plain' });

const send = fields => ({ composio }) => composio.tools.execute(SEND, { userId, arguments: mail, ...fields });
const create = config => async ({ composio }) => (await composio.create(userId, config)).sessionId;
const inSession = use => async context => use(await context.session(), context);
const meta = (slug, args) => inSession(session => session.execute(slug, args));
// Changes go to a session of their own, so that flows can run in any order.
const inNewSession = use => async ({ composio }) => use(await composio.create(userId));

const tools = {
  'tools.get toolkit': ({ composio }) => composio.tools.get(userId, { toolkits: ['gmail'] }),
  'tools.get slugs pinned': ({ connect }) => connect({ toolkitVersions }).tools.get(userId, { tools: [SEND] }),
  'tools.get search': ({ composio }) => composio.tools.get(userId, { search: 'send mail' }),
  // The SDK itself stops this one, after fetching the schema.
  'tools.execute default': send({}),
  'tools.execute skip version check': send({ dangerouslySkipVersionCheck: true }),
  'tools.execute toolkitVersions': ({ connect, slug = SEND, args = mail }) =>
    connect({ toolkitVersions }).tools.execute(slug, { userId, arguments: args }),
  'tools.execute explicit version and account': send({ version, connectedAccountId: 'ca_demo' }),
  'tools.execute text': send({ version, arguments: undefined, text: 'mail a@example.com hello' }),
  'tools.execute customAuthParams': send({
    version,
    customAuthParams: { baseURL: 'https://api.example.com', parameters: [{ in: 'header', name: 'x-demo', value: 'made-up' }] },
  }),
  'tools.execute customConnectionData': send({
    version,
    customConnectionData: { authScheme: 'OAUTH2', toolkitSlug: 'gmail', val: { access_token: 'made-up' } },
  }),
  'tools.execute meta slug': ({ composio }) =>
    composio.tools.execute(BATCH, { userId, arguments: batch, dangerouslySkipVersionCheck: true }),
  'tools.getInput': ({ composio }) => composio.tools.getInput(SEND, { text: 'mail a@example.com' }),
  'tools.proxyExecute': ({ composio }) =>
    composio.tools.proxyExecute({ endpoint: '/gmail/v1/users/me/messages', method: 'GET', connectedAccountId: 'ca_demo' }),
  'toolkits.get': ({ composio }) => composio.toolkits.get('gmail'),
  'toolkits.getMany': ({ composio }) => composio.toolkits.getMany(['gmail', 'slack']),
  'toolkits.authorize': ({ composio }) => composio.toolkits.authorize(userId, 'gmail'),
};

const sessions = {
  'session.create default': create(),
  'session.create full': create({
    authConfigs: { gmail: 'ac_demo' },
    connectedAccounts: { gmail: 'ca_demo' },
    toolkits: ['gmail', 'slack'],
    tools: { gmail: { disable: ['GMAIL_DELETE_MESSAGE'] } },
    tags: ['readOnlyHint'],
    manageConnections: { enable: true, callbackUrl, waitForConnections: true },
    sandbox: { enable: false, enableProxyExecution: false },
    multiAccount: { enable: true, requireExplicitSelection: true },
    preload: { tools: [SEND] },
  }),
  'session.create direct tools': context =>
    create({ toolkits: ['gmail'], sessionPreset: context.core.SessionPreset.DIRECT_TOOLS })(context),
  'session.create saved config': create({ experimental: { sessionConfigId: 'sc_demo' } }),
  'session.create premium': create({ premiumUsage: { returnPremiumCharge: true } }),
  'session.use': inSession(session => session.sessionId),
  'session.update accounts': inNewSession(session =>
    session.update({ connectedAccounts: { gmail: 'ca_other' }, expectedConfigVersion: 1 })),
  'session.update clear filters': inNewSession(session =>
    session.update({ toolkits: null, tools: null, connectedAccounts: null, sandbox: { enable: true } })),
  'session.update experimental': inNewSession(session =>
    session.update({
      experimental: { permissions: { default: 'allow_all' }, linkUrlOverwrite: 'https://example.com', submitFeedback: { enable: true } },
    })),
  'session.tools': inSession(session => session.tools()),
  'session.toolkits': inSession(session => session.toolkits({ toolkits: ['gmail'], isConnected: true })),
  'session.search': inSession(session => session.search({ query: 'send an email', toolkits: ['gmail'] })),
  'session.authorize and wait': inSession(async session =>
    (await session.authorize('gmail', { callbackUrl, alias: 'work' })).waitForConnection()),
  'session.execute': inSession((session, { slug = SEND, args = mail }) => session.execute(slug, args)),
  'session.execute account': inSession(session => session.execute(SEND, mail, { account: 'work' })),
  'session.execute by provider': inSession((session, { composio, args = batch }) =>
    composio.provider.executeToolCall(session, { id: 'call_1', type: 'function', function: { name: BATCH, arguments: JSON.stringify(args) } })),
  // Agentic providers call tools through this method.
  'session.execute agentic wrapper': ({ composio }) =>
    composio.tools.executeSessionTool(SEND, { sessionId: 'trs_demo', arguments: mail }),
  'meta manage connections': meta('COMPOSIO_MANAGE_CONNECTIONS', { toolkits: ['gmail'], reinitiate_all: false }),
  'meta manage connections remove': meta('COMPOSIO_MANAGE_CONNECTIONS', {
    toolkits: [{ name: 'gmail', action: 'remove', account_id: 'ca_demo' }],
  }),
  'meta wait for connections': meta('COMPOSIO_WAIT_FOR_CONNECTIONS', { toolkits: ['gmail'], mode: 'any' }),
  'meta search': meta('COMPOSIO_SEARCH_TOOLS', { queries: [{ use_case: 'send an email' }], session: { generate_id: true } }),
  'meta schemas': meta('COMPOSIO_GET_TOOL_SCHEMAS', { tool_slugs: [SEND] }),
  'meta workbench': meta('COMPOSIO_REMOTE_WORKBENCH', { code_to_execute: 'print(1)' }),
  'meta bash': meta('COMPOSIO_REMOTE_BASH_TOOL', { command: 'echo 1' }),
  'meta execute_meta raw client': ({ composio }) =>
    composio.getClient().toolRouter.session.executeMeta('trs_demo', { slug: BATCH, arguments: batch }),
  'session.proxyExecute': inSession(session =>
    session.proxyExecute({ toolkit: 'gmail', endpoint: '/gmail/v1/users/me/profile', method: 'GET' })),
  'session custom tools': async ({ core, composio }) => {
    const customTools = [
      core.experimental_createTool('ECHO', {
        name: 'Echo', description: 'local echo', inputParams: z.object({ s: z.string() }), execute: async input => input,
      }),
    ];
    const session = await composio.create(userId, { experimental: { customTools } });
    await session.execute(SEND, mail);
    return (await composio.use(session.sessionId, { customTools })).sessionId;
  },
  'session.listConfigHistory': inSession(session => session.listConfigHistory()),
  'session files list': inSession(session => session.experimental.files.list()),
  // Both uploads end once they have their URL: the SDK sends no file to loopback.
  'session files upload': inSession(session => session.experimental.files.upload(file())),
  'files.upload': ({ composio }) => composio.files.upload({ file: file(), toolSlug: SEND, toolkitSlug: 'gmail' }),
  'session files download': inSession(session => session.experimental.files.download('a.txt')),
  'session files delete': inSession(session => session.experimental.files.delete('a.txt')),
  'session.delete': inNewSession(session => session.delete()),
};

const accounts = {
  'connectedAccounts.list': ({ composio }) =>
    composio.connectedAccounts.list({ statuses: ['ACTIVE'], toolkitSlugs: ['gmail'], userIds: [userId, 'user-2'] }),
  'connectedAccounts.link': ({ composio }) =>
    composio.connectedAccounts.link(userId, 'ac_demo', { callbackUrl, allowMultiple: true }),
  'connectedAccounts.initiate': ({ core, composio }) =>
    composio.connectedAccounts.initiate(userId, 'ac_demo', { allowMultiple: true, config: core.AuthScheme.APIKey({ api_key: 'made-up' }) }),
  'connectedAccounts.refresh': ({ composio }) => composio.connectedAccounts.refresh('ca_demo'),
  'connectedAccounts.refresh redirect': ({ composio }) => composio.connectedAccounts.refresh('ca_demo', { redirectUrl: callbackUrl }),
  'connectedAccounts.disable': ({ composio }) => composio.connectedAccounts.disable('ca_demo'),
  'connectedAccounts.updateAcl': ({ composio }) => composio.connectedAccounts.updateAcl('ca_demo', { allowAllUsers: true }),
  'connectedAccounts.revoke': ({ composio }) => composio.connectedAccounts.revoke('ca_demo'),
  'connectedAccounts.delete': ({ composio }) => composio.connectedAccounts.delete('ca_demo'),
  'connectedAccounts.delete revoke raw client': ({ composio }) =>
    composio.getClient().connectedAccounts.delete('ca_demo', { revoke_on_delete: true }),
  'authConfigs.create': ({ composio }) => composio.authConfigs.create('gmail'),
  'authConfigs.get': ({ composio }) => composio.authConfigs.get('ac_demo'),
  'authConfigs.update': ({ composio }) => composio.authConfigs.update('ac_demo', { type: 'default', scopes: 'made-up-scope' }),
  'authConfigs.disable': ({ composio }) => composio.authConfigs.disable('ac_demo'),
  'authConfigs.delete': ({ composio }) => composio.authConfigs.delete('ac_demo'),
};

const project = {
  'mcp.create': ({ composio }) =>
    composio.mcp.create('demo', { toolkits: [{ toolkit: 'gmail', authConfigId: 'ac_demo' }], allowedTools: [SEND] }),
  'mcp.generate': ({ composio }) => composio.mcp.generate(userId, 'mcp_demo'),
  'mcp.delete': ({ composio }) => composio.mcp.delete('mcp_demo'),
  'triggers.listTypes': ({ composio }) => composio.triggers.listTypes({ toolkits: ['gmail'] }),
  'triggers.create': ({ composio }) =>
    composio.triggers.create(userId, 'GMAIL_NEW_GMAIL_MESSAGE', { connectedAccountId: 'ca_demo', triggerConfig: { interval: 1 } }),
  'triggers.listActive': ({ composio }) => composio.triggers.listActive(),
  'triggers.disable': ({ composio }) => composio.triggers.disable('ti_demo'),
  'triggers.delete': ({ composio }) => composio.triggers.delete('ti_demo'),
  'triggers.setWebhookSubscription': ({ composio }) => composio.triggers.setWebhookSubscription({ webhookUrl: 'https://example.com/hook' }),
  // Only the request that subscribing starts with: the WebSocket after it
  // ignores the proxy and would leave the machine.
  'triggers.subscribe': ({ composio }) => composio.getClient().get('/api/v3/internal/sdk/realtime/credentials'),
  'logs.search': ({ composio }) => composio.logs.search(),
};

export const flows = { ...tools, ...sessions, ...accounts, ...project };
