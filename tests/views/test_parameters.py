"""Pages show a parameter reference as the label of its form field."""

from django.template import Context, Template

from annotation.core.errors import InputError, format_parameter
from annotation.views.exporting import ExportForm
from annotation.views.forms import catch_as_form_error
from annotation.views.loading import ReadOptionsForm, UploadForm
from annotation.views.parameters import label_parameters
from annotation.workflow.loading.parameters import LOAD_AS_CHOICES


def test_references_match_the_form_labels() -> None:
    export_form = ExportForm()
    fields = [*ReadOptionsForm(), UploadForm()["translation"], export_form["stage"]]
    for field in [*fields, export_form["split"]]:
        assert label_parameters(format_parameter(field.name)) == f"“{field.label}”"


def test_a_choice_is_shown_by_its_label() -> None:
    message = f"Use {format_parameter('load_as', 'text')} or {format_parameter('encoding', 'big5')}"
    expected = f"Use “Spans in the files: {LOAD_AS_CHOICES['text']}” or “Encoding: big5”"
    assert label_parameters(message) == expected


def test_a_form_error_shows_the_label() -> None:
    form = UploadForm(data={})
    with catch_as_form_error(form):
        raise InputError(f"Use {format_parameter('text_column')}.")
    assert list(form.non_field_errors()) == ["Use “Text column”."]


def test_the_filter_result_is_escaped() -> None:
    template = Template("{% load rendering %}{{ message|label_parameters }}")
    context = Context({"message": f"<b> {format_parameter('text_element', '<p>')}"})
    assert template.render(context) == "&lt;b&gt; “Text element: &lt;p&gt;”"
