"""The Celery app. A message holds only a job id; the job row is the source of truth."""

from importlib import import_module
from types import ModuleType

from celery import Celery
from celery.loaders.app import AppLoader
from django.conf import settings
from kombu.transport import TRANSPORT_ALIASES

# Model jobs take hours, so they must not block loads or exports. Training has its own queue,
# because a long pre-tagging job would otherwise block the training that it waits for.
FILES_QUEUE = "files"
MODELS_QUEUE = "models"
TRAINING_QUEUE = "training"
QUEUES = (FILES_QUEUE, MODELS_QUEUE, TRAINING_QUEUE)

TRANSPORT_ALIASES["embedded"] = "annotation.config.broker:Transport"


class TaskLoader(AppLoader):
    """Imports task modules without adding the working directory to `sys.path`."""

    def import_task_module(self, module: str) -> ModuleType:
        return import_module(module)


# Celery's default loader and its Django fixup both search the working directory first, where an
# unrelated tasks.py would shadow the `tasks` package.
app = Celery("spanmill", include=["tasks"], loader=TaskLoader, fixups=[])
app.conf.update(
    broker_url=settings.BROKER_URL,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
    task_default_queue=FILES_QUEUE,
    task_routes={
        **{name: {"queue": MODELS_QUEUE} for name in ("pretag", "help_pretag", "relate")},
        **{name: {"queue": TRAINING_QUEUE} for name in ("learn", "train", "audit")},
    },
    task_ignore_result=True,
    task_publish_retry=False,  # The sweeper republishes messages that the broker missed.
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=1,
)
