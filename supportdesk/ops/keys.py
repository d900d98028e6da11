"""Changing SECRET_KEY. Credentials are encrypted again. The trail and tombstones can't be, so old keys are kept."""

import os
import secrets

from allauth.mfa.models import Authenticator
from django.apps import apps
from django.conf import settings
from django.db import connection, transaction

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.datadir import replace_secret
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.vault import Unreadable, decrypt, encrypt, keyring
from supportdesk.core.lib.work import SILENT_SECONDS, live_workers, workers
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Tenant


def require_stopped() -> None:
    if workers().model._meta.db_table in connection.introspection.table_names() and live_workers().exists():
        detail = f"Stop supportdesk first: it would go on with its old key. A killed one counts for {SILENT_SECONDS} s."
        raise Conflict("running", detail)


def _use(keys: list[str]) -> None:
    replace_secret("secret_key", "\n".join(keys))
    settings.SECRET_KEY, *settings.OLD_KEYS = keys


def adopt_keys(keys: list[str]) -> None:
    """A backup's keys. Where the environment sets ours, it must have those too."""
    if not os.environ.get("SECRET_KEY"):
        _use(keys)
    elif not set(keys) <= set(keyring()):
        fix = "Put them, as `unzip -p FILE keys` prints them, in SUPPORTDESK_OLD_KEYS or SECRET_KEY."
        raise Conflict("other_key", f"This backup was made under other keys. {fix}")


def rotate_keys() -> int:
    """Returns how many credentials are now under the newest key. It can be run again if it is cut short."""
    if not os.environ.get("SECRET_KEY"):
        require_stopped()
        _use([secrets.token_hex(32), *keyring()])
    elif not settings.OLD_KEYS:
        fix = "Move it to SUPPORTDESK_OLD_KEYS and set a new one, restart every process, then run this again."
        raise Conflict("one_key", f"SECRET_KEY comes from the environment. {fix}")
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
