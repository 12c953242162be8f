// Only type-checked, by `make lint`: what a user's TypeScript may and may not say.

import { APIError, Client, type Reply } from "rung-client";

export async function ask(client: Client): Promise<Reply | string> {
  try {
    await using session = await client.createSession({ tier: "gvisor", network: { allow: ["api.example.com"] } });
    await session.files.write("copy", await session.files.open("data"));
    for await (const event of session.stream("1", { limits: { timeout_ms: 1000 } })) {
      if (event.kind === "stdout") process.stdout.write(event.text);
      if (event.kind === "done") return event.reply;
    }
    for await (const { reply, error } of client.batch([{ stdin: "1" }], { code: "input()" })) {
      if (!error) process.stdout.write(reply.stdout);
    }
    // @ts-expect-error A session's packages are fixed when it is made.
    await session.run("1", { packages: ["six"] });
    // @ts-expect-error There is no such rung.
    return await new Client().run("1", { tier: "docker" });
  } catch (error) {
    if (error instanceof APIError) return error.code;
    throw error;
  }
}
