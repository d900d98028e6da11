from typing import Any
from uuid import UUID

from supportdesk.core.admin.pages import AdminRequest
from supportdesk.desk.downloads import download
from tickets.files import access_file


def file(request: AdminRequest, pk: UUID) -> Any:
    return download(access_file(request.actor, pk))
