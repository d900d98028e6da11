"""The agent's memory: transcripts, a ticket's conversation keys, and Memory health."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.models import Draft
from conversations.actions.keys import link_conversation, reset_conversation
from conversations.claims import weigh_claims
from conversations.models import HUSK, Role, Session, Source, Turn
from conversations.queries import following, sessions_called, visible_conversations, visible_sessions
from conversations.reading import read
from conversations.rules import key_of
from supportdesk.core.admin.filters import choice_filter
from supportdesk.core.admin.links import Menu
from supportdesk.core.admin.lists import ScopedList
from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.core.admin.screens import Screen
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.prepared import attach
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.desk.actions.settling import settle_session, unsettle_session
from supportdesk.desk.presentation import visible, when
from supportdesk.desk.records import Record, all_claims_on
from supportdesk.reports.health import problems
from supportdesk.reports.outcomes import WENT_OUT, comparable, drafts_by_text, outcome_of
from tickets.people import customers_matching, visible_customers, whom_it_names
from tickets.queries import access_ticket, tickets_called

TURNS_PAGE = 100
OUTCOMES_SHOWN = 3
CLAIMANTS_SHOWN = 10


class WhoseFilter(admin.SimpleListFilter):
    title = _("Whose")
    parameter_name = "whose"
    CHOICES = {"nobody": (_("Unattached"), Q(attached="")), "several": (_("Shared"), Q(customer_ids__len__gt=1))}

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(value, label) for value, (label, _) in self.CHOICES.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        value = self.value()
        return queryset.filter(self.CHOICES[value][1]) if value in self.CHOICES else queryset


class Transcripts(Screen):
    slug = "conversations"
    menu = Menu.AUDIT
    position = 20
    need = Permission.AUDIT
    heading = _("Conversations")
    intro = _("The agent's memory, which holds rejected drafts too. A customer's timeline shows what they were told.")
    when_empty = _("An admin can add n8n's chat memory under Settings, Memory sources.")
    list_display = ("session", "whose", "ticket", "kept_in", "turn_count", "latest")
    list_select_related = ()
    ordering = ("-last_at", "-id")
    sortable_by = ("turn_count", "latest")
    csv_columns = {
        "session": "name",
        "ticket": "ticket__external_id",
        "email": "customer__email",
        "source": "source__name",
        "rows": "turn_count",
        "last seen": "last_at",
    }
    search_fields = ("name",)
    search_help_text = _("Session id, ticket or customer")
    list_filter = (
        WhoseFilter,
        choice_filter(
            "source",
            _("Source"),
            lambda actor: [] if actor.team_ids else actor.scoped(Source.objects.all()).values_list("pk", "name"),
        ),
    )

    def rows(self, actor: Actor) -> QuerySet[Session]:
        return visible_sessions(actor)

    def prepare_rows(self, request: AdminRequest, listing: ScopedList) -> None:
        attach(listing.result_list, "customer", "ticket", "source")

    def get_search_results(self, request: Any, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        actor = request.actor
        tickets = tickets_called(actor, term).values_list("pk", flat=True)
        theirs = Record(actor.tenant_id, customers_matching(actor, term)).memory().pks
        named = queryset.filter(Q(key=key_of(term)) | Q(ticket__in=list(tickets)) | Q(pk__in=theirs))
        return named if named.exists() else queryset & sessions_called(actor, term), False

    @admin.display(description=_("session id"))
    def session(self, session: Session) -> str:
        return format_html('<bdi class="mono">{}</bdi>', visible(one_line(session.name, 50) or "—"))

    @admin.display(description=_("customer"))
    def whose(self, session: Session) -> str:
        if session.is_shared:
            return format_html('<b class="flag">{}</b>', gettext("Shared by %d customers") % len(session.customer_ids))
        return format_html(
            "<bdi>{}</bdi>",
            visible(session.customer or (gettext("Nobody's") if session.attached else gettext("Unattached"))),
        )

    @admin.display(description=_("source"))
    def kept_in(self, session: Session) -> str:
        return str(session.source or gettext("Pushed to the API"))

    @admin.display(description=_("last seen"), ordering="last_at")
    def latest(self, session: Session) -> str:
        return when(session.last_at)

    def row_page(self, request: AdminRequest, pk: int) -> HttpResponse:
        actor = request.actor
        session = self.row(request, pk)
        refusal = None
        if request.method == "POST":
            try:
                _settle(request, session)
                return redirect(session)
            except (Invalid, Conflict) as error:
                refusal = error
        audit.record(Event.TRANSCRIPT_OPENED, actor=actor, target=session)
        weigh_claims(actor.tenant_id, [session], all_claims_on)
        context = {
            "session": session,
            "claimants": visible_customers(actor).filter(pk__in=session.customer_ids).order_by("pk")[:CLAIMANTS_SHOWN],
            "refusal": refusal,
            "section": self.section,
            **_transcript(request, session),
        }
        return render(request, "reports/transcript.html", context, status=refusal.status if refusal else 200)


def _settle(request: AdminRequest, session: Session) -> None:
    actor = request.actor
    posted = request.POST
    actor.require(Permission.LINK)
    ticket = None
    customer = None
    if posted.get("do") == "unsettle":
        unsettle_session(actor=actor, session_pk=session.pk)
        return
    if "customer" in posted:
        customer = one(visible_customers(actor), pk=whole_number(posted["customer"]))
    elif posted.get("do") != "detach":
        ticket, customer = whom_it_names(actor, one_line(posted.get("to", ""), 254))
    settle_session(
        actor=actor, session_pk=session.pk, ticket=ticket, customer=customer, only_if_unsettled="unsettled" in posted
    )


def _transcript(request: AdminRequest, session: Session) -> dict[str, Any]:
    """A page that starts at `?turn`, ends before `?before`, or with `?last` ends the session."""
    turns = session.turns.exclude(role=HUSK).order_by("position", "id")
    start = turns.filter(pk=whole_number(request.GET["turn"])).first() if "turn" in request.GET else None
    end = turns.filter(pk=whole_number(request.GET["before"])).first() if "before" in request.GET else None
    if end or "last" in request.GET:
        page = list((turns.exclude(following(end)).exclude(pk=end.pk) if end else turns).reverse()[:TURNS_PAGE])[::-1]
    else:
        page = [start, *turns.filter(following(start))[: TURNS_PAGE - 1]] if start else list(turns[:TURNS_PAGE])
    theirs = Record(session.tenant_id, session.customer_ids).drafts()
    drafts = drafts_by_text(request.actor.scoped(theirs, team="ticket__team_id"))
    return {
        "entries": [_entry(session, turn, drafts) for turn in page],
        "earlier_than": page[0].pk if page and page[0] != turns.only("pk").first() else None,
        "later": page and turns.filter(following(page[-1])).only("pk").first(),
    }


def _entry(session: Session, turn: Turn, drafts: dict[str, list[Draft]]) -> dict[str, Any]:
    """Only its text ties a turn to a draft, and a stock reply may stand on several tickets."""
    same = drafts.get(comparable(turn.text), []) if turn.role == Role.AI else []
    if not session.is_shared:
        same = [draft for draft in same if draft.ticket_id == session.ticket_id] or same
    outcomes = {draft: outcome_of(draft) for draft in same[-OUTCOMES_SHOWN:]}
    return {
        "turn": turn,
        "reading": read(turn.raw),
        "outcomes": outcomes.items(),
        "others": len(same) - len(outcomes),
        "was_delivered": any(outcome in WENT_OUT for outcome in outcomes.values()),
    }


def keys_page(request: AdminRequest, pk: int) -> HttpResponse:
    actor = request.actor
    posted = request.POST
    ticket = access_ticket(actor, need=Permission.AUDIT, pk=pk)
    if request.method == "POST":
        whose = {
            "ticket_id": ticket.external_id,
            "channel": posted.get("channel", ""),
            "principal": posted.get("principal", ""),
        }
        if posted.get("do") == "link":
            link_conversation(actor=actor, **whose, to_pk=whole_number(posted.get("to")))
            messages.success(request, gettext("The two conversations now share their memory."))
        else:
            reset_conversation(actor=actor, **whose, epoch=whole_number(posted.get("epoch")))
            messages.success(request, gettext("The agent will start afresh. The ticket is unchanged."))
        return redirect(request.path)
    keys = list(visible_conversations(actor).filter(ticket=ticket).order_by("-pk")[:100])
    sessions = list(visible_sessions(actor).filter(key__in=[each.key for each in keys]).select_related("source"))
    newest = {(each.customer_id, each.channel, each.principal): each for each in reversed(keys)}.values()
    theirs = visible_conversations(actor).filter(customer=ticket.customer_id, is_link=False)
    context = {
        "ticket": ticket,
        "keys": [
            {
                "conversation": each,
                "is_current": each in newest and each.customer_id == ticket.customer_id,
                "sessions": [session for session in sessions if session.key == each.key],
            }
            for each in keys
        ],
        "linkable": list(theirs.select_related("ticket").order_by("-pk")[:50]),
        "section": "tickets",
    }
    return render(request, "reports/keys.html", context)


def health_page(request: AdminRequest) -> HttpResponse:
    return render(request, "reports/health.html", {"problems": problems(request.actor), "section": "conversations"})
