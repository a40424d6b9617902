"""The Django app configuration."""

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate


class AnnotationConfig(AppConfig):
    """Connects the database signal handlers at startup."""

    name = "annotation"

    def ready(self) -> None:
        from annotation.db.backend import configure_connection
        from annotation.models import indexes  # Models cannot be imported before ready().

        connection_created.connect(configure_connection)
        post_migrate.connect(indexes.install_triggers, sender=self)
