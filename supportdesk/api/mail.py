import hashlib
import shutil
from tempfile import SpooledTemporaryFile

from django.http import HttpResponse
from ninja import Router

from supportdesk.api.calls import IDEMPOTENT, Answer, Call, Token, perform
from supportdesk.api.fields import PROBLEMS
from supportdesk.api.files import BINARY
from supportdesk.api.snapshots import Snapshot
from supportdesk.core.lib.body_limits import LARGE
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.snapshot import snapshot_of
from supportdesk.mail.actions.receiving import take_mail, understand

router = Router(tags=["Tickets"], by_alias=True)
WHOLE_MAIL = {"required": True, "content": {"message/rfc822": BINARY, "application/octet-stream": BINARY}}


@router.post(
    "/mail",
    auth=Token(Permission.PROPOSE),
    response={200: Snapshot, 201: Snapshot, **PROBLEMS},
    openapi_extra={**IDEMPOTENT, "requestBody": WHOLE_MAIL},
)
def post_mail(request: Call, channel: str = "", team: str = "") -> HttpResponse:
    """One whole mail. It joins its ticket, or starts one with this `channel` and `team`. Scope: `draft`."""
    actor = request.auth
    with SpooledTemporaryFile(LARGE) as body:
        shutil.copyfileobj(request, body)
        body.seek(0)
        digest = hashlib.file_digest(body, "sha256").hexdigest()
        body.seek(0)
        mail = understand(body, actor.tenant.is_own_address)

    def work() -> Answer:
        intake = take_mail(actor=actor, mail=mail, channel=channel, team=team)
        snapshot = snapshot_of(actor, intake.ticket, beginning=intake.beginning)
        return Answer(snapshot, intake.ticket, created=intake.beginning is not None)

    return perform(request, work, said=[digest, channel, team])
