// Projects and their tasks in one table, with the AWS SDK v3 and ElectroDB.
import { CreateTableCommand, DeleteTableCommand, DynamoDBClient, waitUntilTableExists } from "@aws-sdk/client-dynamodb";
import { Entity, Service } from "electrodb";

const table = "js-projects";
const client = new DynamoDBClient({
  endpoint: process.env.MILLRACE_ENDPOINT ?? "http://127.0.0.1:8000",
  region: "us-east-1",
  // Without --credentials, Millrace accepts any key.
  credentials: {
    accessKeyId: process.env.AWS_ACCESS_KEY_ID ?? "local",
    secretAccessKey: process.env.AWS_SECRET_ACCESS_KEY ?? "local",
  },
});

const key = (field, ...composite) => ({ field, composite });

const project = new Entity({
  model: { service: "tracker", entity: "project", version: "1" },
  attributes: { project: { type: "string" }, finished: { type: "number", default: 0 } },
  indexes: { byName: { collection: "overview", pk: key("pk", "project"), sk: key("sk") } },
});

const task = new Entity({
  model: { service: "tracker", entity: "task", version: "1" },
  attributes: {
    project: { type: "string" },
    task: { type: "string" },
    stage: { type: ["open", "done"], default: "open" },
    labels: { type: "set", items: "string" },
  },
  indexes: {
    byProject: { collection: "overview", pk: key("pk", "project"), sk: key("sk", "task") },
    byStage: { index: "gsi1", pk: key("gsi1pk", "stage"), sk: key("gsi1sk", "project", "task") },
  },
});

const tracker = new Service({ project, task }, { client, table });

const keySchema = (pk, sk) => [
  { AttributeName: pk, KeyType: "HASH" },
  { AttributeName: sk, KeyType: "RANGE" },
];
await client.send(
  new CreateTableCommand({
    TableName: table,
    BillingMode: "PAY_PER_REQUEST",
    AttributeDefinitions: ["pk", "sk", "gsi1pk", "gsi1sk"].map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
    KeySchema: keySchema("pk", "sk"),
    GlobalSecondaryIndexes: [{ IndexName: "gsi1", KeySchema: keySchema("gsi1pk", "gsi1sk"), Projection: { ProjectionType: "ALL" } }],
  }),
);

// Finishing a task and counting it happen together, or not at all.
async function finish(name) {
  const result = await tracker.transaction
    .write(({ project, task }) => [
      task.patch({ project: "mill", task: name }).set({ stage: "done" }).where(({ stage }, { eq }) => eq(stage, "open")).commit(),
      project.patch({ project: "mill" }).add({ finished: 1 }).commit(),
    ])
    .go();
  return result.canceled ? result.data[0].code : "done";
}

try {
  await waitUntilTableExists({ client, maxWaitTime: 60 }, { TableName: table });
  await project.create({ project: "mill" }).go();
  await task.put(["dig", "line", "flood"].map((name) => ({ project: "mill", task: name, labels: ["outdoors"] }))).go();
  console.log("Finish dig:", await finish("dig"), "then", await finish("dig"));

  const open = await task.query.byStage({ stage: "open" }).go({ pages: "all", limit: 1 });
  console.log("Open:", open.data.map((t) => t.task).join(", "));

  const { data } = await tracker.collections.overview({ project: "mill" }).go();
  console.log(`Finished ${data.project[0].finished} of ${data.task.length}`);
} finally {
  await client.send(new DeleteTableCommand({ TableName: table }));
}
