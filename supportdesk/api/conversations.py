from datetime import datetime
from typing import Annotated, Any, Literal

from django.db.models import Q
from django.http import HttpResponse
from ninja import Body, Router
from pydantic import Field

from conversations.actions.keys import get_conversation, reset_conversation
from conversations.actions.turns import Pushed, push_turns
from conversations.models import HUSK, Conversation, Role, Turn
from conversations.queries import following, sessions_under, visible_conversations
from supportdesk.api.calls import IDEMPOTENT, Answer, Call, Token, paged, perform, respond, row_at
from supportdesk.api.fields import PROBLEMS, Count, Input, Moment, Output, Text, Word
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.tenants.access import Permission
from tickets.queries import access_ticket

router = Router(tags=["Conversations"], by_alias=True)
TURNS_PAGE = 200


class Whose(Input):
    channel: Text = Field("", description="The ticket's, unless given.")
    principal: Text = Field("", description="Who is talking, where it isn't the ticket's customer.")


class Reset(Whose):
    epoch: Count | None = Field(None, description="The current one. With it, a repeat resets only once.")


class KeyOut(Output):
    conversation_key: str
    epoch: int
    channel: str
    principal: str | None
    linked: bool


class Keys(Output):
    items: list[KeyOut]
    next: str | None


class TurnIn(Input):
    id: Text = Field(description="Your id for it, within this conversation. A known one is a repeat.")
    role: Annotated[Literal["human", "ai", "tool", "system", "user", "assistant"], Word]
    text: Text = ""
    at: Moment | None = None


class Push(Input):
    turns: list[TurnIn] = Field(max_length=1000)


class PushOut(Output):
    stored: int = Field(description="How many were new.")


class TurnOut(Output):
    id: str
    session_id: str
    role: Role
    text: str
    at: datetime | None = Field(description="Where the source says.")
    first_seen_at: datetime | None = Field(description="Where it doesn't.")
    removed: bool = Field(description="No longer in n8n's memory.")
    raw: str


class Turns(Output):
    items: list[TurnOut]
    next: str | None


def _key_view(conversation: Conversation) -> dict[str, Any]:
    return {
        "conversationKey": conversation.key,
        "epoch": conversation.epoch,
        "channel": conversation.channel,
        "principal": conversation.principal or None,
        "linked": conversation.is_link,
    }


def _answer(conversation: Conversation) -> Answer:
    return Answer(_key_view(conversation), conversation.ticket)


REMEMBER: dict[str, Any] = {"auth": Token(Permission.REMEMBER), "openapi_extra": IDEMPOTENT}


@router.post("/tickets/{path:ticketId}/conversation", response={200: KeyOut, **PROBLEMS}, **REMEMBER)
def post_conversation(request: Call, ticketId: str, given: Whose = Body(default_factory=Whose)) -> HttpResponse:
    """The session key for n8n's chat memory. Scope: `draft`."""
    return perform(
        request, lambda: _answer(get_conversation(actor=request.auth, ticket_id=ticketId.strip(), **dict(given)))
    )


@router.post("/tickets/{path:ticketId}/conversation/reset", response={200: KeyOut, **PROBLEMS}, **REMEMBER)
def post_reset(request: Call, ticketId: str, given: Reset = Body(default_factory=Reset)) -> HttpResponse:
    """A fresh key. The ticket, its draft and its delivery stay as they are. Scope: `draft`."""
    return perform(
        request, lambda: _answer(reset_conversation(actor=request.auth, ticket_id=ticketId.strip(), **dict(given)))
    )


@router.get("/tickets/{path:ticketId}/conversations", auth=Token(Permission.READ), response={200: Keys, **PROBLEMS})
def list_conversations(request: Call, ticketId: str, cursor: str = "") -> HttpResponse:
    """Every key that the ticket has had, oldest first. Scope: `draft`."""
    ticket = access_ticket(request.auth, need=Permission.READ, external_id=ticketId.strip())
    keys = visible_conversations(request.auth).filter(ticket=ticket).order_by("pk")
    return respond(paged(keys.filter(pk__gt=row_at(keys, cursor).pk) if cursor else keys, _key_view))


@router.post("/conversations/{path:key}/turns", response={200: PushOut, 201: PushOut, **PROBLEMS}, **REMEMBER)
def post_turns(request: Call, key: str, given: Body[Push]) -> HttpResponse:
    """Push turns under a key of ours, for memory that we can't read. Scope: `draft`."""

    def work() -> Answer:
        stored = push_turns(actor=request.auth, key=key.strip(), turns=[Pushed(**dict(each)) for each in given.turns])
        return Answer({"stored": stored}, created=bool(stored))

    return perform(request, work)


@router.get("/conversations/{path:key}/turns", auth=Token(Permission.AUDIT), response={200: Turns, **PROBLEMS})
def list_turns(request: Call, key: str, cursor: str = "") -> HttpResponse:
    """The agent's memory, which isn't what was sent, by our key or a session id. Oldest first. Scope: `audit`."""
    sessions = {session.pk: session for session in sessions_under(request.auth, key)}
    turns = Turn.objects.filter(session__in=list(sessions)).exclude(role=HUSK).order_by("session_id", "position", "id")
    if cursor:
        last = row_at(turns, cursor)
        turns = turns.filter(Q(session__gt=last.session_id) | Q(following(last), session=last.session_id))
    for session in sessions.values():
        audit.record(Event.TRANSCRIPT_OPENED, actor=request.auth, target=session)

    def view(turn: Turn) -> dict[str, Any]:
        when = {"at": turn.at if turn.is_dated else None, "firstSeenAt": None if turn.is_dated else turn.at}
        said = {"role": turn.role, "text": turn.text, "removed": bool(turn.removed_at), "raw": turn.raw}
        return {"id": str(turn.pk), "sessionId": sessions[turn.session_id].name, **said, **when}

    return respond(paged(turns, view, TURNS_PAGE))
