// Calls Dragoman from Node.js, with stubs that are made from protos/ as it starts.
//   npm install && node translate.js [HOST:PORT] [TEXT...]
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const proto = new URL("../../protos/dragoman/v1/translation.proto", import.meta.url);
const definition = loadSync(fileURLToPath(proto), { defaults: true, enums: String });
const { TranslationService } = grpc.loadPackageDefinition(definition).dragoman.v1;

const [address = "localhost:50051", ...given] = process.argv.slice(2);
const texts = given.length ? given : ["red wool scarf", "The house is small."];
const pair = { sourceLanguageCode: "en", targetLanguageCode: "de" };

const client = new TranslationService(address, grpc.credentials.createInsecure(), {
  "grpc.max_receive_message_length": -1, // a reply may be over the usual 4 MiB
});
const metadata = new grpc.Metadata();
if (process.env.DRAGOMAN_TOKEN) {
  metadata.set("authorization", `Bearer ${process.env.DRAGOMAN_TOKEN}`);
}
const call = (method, request) =>
  promisify(client[method].bind(client))(request, metadata, { deadline: Date.now() + 30_000 });
const shown = (result) => result.translation?.text ?? `failed: ${result.error.reason}`;

try {
  // A batch: one result for each text, in order.
  const { results } = await call("translate", { texts, ...pair });
  results.forEach((result) => console.log("text", shown(result)));

  // A query: weighted alternatives for each term.
  const { translations } = await call("translateQuery", {
    query: texts[0],
    sourceLanguageCode: "en",
    targetLanguageCodes: ["de"],
  });
  for (const term of translations[0].segments.flatMap((segment) => segment.terms)) {
    const weighted = term.alternatives.map((each) => `${each.text}^${each.weight.toFixed(2)}`);
    console.log("term", term.text, ...weighted);
  }

  // A stream, for indexing: answers come in any order, with their ids.
  const stream = client.streamTranslate(metadata);
  texts.forEach((text, id) => stream.write({ id: String(id), text, ...pair }));
  stream.end();
  for await (const { id, result } of stream) console.log("stream", id, shown(result));
} catch (error) {
  console.error(error.message, ...(error.metadata?.get("dragoman-reason") ?? []));
  process.exitCode = 1;
} finally {
  client.close();
}
