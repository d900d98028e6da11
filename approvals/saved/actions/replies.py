"""Writing, revising and removing saved replies."""

from babel import Locale
from django.db import transaction

from approvals.checks.lexicon import language_of
from approvals.saved.blanks import with_clean_blanks
from approvals.saved.models import SavedReply
from approvals.saved.queries import current_replies
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names, past_the_triggers
from supportdesk.core.lib.errors import Conflict, Forbidden, Invalid
from supportdesk.core.lib.text import canonical_name, one_line, require_storable, unix_line_ends
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.actions.tenants import team_named
from supportdesk.core.tenants.signals import approvals_may_have_lapsed

MAX_BODY = 10_000
MAX_REPLIES = 1000


@transaction.atomic
def save_reply(
    *,
    actor: Actor,
    name: str,
    title: str,
    body: str,
    team: str | None = None,
    language: str | None = None,
    must_be_new: bool = False,
) -> SavedReply:
    """Store the next version. The same again changes nothing. A team or language that is None stays as it is."""
    actor.require(Permission.SET_POLICY)
    name = canonical_name(name, "name")
    lock_names(f"saved replies {actor.tenant_id}")
    last = actor.scoped(SavedReply.objects.filter(name=name)).order_by("version").last()
    current = last if last and last.is_current else None
    reply = SavedReply(tenant=actor.tenant, name=name, version=last.version + 1 if last else 1, author=actor.name)
    reply.title = _clean_title(title)
    reply.body = _clean_body(body)
    if team is not None:
        reply.team = team_named(actor, team) if team.strip() else None
    elif current:
        reply.team_id = current.team_id
    reply.language = current.language if current and language is None else _language(language or "", reply.body)
    for each in filter(None, [current, reply]):
        _require_own_team(actor, each)

    if current and _content(current) == _content(reply):
        return current
    if must_be_new and current:
        raise Conflict("exists", f"There is already a saved reply called {name}.", field="name")
    if not current and actor.scoped(SavedReply.objects.filter(is_current=True)).count() >= MAX_REPLIES:
        raise Invalid(f"A tenant can have {MAX_REPLIES:,} saved replies. Remove one first.")
    actor.scoped(SavedReply.objects.filter(name=name, is_current=True)).update(is_current=False)
    reply.save()
    digest = fingerprint(reply.body)
    audit.record(Event.SAVED_REPLY_REVISED, actor=actor, target=reply, name=name, version=reply.version, digest=digest)
    approvals_may_have_lapsed.send(SavedReply, tenant_id=actor.tenant_id)
    return reply


def _content(reply: SavedReply) -> tuple:
    return reply.title, reply.body, reply.team_id, reply.language


def _clean_title(typed: str) -> str:
    title = one_line(typed, 200)
    if not title:
        raise Invalid("title is blank. Say in a few words what the reply is for.", field="title")
    return title


def _clean_body(typed: str) -> str:
    body = unix_line_ends(require_storable(typed, "body")).strip()
    if not 1 <= len(body) <= MAX_BODY:
        raise Invalid(f"body must be 1 to {MAX_BODY:,} characters.", field="body")
    return with_clean_blanks(body)


def clean_language(typed: str) -> str:
    """`de`, `de-DE` and `German` are all `de`."""
    word = typed.strip().lower().replace("_", "-")
    names = Locale("en").languages
    code = next((code for code, name in names.items() if word == name.lower()), word).replace("_", "-").split("-")[0]
    if code not in names:
        raise Invalid(f"language is “{one_line(typed, 40)}”, and must be a code such as en or de.", field="language")
    return code


def _language(typed: str, body: str) -> str:
    if typed.strip():
        return clean_language(typed)
    guess = language_of(body)
    return guess.language if guess.is_sure else ""


def _require_own_team(actor: Actor, reply: SavedReply) -> None:
    if not actor.reaches(reply.team_id):
        detail = "Your access is limited to teams, so you can write saved replies only for those."
        raise Forbidden("team_not_allowed", detail, field="team")


@transaction.atomic
def remove_reply(*, actor: Actor, name: str) -> None:
    """Its texts are emptied, in case one held a customer's details. One that was approved in advance stays as proof."""
    actor.require(Permission.SET_POLICY)
    lock_names(f"saved replies {actor.tenant_id}")
    reply = one(current_replies(actor), name=canonical_name(name, "name"))
    _require_own_team(actor, reply)
    versions = actor.scoped(SavedReply.objects.filter(name=reply.name))
    versions.update(is_current=False)
    with past_the_triggers("no_update", SavedReply):
        versions.exclude(pairings__approvals__isnull=False).update(title="", body="")
    audit.record(Event.SAVED_REPLY_REMOVED, actor=actor, target=reply, name=reply.name)
    approvals_may_have_lapsed.send(SavedReply, tenant_id=actor.tenant_id)
