"""A worker's turn at an inbox. Each mail is stored in one transaction with our place, so none is lost or doubled."""

import logging
import threading
import time
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime, timedelta
from tempfile import SpooledTemporaryFile
from typing import IO

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import F, QuerySet, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce
from django.utils import timezone

from supportdesk.core.lib.body_limits import LARGE, MB
from supportdesk.core.lib.errors import Refusal
from supportdesk.core.lib.work import take
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.incoming import Incoming
from supportdesk.mail.actions.receiving import as_it_came, take_mail, understand
from supportdesk.mail.imap import Mailbox, Trouble, opened
from supportdesk.mail.models import Inbox

logger = logging.getLogger(__name__)
POLL_EVERY = timedelta(seconds=10)
AFTER_TROUBLE = timedelta(seconds=30)
AFTER_BAD_LOGIN = timedelta(minutes=15)
# If a worker dies, another goes on after this. Two at once would only do the work twice.
CLAIM = timedelta(seconds=60)
TURN_SECONDS = 20
MAILS_IN_A_TURN = 500
# Of the mail that was there before us, we take what is unread and no older than this.
FIRST_LOOK_BACK = timedelta(days=7)
# For clocks that differ, and for mail that was on its way while a mailbox was moved.
CLOCKS_DIFFER_BY = timedelta(minutes=2)
OVERLAP = timedelta(days=1)
# A server compares days in its own zone.
ANY_ZONE = timedelta(days=2)
_turn_of_large_mail = threading.Lock()


class _Overtaken(Exception):
    """Another worker or an admin has moved our place."""


def due_inboxes(now: datetime) -> QuerySet[Inbox]:
    return Inbox.objects.filter(paused=False, due_at__lte=now)


def read_inbox(*, inbox_pk: int, now: datetime) -> None:
    if not take(due_inboxes(now).filter(pk=inbox_pk), until=timezone.now() + CLAIM):
        return
    inbox = Inbox.objects.select_related("tenant", "team").get(pk=inbox_pk)
    began = timezone.now()
    try:
        with opened(inbox) as mailbox:
            has_all = _read(inbox, mailbox)
    except _Overtaken:
        return
    except Trouble as trouble:
        _note_trouble(inbox, trouble, began)
        return
    except Exception as error:
        _note_trouble(inbox, Trouble(f"Reading it failed on our side, with {type(error).__name__}."), began)
        raise
    done = {"read_at": began, "due_at": timezone.now() + POLL_EVERY} if has_all else {"due_at": timezone.now()}
    _as_read(inbox).update(trouble="", down_since=None, **done)


def _note_trouble(inbox: Inbox, trouble: Trouble, since: datetime) -> None:
    wait = AFTER_BAD_LOGIN if trouble.is_about_login else AFTER_TROUBLE
    same = Inbox.objects.filter(pk=inbox.pk, encrypted_url=inbox.encrypted_url)
    same.update(trouble=str(trouble), down_since=Coalesce(F("down_since"), Value(since)), due_at=timezone.now() + wait)


def _as_read(inbox: Inbox) -> QuerySet[Inbox]:
    """Its row, unless somebody else has changed that since we read it."""
    fields = ("pk", "encrypted_url", "channel", "team_id", "uid_validity", "last_uid", "taken", "paused")
    return Inbox.objects.filter(**{field: getattr(inbox, field) for field in fields}, backlog__len=len(inbox.backlog))


def _move_on(inbox: Inbox, **place: object) -> None:
    if not _as_read(inbox).update(**place, due_at=timezone.now() + CLAIM):
        raise _Overtaken
    vars(inbox).update(place)


def _move_past(inbox: Inbox, uid: int, *, is_taken: bool) -> None:
    """A backlog may have thousands of mails, so the database takes this one out of it."""
    place = {"last_uid": max(uid, inbox.last_uid), "taken": inbox.taken + is_taken}
    if uid not in inbox.backlog:
        _move_on(inbox, **place)
        return
    rest = [each for each in inbox.backlog if each != uid]
    _move_on(inbox, **place, backlog=RawSQL("array_remove(backlog, %s::bigint)", [uid]))
    inbox.backlog = rest


