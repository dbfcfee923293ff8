"""What every Python application's job does."""

import os
import time

from redis import Redis

URL = f"redis://127.0.0.1:{os.environ['PORT']}"
redis = Redis.from_url(URL)


def send(queue, n, outcome):
    redis.hincrby(f"runs:{queue}", n, 1)
    if redis.exists(f"fixed:{queue}"):
        return
    while outcome == "hang":
        time.sleep(1)
    if outcome == "smtp":
        raise TimeoutError(f"SMTP timeout after {3000 + n} ms for u{n}@example.com")
    if outcome == "template":
        raise LookupError(os.environ["TEMPLATE_ERROR"])
