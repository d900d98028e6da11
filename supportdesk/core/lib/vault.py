"""Secrets at rest: encrypted when we must use them again, hashed when we only have to recognise them."""

import base64
import hashlib
import secrets

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac


class Unreadable(Exception):
    def __str__(self) -> str:
        return "The stored credentials were encrypted under another SECRET_KEY. Restore that key, or enter them again."


def _cipher() -> Fernet:
    key = salted_hmac("supportdesk.vault", "", secret=settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def decrypt(stored: str) -> str:
    try:
        return _cipher().decrypt(stored).decode() if stored else ""
    except InvalidToken:
        raise Unreadable from None


def fingerprint(secret: str) -> str:
    """A quick hash, to know a value again. It hides only a value that is too random to guess, or salted."""
    return hashlib.sha256(secret.encode()).hexdigest()


def new_password() -> str:
    return secrets.token_urlsafe(15).replace("-", "x").replace("_", "y")
