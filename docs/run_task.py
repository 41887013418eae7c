"""Runs a shell script as a Yardarm task, over NATS. Usage: run_task.py PROJECT SCRIPT"""

import asyncio
import json
import os
import sys
from typing import Any

import nats
from nats.aio.client import Client


async def call(client: Client, operation: str, **fields: str) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['YARDARM_TOKEN']}"}
    reply = await client.request(f"yardarm.ops.{operation}", json.dumps(fields).encode(), timeout=10, headers=headers)
    output = json.loads(reply.data)
    if reply.headers and "Yardarm-Error" in reply.headers:
        sys.exit(output["error"]["reason"])
    return output


async def main(project: str, script: str) -> None:
    client = await nats.connect(os.environ["NATS_URL"])
    task = await call(client, "create_task", project=project, prompt=script, agent="shell")

    # The stream keeps events, so none is missed by subscribing after the task has begun.
    events = await client.jetstream().subscribe(f"yardarm.events.*.task.{task['id']}.*", ordered_consumer=True)
    async for message in events.messages:
        event = json.loads(message.data)
        print(event["type"])
        if event["data"]["event"] in ("turn_finished", "turn_failed", "turn_stopped"):
            break

    task = await call(client, "get_task", task=task["id"])
    print(task["status"], task["reply"])
    await client.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
