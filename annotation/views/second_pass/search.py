"""The sentence search page. It edits the results inline through the API."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.cache import never_cache

from annotation.api.schemas.second_pass import SentenceDetailResponse
from annotation.models import Member, Project, Role, State
from annotation.models.queries.sentences import MAX_ID
from annotation.views.base import build_editor_config, render_project_page, require_project_role
from annotation.views.forms import get_form_status
from annotation.workflow.corpus import search
from annotation.workflow.second_pass import sentence_details


def _build_search_field(label: str, **attrs: str) -> forms.CharField:
    widget = forms.SearchInput({"dir": "auto", **attrs})
    return forms.CharField(
        label=label, required=False, max_length=search.MAX_QUERY_LENGTH, widget=widget
    )


class SearchForm(forms.Form):
    """The filters and pagination cursor of a sentence search."""

    text = _build_search_field("Text", placeholder="Any part of a sentence")
    entity = _build_search_field("Entity", placeholder="A whole span")
    label = forms.ChoiceField(required=False)
    relation = forms.ChoiceField(required=False)
    worker = _build_search_field("Worker", list="workers")
    state = forms.ChoiceField(choices=[("", "Any"), *State.choices], required=False)
    diff = forms.ChoiceField(
        label="DIFF",
        choices=[("", "With or without"), ("open", "Open"), ("kept", "Kept"), ("any", "Either")],
        required=False,
    )
    id = _build_search_field("Number or id")
    gold = forms.BooleanField(label="Only gold", required=False)
    after = forms.IntegerField(min_value=0, max_value=MAX_ID, required=False)

    def __init__(self, project: Project, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        label_choices = [
            ("", "Any"),
            *((label.name, label.name) for label in project.scheme.labels),
        ]
        self.fields["label"] = forms.ChoiceField(choices=label_choices, required=False)
        if relation_names := project.scheme.relation_names:
            relation_choices = [
                ("", "With or without"),
                (search.ANY_RELATION_TYPE, "Any"),
                *zip(relation_names, relation_names, strict=True),
            ]
            self.fields["relation"] = forms.ChoiceField(choices=relation_choices, required=False)
        else:
            del self.fields["relation"]


@never_cache
@require_project_role(Role.MANAGER)
def search_sentences(request: HttpRequest, member: Member) -> HttpResponse:
    """Show one page of the sentences that match the query parameters."""
    project = member.project
    form = SearchForm(project, data=request.GET)
    is_valid = form.is_valid()
    query_params = {name: value for name, value in form.cleaned_data.items() if value}
    page = (
        search.search_sentences(project, **query_params)
        if is_valid
        else search.SearchPage([], None)
    )
    details = [
        SentenceDetailResponse.from_result(detail)
        for detail in sentence_details.build_sentence_details(project, page.sentences)
    ]
    return render_project_page(
        request,
        member,
        "second_pass/search.html",
        get_form_status(form),
        form=form,
        query_params=query_params,
        page=page,
        member_names=project.members.order_by("name").values_list("name", flat=True),
        editor_config=build_editor_config(member, sentences=details),
    )


urlpatterns = [path("p/<str:project>/sentences/", search_sentences, name="sentences")]
