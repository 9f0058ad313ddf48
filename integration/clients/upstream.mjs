// An upstream that is not Go's: usage `upstream.mjs PORT CERT KEY h2|http/1.1`.
// It pads its frames, keeps its windows small, and returns each body as the header x-answer says.
import { readFileSync } from "node:fs";
import http2 from "node:http2";
import https from "node:https";

const [port, cert, key, protocol] = process.argv.slice(2);
const identity = { cert: readFileSync(cert), key: readFileSync(key) };

const answers = {
  async whole(request, response) {
    response.end(Buffer.concat(await request.toArray()));
  },
  piped(request, response) {
    request.pipe(response);
  },
  refused(request, response) {
    response.writeHead(413).end("too large");
  },
  // The stream stays open, so a client sees the event only if nothing holds it back.
  events(request, response) {
    request.resume();
    response.writeEarlyHints({ link: "</a>; rel=preload" });
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: first\n\n");
  },
};

const answer = (request, response) => answers[request.headers["x-answer"]](request, response);
const settings = { initialWindowSize: 9000, maxConcurrentStreams: 32, headerTableSize: 64 };
const server =
  protocol === "h2"
    ? http2.createSecureServer({ ...identity, settings, paddingStrategy: http2.constants.PADDING_STRATEGY_MAX }, answer)
    : https.createServer(identity, answer);

// Settings change, and pings arrive, in the middle of requests.
server.on("session", (session) => {
  let turn = 0;
  session.on("stream", () => {
    if (session.pendingSettingsAck) return;
    session.settings({ initialWindowSize: [3000, 70000][++turn % 2], headerTableSize: [4096, 0, 200][turn % 3] });
    session.ping(() => {});
  });
});
server.listen(port, "127.0.0.1", () => console.log("listening"));
process.stdin.resume().on("end", () => process.exit());
