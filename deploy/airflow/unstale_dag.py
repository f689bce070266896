"""Does an index's due checks in shards, and then fails if a promise is broken.

UNSTALE_DIR is the index, UNSTALE_BIN the binary, and UNSTALE_SHARDS the number of tasks. For tasks on several machines,
the index needs a PostgreSQL [store].
"""

import os
import subprocess
from datetime import datetime, timedelta, timezone

from airflow.sdk import DAG, task

try:
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # Before Airflow 3.2.
    from airflow.exceptions import AirflowFailException

SHARDS = int(os.environ.get("UNSTALE_SHARDS", "4"))
DONE, WRONG_USAGE, NEEDS_ATTENTION = 0, 2, 3


def unstale(*arguments: str) -> int:
    """Raises for a failure: one that may pass is retried, and a wrong configuration is not."""
    done = subprocess.run([os.environ.get("UNSTALE_BIN", "unstale"), *arguments], capture_output=True, text=True)
    print(done.stdout, done.stderr, sep="")
    if done.returncode == WRONG_USAGE:
        raise AirflowFailException(done.stderr)
    if done.returncode not in (DONE, NEEDS_ATTENTION):
        raise RuntimeError(f"unstale exited with {done.returncode}: {done.stderr}")
    return done.returncode


def sync(shard: int) -> None:
    """A page that failed has its own retry in the schedule, so it does not fail the task."""
    unstale("sync", "--due", "--shard", f"{shard}/{SHARDS}")


def check_promises() -> None:
    if unstale("status", "--check") == NEEDS_ATTENTION:
        raise AirflowFailException("a promise is broken or a removal is held; the log says which")


with DAG(
    "unstale",
    schedule=timedelta(minutes=15),
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=1,
    default_args={"retries": 3, "retry_delay": timedelta(minutes=1)},
):
    shards = task(sync).expand(shard=list(range(SHARDS)))
    # A run's state is that of its last tasks. `whole` keeps a shard's failure from being hidden by a good check.
    shards >> task(check_promises, trigger_rule="all_done")()
    shards >> task(lambda: None, task_id="whole")()
