"""Doing a form's work once, though a double click or a reload posts it again."""

import json
import secrets
from collections.abc import Callable
from dataclasses import asdict, dataclass

from django.core.cache import cache
from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext as _

from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.vault import fingerprint, seal, unseal

SHOWN_AGAIN_SECONDS = 10 * 60
# Longer than a login lasts.
REMEMBERED_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Secret:
    """Shown in the answer to the form that made it, and on no other page."""

    title: str
    value: str
    advice: str


def once(request: HttpRequest, work: Callable[[], Secret | None]) -> Secret | None:
    """A repeat gets the same secret. It is stored under a key that only the repeated request can supply."""
    # Django masks the CSRF token anew for each page that it renders, so the token tells one page from the next.
    page = request.POST.get("csrfmiddlewaretoken") or secrets.token_hex()
    submission = repr([page, request.user.pk, request.path, sorted(request.POST.lists())])
    name = fingerprint(submission)
    with transaction.atomic():
        lock_names(f"form {name}")
        if not cache.get(f"done:{name}"):
            secret = work()
            cache.set(f"done:{name}", True, REMEMBERED_SECONDS)
            cache.set(f"answer:{name}", seal(json.dumps(secret and asdict(secret)), submission), SHOWN_AGAIN_SECONDS)
            return secret
    sealed = cache.get(f"answer:{name}")
    if not sealed:
        raise Conflict("done", _("This was done already, so nothing has changed now. A secret isn't shown again."))
    answer = json.loads(unseal(sealed, submission))
    return Secret(**answer) if answer else None
