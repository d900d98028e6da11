"""Changing SECRET_KEY. Credentials are encrypted again. The trail and tombstones can't be, so old keys are kept."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from allauth.mfa.models import Authenticator
from django.apps import apps
from django.conf import settings
from django.db import transaction

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.datadir import data_dir, replace_secret
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.vault import Unreadable, decrypt, encrypt, keyed_ever, keyring
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Tenant
from supportdesk.ops.models import KeyInUse


def require_right_key(*, old_one_is_lost: bool = False) -> None:
    """One event signed with a stray key would make the trail read as altered for ever, and a backup would lack ours."""
    marks = keyed_ever("key in use", "")
    if KeyInUse.objects.values_list("mark", flat=True).last() == marks[0]:
        return
    with transaction.atomic():
        lock_names("key in use")
        last = KeyInUse.objects.last()
        if last and last.mark not in marks and not old_one_is_lost:
            where = "SECRET_KEY" if os.environ.get("SECRET_KEY") else f"The SECRET_KEY in {data_dir()}"
            fix = "Set SECRET_KEY or SUPPORTDESK_DATA_DIR as the server has them."
            raise Conflict("other_key", f"{where} isn't the key of this database. {fix}")
        KeyInUse.objects.filter(mark=marks[0]).delete()
        KeyInUse.objects.create(mark=marks[0])


@contextmanager
def holding_keys() -> Iterator[None]:
    """While a server has read the data folder's keys, nothing may change them."""
    if os.environ.get("SECRET_KEY"):
        yield
        return
    with (data_dir() / "keys.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def _use(keys: list[str]) -> None:
    with (data_dir() / "keys.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict("running", "Stop supportdesk first: it would go on with its old key.") from None
        keys = list(dict.fromkeys(keys))
        replace_secret("secret_key", "\n".join(keys))
    settings.SECRET_KEY, *settings.OLD_KEYS = keys


def adopt_keys(keys: list[str]) -> None:
    """A backup's keys join ours, which another database may need. The environment's must have them already."""
    if not os.environ.get("SECRET_KEY"):
        _use([*keyring(), *keys])
    elif not set(keys) <= set(keyring()):
        fix = "Put them, as `unzip -p FILE keys` prints them, in SUPPORTDESK_OLD_KEYS or SECRET_KEY."
        raise Conflict("other_key", f"This backup was made under other keys. {fix}")


def rotate_keys() -> int:
    """Returns how many credentials are now under the newest key. It can be run again if it is cut short."""
    if not os.environ.get("SECRET_KEY"):
        _use([secrets.token_hex(32), *keyring()])
    elif not settings.OLD_KEYS:
        fix = "Move it to SUPPORTDESK_OLD_KEYS and set a new one, restart every process, then run this again."
        raise Conflict("one_key", f"SECRET_KEY comes from the environment. {fix}")
    require_right_key()
    try:
        with transaction.atomic():
            for actor in map(Actor.command_line, Tenant.objects.all()):
                audit.record(Event.KEY_ROTATED, actor=actor, target=actor.tenant)
            return _encrypt_columns() + _encrypt_authenticators()
    except Unreadable as error:
        raise Conflict("other_key", f"{error} `supportdesk doctor` names them.") from None


def _encrypt_columns() -> int:
    count = 0
    for model in apps.get_models():
        for column in (field.name for field in model._meta.fields if field.name.startswith("encrypted_")):
            rows = model._base_manager.exclude(**{column: ""})
            for pk, stored in rows.select_for_update(no_key=True).values_list("pk", column):
                count += rows.filter(pk=pk).update(**{column: encrypt(decrypt(stored))})
    return count


def _encrypt_authenticators() -> int:
    authenticators = Authenticator.objects.select_for_update()
    for each in authenticators:
        each.data |= {name: encrypt(decrypt(each.data[name])) for name in ("secret", "seed") if name in each.data}
        each.save(update_fields=["data"])
    return len(authenticators)
