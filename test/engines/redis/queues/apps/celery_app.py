"""An application on Celery. See ../apps.ts for its commands."""

import json
import os
import shlex
import sys

from celery import Celery
from work import URL, send

action, name, *given = sys.argv[1:]
app = Celery(broker=URL, backend=URL)
prefix = {"global_keyprefix": os.environ["PREFIX"]} if "PREFIX" in os.environ else {}
app.conf.update(
    broker_transport_options=prefix, result_backend_transport_options=prefix, task_acks_late=True, result_extended=True
)
task = app.task(send, name="send")

if action == "work":
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    pool = "prefork" if os.environ["FORKS"] else "threads"
    app.worker_main(["worker", "-Q", name, "-n", f"{name}@test", "-P", pool, "-c", "2", *quiet])
if action == "add":
    for n, outcome in json.loads(given[0]):
        task.apply_async((name, n, outcome), queue=name, priority=n % 10, countdown=3600 if outcome == "later" else None)
if action == "run":
    app.start(shlex.split(given[0], comments=True)[3:])
if action == "counts":
    with app.connection() as connection:
        print(json.dumps({"counts": {"waiting": connection.default_channel.queue_declare(name).message_count}}))
