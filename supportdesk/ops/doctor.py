"""Checks of an installation. Each says what it found and, where that is wrong, what to do. None sends a message."""

import difflib
import os
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import requests
from django.conf import settings
from django.core.mail import get_connection
from django.db import connection
from django.db.models import Count
from django.utils import timezone

from approvals.delivery.models import UNSENT, ActionKind, Channel, Delivery
from approvals.delivery.queries import channels_by_name
from approvals.delivery.transports import Unreachable, transport_of
from approvals.delivery.transports.webhook import Webhook
from conversations.actions.sources import check_source
from conversations.models import Source
from supportdesk.core.lib.errors import Refusal
from supportdesk.core.lib.network import PROBE_TIMEOUT
from supportdesk.core.lib.vault import Unreadable
from supportdesk.core.lib.work import count_workers
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.copies import NOT_LIVE, is_any_a_copy
from supportdesk.core.tenants.models import Tenant, Token
from supportdesk.core.webhooks.models import Endpoint
from supportdesk.mail.actions.inboxes import try_inbox
from supportdesk.mail.imap import Trouble
from supportdesk.mail.models import Inbox
from supportdesk.ops.binaries import OLDEST
from supportdesk.ops.keys import require_right_key
from supportdesk.ops.migrating import migrate, pending_migrations
from supportdesk.ops.readiness import why_not_ready

EXPIRES_SOON = timedelta(days=14)
VARIABLES = """
    APPS CHECKS COOKIE DATA_DIR DEMO_MAILBOX DRAFT_WAIT_SECONDS EMBEDDING_MODEL ERASURE_LIST HOSTS LEASE_SECONDS
    LOG_LEVEL METRICS_TOKEN OIDC_CLIENT_ID OIDC_CLIENT_SECRET OIDC_DOMAINS OIDC_ISSUER OIDC_NAME OLD_KEYS PARENT
    PORT_FILE POSTGRES_BIN RATE_BURST RATE_PER_SECOND RETRY_SECONDS STATEMENT_SECONDS TRANSFER_SECONDS TRUSTED_PROXIES
    URL WORDING
""".split()  # noqa: SIM905


class Finding(NamedTuple):
    grade: Literal["ok", "note", "FAIL"]
    about: str
    found: str
    fix: str = ""


def examine() -> Iterator[Finding]:
    yield from _misspelt_variables()
    yield from _database()
    trouble = why_not_ready()
    if trouble:
        yield Finding("FAIL", "disk", trouble, "Free some space or enlarge the disk. Nothing else was checked.")
        return
    yield Finding("ok", "disk", "The database and this machine take writes.")
    if not connection.introspection.table_names():
        migrate()
    pending = pending_migrations()
    if pending:
        fix = "Start `supportdesk serve` or `supportdesk worker`, which apply them."
        yield Finding("FAIL", "migrations", f"{pending} are not applied, so nothing else was checked.", fix)
        return
    yield Finding("ok", "migrations", "All are applied.")
    try:
        require_right_key()
    except Refusal as refusal:
        yield Finding("FAIL", "key", refusal.detail, "If the right one is gone for good, run `supportdesk keys lost`.")
        return
    yield Finding("ok", "key", "It is this database's.")
    yield from _single_sign_on()
    count = count_workers()
    if count:
        yield Finding("ok", "worker", f"{count} running.")
    else:
        fix = "Start `supportdesk worker`, or `supportdesk serve` without --no-worker."
        yield Finding("FAIL", "worker", "None is running, so nothing is sent.", fix)
    if is_any_a_copy():
        yield Finding("note", "copy", NOT_LIVE, "Until then its channels, inboxes and sources aren't checked.")
        return
    yield from _surroundings()
    for actor in map(Actor.command_line, Tenant.objects.order_by("slug")):
        for check in (_sending, _destinations, _inboxes, _sources, _tokens):
            yield from check(actor)


def _misspelt_variables() -> Iterator[Finding]:
    for name in os.environ:
        own = name.removeprefix("SUPPORTDESK_")
        if own != name and own not in VARIABLES:
            [nearest] = difflib.get_close_matches(own, VARIABLES, n=1, cutoff=0)
            yield Finding("note", name, "Nothing reads this variable.", f"The nearest is SUPPORTDESK_{nearest}.")


def _database() -> Iterator[Finding]:
    found = dict(connection.cursor().execute("SELECT name, setting FROM pg_settings").fetchall())
    version = f"PostgreSQL {found['server_version'].split()[0]}"
    if connection.pg_version < OLDEST * 10_000:  # type: ignore[attr-defined]
        yield Finding("FAIL", "database", f"{version} is too old.", f"Upgrade it to {OLDEST} or later.")
    elif found["server_encoding"] != "UTF8":
        yield Finding("FAIL", "database", "It isn't in UTF-8.", "Back it up, and restore into one that is.")
    elif "off" in (found["fsync"], found["synchronous_commit"]):
        fix = "Set fsync and synchronous_commit to on."
        yield Finding("FAIL", "database", "A crash could make it forget a reply that was sent.", fix)
    else:
        yield Finding("ok", "database", f"{version}.")
    if found["log_error_verbosity"] != "terse":
        fix = "Set log_error_verbosity to terse."
        yield Finding("note", "database", "When it refuses a row, its log may quote that row.", fix)


