"""Celery tasks. Each runs one job, and reads and writes through the workflow layer."""

import tasks.consensus
import tasks.exporting
import tasks.loading
import tasks.pretagging.job
import tasks.pretagging.relations
import tasks.pretagging.requeue
import tasks.second_pass
import tasks.training.job  # noqa: F401 (importing a module registers its tasks)
