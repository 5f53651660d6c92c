"""Hosts the pods of aiokafka. ../README.md has the commands."""

import asyncio
import os
import sys
import time

from aiokafka import AIOKafkaConsumer

# By group.
slowdowns: dict[str, int] = {}


async def consume(pod: str, group: str, topics: list[str], stop: asyncio.Event) -> None:
    brokers = os.environ["KAFKA_BOOTSTRAP"]
    stopped = asyncio.create_task(stop.wait())
    async with AIOKafkaConsumer(*topics, bootstrap_servers=brokers, group_id=group, client_id=pod) as consumer:
        while not stop.is_set():
            fetched = asyncio.create_task(consumer.getone())
            await asyncio.wait([fetched, stopped], return_when=asyncio.FIRST_COMPLETED)
            if fetched.cancel():
                break
            record = fetched.result()
            now = time.time_ns() // 1_000_000
            print("began", pod, group, record.topic, record.partition, record.offset, record.timestamp, now, flush=True)
            await asyncio.sleep(int(record.value.split()[0]) * slowdowns.get(group, 1) / 1000)


async def main() -> None:
    commands = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
    stops: dict[str, asyncio.Event] = {}
    print("ready", flush=True)
    async with asyncio.TaskGroup() as pods:
        async for line in commands:
            match line.decode().split():
                case ["start", pod, group, topics]:
                    stops[pod] = asyncio.Event()
                    pods.create_task(consume(pod, group, topics.split(","), stops[pod]))
                case ["stop", pod]:
                    stops[pod].set()
                case ["slow", group, factor]:
                    slowdowns[group] = int(factor)
        os._exit(0)


asyncio.run(main())
