"""The WSGI application, preloaded so that the first request of a process is not slow."""

import gc
import os
from contextlib import closing, suppress

from django.apps import apps
from django.core.wsgi import get_wsgi_application
from django.db import DatabaseError, connection
from django.template import engines
from django.urls import reverse

from annotation.core.text import tokenization


def _preload_application() -> None:
    reverse("health")  # Imports every view.
    engines.all()
    languages = apps.get_model("annotation.Project").objects.values_list("language", flat=True)
    # The health check reports an unavailable database.
    with suppress(DatabaseError), closing(connection):
        # The Korean analyzer takes seconds to load.
        for unit in set(map(tokenization.get_default_token_unit, languages)):
            tokenization.tokenize_text("Spanmill", unit)
    gc.freeze()  # The objects loaded so far are permanent, so exclude them from garbage collection.


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotation.config.settings")
application = get_wsgi_application()
_preload_application()
