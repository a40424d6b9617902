"""Base classes of the endpoints: request validation, authorization and pagination."""

from typing import Any, ClassVar, cast

from rest_framework.request import Request
from rest_framework.serializers import IntegerField, Serializer
from rest_framework.views import APIView

from annotation.models import Member, Project, Role, User
from annotation.workflow.projects import permissions
from annotation.workflow.second_pass import diff_queue

PAGE_SIZE = 200


class PageNumberSerializer(Serializer[Any]):
    page = IntegerField(min_value=1, max_value=diff_queue.MAX_PAGE_NUMBER, default=1)


class Endpoint(APIView):
    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def parse_body(
        self, serializer_class: type[Serializer[Any]], *, partial: bool = False
    ) -> dict[str, Any]:
        """Return the validated request body. With `partial`, every field is optional."""
        serializer = serializer_class(data=self.request.data, partial=partial)
        serializer.is_valid(raise_exception=True)
        return cast(dict[str, Any], serializer.validated_data)

    def parse_query(self, serializer_class: type[Serializer[Any]]) -> dict[str, Any]:
        """Return the validated query parameters."""
        serializer = serializer_class(data=self.request.query_params)
        serializer.is_valid(raise_exception=True)
        return cast(dict[str, Any], serializer.validated_data)

    def get_page_slice(self) -> slice:
        """Return the slice of rows that the `page` query parameter selects."""
        page_number = self.parse_query(PageNumberSerializer)["page"]
        return slice((page_number - 1) * PAGE_SIZE, page_number * PAGE_SIZE)


class ProjectEndpoint(Endpoint):
    """An endpoint under `projects/<project>/`. It sets `self.member` and `self.project`.

    `role` is the minimum role of the caller. `write_role`, if set, replaces it for methods other
    than GET.
    """

    role: ClassVar[Role] = Role.ADMIN
    write_role: ClassVar[Role | None] = None
    member: Member
    project: Project

    def dispatch(self, request: Any, *args: Any, project: str, **kwargs: Any) -> Any:
        self._project_name = project
        return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        role = self.role if request.method == "GET" else self.write_role or self.role
        self.member = permissions.require_member(self.user, self._project_name, role)
        self.project = self.member.project


class ManagerEndpoint(ProjectEndpoint):
    role = Role.MANAGER