def _read(inbox: Inbox, mailbox: Mailbox) -> bool:
    """Returns whether there is no more."""
    if mailbox.uid_validity != inbox.uid_validity:
        _find_our_place(inbox, mailbox)
    deadline = time.monotonic() + TURN_SECONDS
    waiting = [*inbox.backlog, *mailbox.uids_after(inbox.last_uid)]
    listed = {mail.uid: mail for mail in mailbox.listing(waiting[:MAILS_IN_A_TURN])}
    withheld = None
    for uid in waiting[:MAILS_IN_A_TURN]:
        if time.monotonic() > deadline:
            return False
        with SpooledTemporaryFile(MB) as file:
            try:
                is_there = uid in listed and mailbox.download(listed[uid], file)
            except Trouble as trouble:
                # It is asked for again at each turn, and holds up none of the mail after it.
                withheld = trouble
                _move_on(inbox, last_uid=max(uid, inbox.last_uid), backlog=sorted({*inbox.backlog, uid}))
                continue
            is_large = is_there and listed[uid].size > LARGE
            with _turn_of_large_mail if is_large else nullcontext(), transaction.atomic():
                was_in_backlog = uid in inbox.backlog
                _move_past(inbox, uid, is_taken=is_there)
                if is_there:
                    _store(inbox, file, may_be_history=was_in_backlog and bool(inbox.read_at))
    if withheld:
        raise withheld
    return len(waiting) <= MAILS_IN_A_TURN


def _find_our_place(inbox: Inbox, mailbox: Mailbox) -> None:
    """At first, and when the server has numbered its mail anew. Then a mail that we have is known as a repeat."""
    last_uid = mailbox.last_uid()
    since = max(inbox.begins_at - CLOCKS_DIFFER_BY, (inbox.read_at or inbox.begins_at) - OVERLAP)
    unread_since = min(since, (inbox.read_at or inbox.begins_at) - FIRST_LOOK_BACK)
    recent = mailbox.listing([uid for uid in mailbox.uids_since(unread_since - ANY_ZONE) if uid <= last_uid])
    backlog = [mail.uid for mail in recent if mail.arrived_at >= (since if mail.is_read else unread_since)]
    if backlog and not inbox.read_at:
        # The list is stored again with each mail. The newest need no place in it, as far back as none is left out.
        left_out = set(mailbox.uids_after(min(backlog))) - set(backlog)
        last_uid = max((uid for uid in left_out if uid <= last_uid), default=min(backlog) - 1)
        backlog = [uid for uid in backlog if uid <= last_uid]
    _move_on(inbox, uid_validity=mailbox.uid_validity, last_uid=last_uid, backlog=backlog)


def _store(inbox: Inbox, file: IO[bytes], *, may_be_history: bool) -> None:
    """Only the loss of the database stops the inbox. A mail that can't be taken in is kept as a file."""
    is_ours = inbox.tenant.is_own_address
    try:
        mail = understand(file, is_ours)
        # A move to another server may stamp years of mail as new. None of that is drafted for.
        sent_at = mail.message and mail.message.sent_at
        is_history = bool(may_be_history and sent_at and sent_at < inbox.begins_at - FIRST_LOOK_BACK)
        _take(inbox, replace(mail, is_import=is_history))
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:
        logger.warning("A mail is kept as it came: %s", type(error).__name__)
        _take(inbox, as_it_came(file, is_ours))


def _take(inbox: Inbox, mail: Incoming) -> None:
    """A mail that has been erased is passed over."""
    actor = Actor(inbox.tenant, "worker", f"inbox {inbox.name}", frozenset({Permission.PROPOSE}))
    team = inbox.team.name if inbox.team else ""
    try:
        take_mail(actor=actor, mail=replace(mail, cause="inbox"), channel=inbox.channel, team=team)
    except Refusal as refusal:
        if refusal.code != "erased":
            raise
