"""Add the Release model, with a row for each finished export job.

The jobs keep their results, so reversing the migration only drops the table.
"""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def create_releases(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Create a release from the parameters and the result of each finished export job."""
    job_model = apps.get_model("annotation", "Job")
    release_model = apps.get_model("annotation", "Release")
    release_model.objects.bulk_create(
        release_model(
            project_id=job.project_id,
            job_id=job.pk,
            number=job.result["number"],
            created_at=job.finished_at or job.created_at,
            format=job.params["format"],
            stage=job.params["stage"],
            split=job.params["split"],
            sentence_count=job.result["sentences"],
            span_count=job.result["spans"],
            path=job.result["path"],
            byte_count=job.result["bytes"],
            sha256=job.result["sha256"],
            checksums=job.result["checksums"],
        )
        for job in job_model.objects.filter(kind="export", status="done").order_by("pk")
    )


class Migration(migrations.Migration):
    dependencies = [("annotation", "0002_standard_names")]

    # PostgreSQL cannot alter a table with pending constraint checks. The inserts queue none,
    # because Django adds the foreign keys of a new table after the migration's last operation.
    operations = [
        migrations.CreateModel(
            name="Release",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        "annotation.project",
                        models.CASCADE,
                        related_name="releases",
                        db_index=False,
                    ),
                ),
                (
                    "job",
                    models.OneToOneField("annotation.job", models.CASCADE, related_name="release"),
                ),
                ("number", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField()),
                ("format", models.TextField()),
                ("stage", models.TextField()),
                ("split", models.TextField()),
                ("sentence_count", models.BigIntegerField()),
                ("span_count", models.BigIntegerField()),
                ("path", models.TextField()),
                ("byte_count", models.BigIntegerField()),
                ("sha256", models.CharField(max_length=64)),
                ("checksums", models.JSONField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("project", "number"), name="unique_release_number"
                    )
                ]
            },
        ),
        migrations.RunPython(create_releases, migrations.RunPython.noop),
    ]
