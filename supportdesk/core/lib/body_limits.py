"""How large a request's body may be. The server and Django both go by this."""

import re

from django.conf import settings
from django.http import HttpRequest

from supportdesk.core.lib.errors import TooLarge

MB = 2**20
# Reading a mail or its files takes several times their size in memory, so larger ones than this take turns.
LARGE = 2 * MB
_MAIL = re.compile(r"/api/v1/mail/?")
_WITH_FILES = re.compile(r"/api/v1/(?:tickets|proposals|reviews)/?|/admin/(?:t/[\w-]+/)?drafts/[\w-]+/")


def limit_for(path: str) -> int:
    if _MAIL.fullmatch(path):
        return settings.MAX_POSTED_MAIL_BYTES
    return settings.DATA_UPLOAD_MAX_MEMORY_SIZE if _WITH_FILES.fullmatch(path) else settings.MAX_REQUEST_BYTES


def is_too_large(request: HttpRequest) -> bool:
    length = str(request.META.get("CONTENT_LENGTH", ""))
    return length.isascii() and length.isdecimal() and int(length[:20]) > limit_for(request.path_info)


def too_large(request: HttpRequest) -> TooLarge:
    limit = limit_for(request.path_info)
    if limit == settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        usual = settings.MAX_REQUEST_BYTES
        detail = f"The request is too large. It may have {usual // MB} MB, or {limit // MB} MB with files."
    else:
        detail = f"The request is over {limit // MB} MB."
    return TooLarge("too_large", detail)