def _surroundings() -> Iterator[Finding]:
    url = urlsplit(settings.SUPPORTDESK_URL)
    if url.scheme == "http" and url.hostname not in ("127.0.0.1", "localhost", "::1"):
        fix = "Put a proxy with TLS in front, and set SUPPORTDESK_URL to its https address."
        yield Finding("note", "address", "Passwords and tokens travel unencrypted.", fix)
    nearest = next(path for path in (settings.ERASURE_LIST, *settings.ERASURE_LIST.absolute().parents) if path.exists())
    if not os.access(nearest, os.W_OK):
        fix = "Set SUPPORTDESK_ERASURE_LIST to a file that this user can write."
        yield Finding("FAIL", "erasure list", f"{nearest} can't be written.", fix)
    if not settings.EMAIL_IS_SET_UP:
        yield Finding("note", "team mail", "No invitation, password reset or summary is mailed.", "Set EMAIL_URL.")
        return
    try:
        with closing(get_connection()) as mail:
            mail.open()
        yield Finding("ok", "team mail", "Its server answers.")
    except OSError as error:
        yield Finding("FAIL", "team mail", str(error), "Check EMAIL_URL.")


def _single_sign_on() -> Iterator[Finding]:
    for app in getattr(settings, "SOCIALACCOUNT_PROVIDERS", {}).get("openid_connect", {}).get("APPS", []):
        address = f"{app['settings']['server_url']}/.well-known/openid-configuration"
        try:
            answer = requests.get(address, timeout=PROBE_TIMEOUT)
            answer.raise_for_status()
            issuer = str(answer.json().get("issuer"))
        except requests.RequestException as error:
            fix = "Check SUPPORTDESK_OIDC_ISSUER."
            yield Finding("FAIL", "single sign-on", f"{address}: {type(error).__name__}.", fix)
            continue
        if "{tenantid}" in issuer:
            found = "This issuer stands for every Microsoft tenant, so no login can be checked against it."
            fix = "Set SUPPORTDESK_OIDC_ISSUER to https://login.microsoftonline.com/YOUR-TENANT-ID/v2.0."
            yield Finding("FAIL", "single sign-on", found, fix)
        else:
            yield Finding("ok", "single sign-on", "The provider answers.")


def _sending(actor: Actor) -> Iterator[Finding]:
    slug = actor.tenant.slug
    channels = list(channels_by_name(actor.tenant))
    if actor.tenant.paused:
        yield Finding("note", slug, "All sending is paused.", f"Run `supportdesk tenant set {slug} paused=off`.")
    stranded = actor.scoped(Delivery.objects.filter(state__in=UNSENT, wait=None, action="")).exclude(
        channel__in=channels
    )
    for name, count in stranded.values_list("channel").annotate(n=Count("*")):
        fix = f"Run `supportdesk channel add {name} URL --tenant {slug}`."
        yield Finding("FAIL", f"{slug}: channel {name}", f"It has no transport, so replies are held: {count}.", fix)
    if not channels:
        fix = f"Run `supportdesk channel add email smtp://… --tenant {slug}`."
        yield Finding("note", slug, "It has no channel, so approved replies are held.", fix)
    count = actor.scoped(Delivery.objects.filter(needs_person=True)).count()
    if count:
        yield Finding("note", slug, f"Deliveries that need a person: {count}.", "A lead settles them under Deliveries.")


def _destinations(actor: Actor) -> Iterator[Finding]:
    for kind, model in (("channel", Channel), ("action", ActionKind), ("endpoint", Endpoint)):
        for each in actor.scoped(model._default_manager.order_by("name")):
            about = f"{actor.tenant.slug}: {kind} {each}"
            command = f"supportdesk {kind} {{}} --tenant {actor.tenant.slug}"
            if each.paused:
                yield Finding("note", about, "It is paused.", f"Run `{command.format(f'resume {each.name!r}')}`.")
                continue
            try:
                found = transport_of(each).probe(each) if isinstance(each, Channel) else Webhook().probe(each)
                yield Finding("ok", about, found)
            except (Unreadable, Unreachable) as error:
                fix = f"Start that server, or run `{command.format(f'set {each.name!r} --url URL')}`."
                yield Finding("FAIL", about, f"{each.origin}: {error}", fix)


def _inboxes(actor: Actor) -> Iterator[Finding]:
    for inbox in actor.scoped(Inbox.objects.order_by("name")):
        about = f"{actor.tenant.slug}: inbox {inbox}"
        command = f"supportdesk inbox {{}} {inbox.name!r} --tenant {actor.tenant.slug}"
        if inbox.paused:
            yield Finding("note", about, "It is paused.", f"Run `{command.format('resume')}`.")
            continue
        try:
            yield Finding("ok", about, f"{inbox.origin} has {try_inbox(actor=actor, name=inbox.name):,} mails.")
        except Trouble as trouble:
            yield Finding("FAIL", about, f"{inbox.origin}: {trouble}", f"Run `{command.format('set')} --url URL`.")


def _sources(actor: Actor) -> Iterator[Finding]:
    for source in actor.scoped(Source.objects.filter(paused=False).order_by("name")):
        about = f"{actor.tenant.slug}: source {source}"
        error = check_source(actor=actor, name=source.name).error
        if error:
            fix = f"Start it, or run `supportdesk source set {source.name!r} --url URL --tenant {actor.tenant.slug}`."
            if source.table.startswith("n8n_") and "." in source.table:
                fix += " If it was provisioned, run `source provision` with --again."
            yield Finding("FAIL", about, error, fix)
        else:
            yield Finding("ok", about, "It can be read.")


def _tokens(actor: Actor) -> Iterator[Finding]:
    now = timezone.now()
    slug = actor.tenant.slug
    ending = Token.objects.filter(revoked_at=None, rotated_at=None, expires_at__range=(now, now + EXPIRES_SOON))
    for token in actor.scoped(ending):
        fix = f"Run `supportdesk token rotate {token.prefix} --tenant {slug}`."
        yield Finding("note", f"{slug}: token {token}", f"It expires on {token.expires_at:%Y-%m-%d}.", fix)
