"""An application on Dramatiq. See ../apps.ts for its commands."""

import json
import os
import signal
import sys

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from dramatiq.middleware import Retries
from work import URL, redis, send

action, name, *given = sys.argv[1:]
namespace = os.environ.get("PREFIX", "dramatiq")
broker = RedisBroker(url=URL, namespace=namespace, middleware=[Retries()])
# A dead message holds the traceback of the try before its last, so there must be two.
actor = dramatiq.actor(send, broker=broker, queue_name=name, max_retries=1, min_backoff=1, max_backoff=1)

if action == "work":
    dramatiq.Worker(broker, worker_threads=2).start()
    signal.pause()
if action == "add":
    for n, outcome in json.loads(given[0]):
        actor.send_with_options(args=(name, n, outcome), delay=3_600_000 if outcome == "later" else None)
if action == "run":
    exec(given[0])
if action == "counts":
    # Dramatiq has no call that counts by state. These are the keys that its dashboard reads.
    counts = {"waiting": redis.llen(f"{namespace}:{name}"), "failed": redis.zcard(f"{namespace}:{name}.XQ")}
    print(json.dumps({"counts": counts}))
