"""An application on RQ. See ../apps.ts for its commands."""

import json
import os
import sys
from datetime import timedelta

import rq.command
from redis import Redis
from rq import Queue, SimpleWorker, Worker
from rq.suspension import is_suspended, suspend
from work import URL, redis, send

action, name, *given = sys.argv[1:]
queue = Queue(name, connection=redis)
if action == "work":
    (Worker if os.environ["FORKS"] else SimpleWorker)([name], connection=Redis.from_url(URL)).work(logging_level="CRITICAL")
if action == "add":
    for n, outcome in json.loads(given[0]):
        if outcome == "later":
            queue.enqueue_in(timedelta(hours=1), send, name, n, outcome)
        else:
            queue.enqueue(send, name, n, outcome, job_timeout=3600)
if action == "run":
    exec(given[0])
if action == "pause":
    suspend(redis)
if action == "counts":
    counts = {
        "waiting": queue.count,
        "active": queue.started_job_registry.get_job_count(cleanup=False),
        "delayed": queue.scheduled_job_registry.count,
        "completed": queue.finished_job_registry.count,
        "failed": queue.failed_job_registry.count,
    }
    print(json.dumps({"counts": counts, "paused": bool(is_suspended(redis))}))
