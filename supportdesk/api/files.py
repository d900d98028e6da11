from django.http import HttpResponseBase
from ninja import Router
from pydantic import Field

from supportdesk.api.calls import Call, Token
from supportdesk.api.fields import PROBLEMS, Bytes, Input, Output, Text
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.downloads import download
from tickets.files import NewFile, access_file

router = Router(tags=["Tickets"], by_alias=True)
BINARY = {"schema": {"type": "string", "format": "binary"}}


class FileIn(Input):
    name: Text = ""
    content_type: Text = Field("", description="Left out, it is told from the name.")
    data: Bytes = Field(description="In base64.")

    def file(self) -> NewFile:
        return NewFile.clean(self.name, self.content_type, self.data)


class FileOut(Output):
    name: str
    url: str = Field(description="For a file that we hold, it takes your token. It is empty for one that was left out.")
    id: str | None = None
    content_type: str | None = None
    size: int | None = None
    sha256: str | None = None
    left_out: bool = Field(False, description="It was too large to keep.")


@router.get(
    "/files/{fileId}",
    auth=Token(Permission.READ),
    response={200: None, **PROBLEMS},
    openapi_extra={"responses": {200: {"content": {"application/octet-stream": BINARY}}}},
)
def get_file(request: Call, fileId: str) -> HttpResponseBase:
    """The bytes of a message's or a draft's file. Scope: `draft`."""
    return download(access_file(request.auth, fileId.strip()))
