"""Secrets at rest: encrypted when we must use them again, hashed when we only have to recognise them."""

import base64
import hashlib
import hmac
import secrets
from functools import cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac


class Unreadable(Exception):
    def __str__(self) -> str:
        return "The stored credentials were encrypted under another SECRET_KEY. Restore that key, or enter them again."


def keyring() -> list[str]:
    """The key in use, then those that it replaced."""
    return [settings.SECRET_KEY, *settings.OLD_KEYS]


def _cipher() -> MultiFernet:
    return MultiFernet([Fernet(base64.urlsafe_b64encode(_key("vault", secret))) for secret in keyring()])


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def decrypt(stored: str) -> str:
    try:
        return _cipher().decrypt(stored).decode() if stored else ""
    except InvalidToken:
        raise Unreadable from None


def seal(secret: str, password: str) -> str:
    """Encrypt so that even SECRET_KEY doesn't open it. The password must be too random to guess."""
    return _cipher_of(password).encrypt(secret.encode()).decode()


def unseal(sealed: str, password: str) -> str:
    return _cipher_of(password).decrypt(sealed).decode()


def _cipher_of(password: str) -> Fernet:
    key = hmac.digest(password.encode(), b"supportdesk.seal", "sha256")
    return Fernet(base64.urlsafe_b64encode(key))


def fingerprint(secret: str) -> str:
    """A quick hash, to know a value again. It hides only a value that is too random to guess, or salted."""
    return hashlib.sha256(secret.encode()).hexdigest()


def new_password() -> str:
    return secrets.token_urlsafe(15).replace("-", "x").replace("_", "y")


def keyed(purpose: str, text: str, secret: str = "") -> str:
    """A hash that can be neither made nor guessed at without SECRET_KEY."""
    signer = _signer(purpose, secret or settings.SECRET_KEY).copy()
    signer.update(text.encode(errors="replace"))
    return signer.hexdigest()


def keyed_ever(purpose: str, text: str) -> list[str]:
    """As it is now, then under each retired key. A hash of something erased can't be made again."""
    return [keyed(purpose, text, secret) for secret in keyring()]


@cache
def _signer(purpose: str, secret: str) -> hmac.HMAC:
    """Copying one is quicker than setting the key again."""
    return hmac.new(_key(purpose, secret), digestmod="sha256")


@cache
def _key(purpose: str, secret: str) -> bytes:
    return salted_hmac(f"supportdesk.{purpose}", "", secret=secret, algorithm="sha256").digest()
