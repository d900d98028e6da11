import json
from datetime import datetime
from typing import Annotated, Any

from django.http import HttpResponse
from ninja import Body, Router
from pydantic import BeforeValidator, Field

from approvals.actions.proposals import Proposal, propose_draft
from approvals.actions.waits import Resume
from approvals.checks.checker import MAX_FINDINGS, MAX_QUOTE, Found
from approvals.delivery.models import Delivery
from approvals.delivery.queries import channels_by_name, steps_of
from approvals.edits import clean_extras
from approvals.models import ERASED, Decision, Draft, DraftState, Format, Origin, Reason, Verdict
from approvals.queries import access_draft, final_version, visible_drafts
from supportdesk.api.actions import ActionIn, ActionOut
from supportdesk.api.calls import IDEMPOTENT, Answer, Call, Token, newest_first, paged, perform, respond
from supportdesk.api.deliveries import DeliveryOut, delivery_view
from supportdesk.api.fields import PROBLEMS, Count, Input, Label, Money, Object, Output, Text, Texts, Word
from supportdesk.api.files import FileIn, FileOut
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import kept, one_line, storable
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.snapshot import action_view, file_view
from tickets.people import may_know_address
from tickets.queries import access_ticket, policy_label

router = Router(tags=["Proposals"], by_alias=True)
MAX_METADATA = 100_000


class Agent(Input):
    agent_name: Label = Field("", alias="name")
    agent_version: Label = Field("", alias="version")
    runtime: Label = ""
    model: Label = ""
    execution_id: Label = ""
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    cost: Money | None = None


class Source(Input):
    title: Text = ""
    url: Text = ""
    excerpt: Text = ""

    def stored(self) -> dict[str, str]:
        return {
            "title": one_line(self.title, 400),
            "url": one_line(self.url, 2000),
            "excerpt": kept(self.excerpt, 4000),
        }


class FindingIn(Input):
    title: Text
    detail: Text = ""
    quote: Text = Field("", description="The draft's own words that it is about.")
    serious: Annotated[bool, Word] = Field(False, description="The reviewer must tick a box before approving.")

    def stored(self) -> Found:
        title = one_line(self.title, 200)
        if not title:
            raise Invalid("Each of findings needs a title.", field="findings")
        title += "." if title[-1].isalnum() else ""  # Its detail follows it on the screen.
        quote = storable(self.quote).strip()[:MAX_QUOTE]
        return {"title": title, "detail": one_line(self.detail, 1000), "quote": quote, "serious": self.serious}


class Envelope(Input):
    body: Text


def _wrapped(output: Any) -> Any:
    return {"body": output} if isinstance(output, str) else output


class DraftFields(Input):
    body: Text | None = Field(None, description="The text, kept to the letter. Or give one of the next two.")
    output: Annotated[Envelope, BeforeValidator(_wrapped, json_schema_input_type=Envelope | str)] | None = Field(
        None, description="The AI Agent node's own field."
    )
    structured_output: Envelope | None = Field(None, description="The Message an Agent node's own field.")
    saved_reply: Label = Field("", description="The name of a saved reply, in place of a text. We fill its blanks.")
    format: Annotated[Format, Word] = Field(Format.TEXT, description="`markdown` goes out as text and HTML.")
    cc: Texts = []
    attachments: list[FileIn] = []
    actions: list[ActionIn] = Field([], description="Up to ten, done in order before the reply. Then that is optional.")
    findings: list[FindingIn] = Field([], max_length=MAX_FINDINGS, description="What your own checker found.")
    policy_revision: Label = Field("", description="Left out, it is the current one.")
    conversation_key: Label = ""
    sources: list[Source] = Field([], max_length=50)
    agent: Agent = Agent()
    follow_up: Annotated[bool, Word] = Field(False, description="A further message to a customer who was answered.")
    resume_url: Text = Field("", description="n8n's `$execution.resumeUrl`. Then your workflow sends the reply.")
    carries: Texts = Field([], description="Which of `attachments`, `cc` and `markdown` that workflow passes on.")
    metadata: Object = Field({}, description="It comes back untouched.")

    def proposal(self, actor: Actor) -> Proposal:
        sources = [source.stored() for source in self.sources]
        return Proposal(
            body=self.text(),
            saved_reply=self.saved_reply,
            policy_revision=self.policy_revision,
            cc=self.cc,
            format=self.format,
            files=[each.file() for each in self.attachments],
            actions=[dict(each) for each in self.actions],
            findings=[each.stored() for each in self.findings],
            is_follow_up=self.follow_up,
            resume=Resume.checked(self.resume_url, actor.tenant, clean_extras(self.carries)),
            metadata=self._metadata_as_text() if self.metadata else "",
            provenance={"conversation_key": self.conversation_key, "sources": sources, **dict(self.agent)},
        )

    def _metadata_as_text(self) -> str:
        try:
            text = json.dumps(self.metadata, ensure_ascii=False, allow_nan=False)
        except ValueError:
            raise Invalid("metadata has a number that is too large. Send it as text.") from None
        if len(text) > MAX_METADATA:
            raise Invalid(f"metadata has {len(text):,} characters, and the limit is {MAX_METADATA:,}.")
        return text.encode(errors="backslashreplace").decode()  # Half of a surrogate pair becomes its JSON escape.

    def text(self) -> str:
        given = {"body": self.body, "output": self.output, "structuredOutput": self.structured_output}
        texts = {name: text for name, text in given.items() if text is not None}
        if texts and self.saved_reply:
            raise Invalid(f"Give savedReply or {next(iter(texts))}, not both.")
        if not texts and (self.actions or self.saved_reply):
            return ""
        if not texts:
            raise Invalid("The draft is blank or missing. Give its text in body, output or structuredOutput.body.")
        if len(texts) > 1:
            raise Invalid(f"Give the text once, not in both {' and '.join(texts)}.")
        [text] = texts.values()
        return text if isinstance(text, str) else text.body


class ProposalIn(DraftFields):
    ticket_id: Text
    ticket_version: Count = Field(description="From the snapshot that the draft was written for.")


class DraftWarning(Output):
    code: str
    title: str
    detail: str
    serious: bool = Field(description="The reviewer must tick a box before approving.")
    start: int
    end: int


class ProposalOut(Output):
    draft_id: str
    draft_version: int
    digest: str
    ticket_id: str
    ticket_version: int = Field(description="The version that this draft raised the ticket to.")
    state: DraftState
    warnings: list[DraftWarning]
    review_url: str


class DecisionOut(Output):
    verdict: Verdict
    reviewer: str
    role: str
    standing: bool = Field(description="It was given in advance, so nobody read this draft.")
    reason: Reason | None
    note: str
    decided_at: datetime


class Final(Output):
    draft_id: str
    ticket_version: int
    digest: str
    state: DraftState
    recipient: str | None = Field(description="Null where a team's token may not know it.")
    subject: str
    body: str
    format: Format
    cc: list[str]
    attachments: list[FileOut]
    actions: list[ActionOut]


class ProposalDetail(ProposalOut):
    body: str
    saved_reply: str | None
    policy_revision: str
    follow_up: bool
    metadata: dict[str, Any]
    agent: dict[str, str | int | float | None]
    final: Final = Field(description="The last version made from this one, by edits or copies. It may be this one.")
    final_text: str | None = Field(description="The text that is approved, if any is.")
    decision: DecisionOut | None
    delivery: DeliveryOut | None


class ListedProposal(ProposalOut):
    origin: Origin = Field(description="`proposed` by the agent, `written` or `edited` by a person, or `copied`.")
    follow_up: bool
    created_at: datetime


class Proposals(Output):
    items: list[ListedProposal]
    next: str | None


@router.post(
    "/proposals",
    auth=Token(Permission.PROPOSE),
    response={200: ProposalOut, 201: ProposalOut, **PROBLEMS},
    openapi_extra=IDEMPOTENT,
)
def post_proposal(request: Call, given: Body[ProposalIn]) -> HttpResponse:
    """Put a draft up for review. A repeat answers 200 with the same draft. Scope: `draft`."""

    def work() -> Answer:
        draft, created = propose_draft(
            actor=request.auth,
            ticket_id=given.ticket_id.strip(),
            ticket_version=given.ticket_version,
            proposal=given.proposal(request.auth),
        )
        return Answer(proposal_view(draft), draft.ticket, created)

    return perform(request, work)


@router.get("/proposals/{draftId}", auth=Token(Permission.READ), response={200: ProposalDetail, **PROBLEMS})
def get_proposal(request: Call, draftId: str) -> HttpResponse:
    """What became of a draft: the decision, the final text and its delivery. Scope: `draft`."""
    draft = access_draft(request.auth, draftId.strip(), need=Permission.READ)
    final = final_version(draft)
    decision = final.decisions.last()
    delivery = Delivery.objects.filter(reply_of=final).first()
    agent = {field.alias: getattr(draft, name) for name, field in Agent.model_fields.items()}
    return respond(
        proposal_view(draft)
        | {
            "body": draft.body,
            "savedReply": draft.saved_reply and draft.saved_reply.name,
            "policyRevision": policy_label(draft.policy),
            "followUp": bool(draft.follows_up),
            "metadata": json.loads(draft.metadata or "{}"),
            "agent": agent | {"cost": None if draft.cost is None else float(draft.cost)},
            "final": _final_view(request.auth, final),
            "finalText": final.body if final.state == DraftState.APPROVED and final.body else None,
            "decision": decision and _decision_view(decision),
            "delivery": delivery
            and delivery_view(delivery, channels_by_name(request.auth.tenant), request.auth.tenant),
        }
    )


def proposal_view(draft: Draft) -> dict[str, Any]:
    return {
        "draftId": str(draft.pk),
        "draftVersion": draft.version,
        "digest": draft.digest,
        "ticketId": draft.ticket.external_id,
        "ticketVersion": draft.ticket_revision,
        "state": draft.state,
        "warnings": draft.warnings,
        "reviewUrl": draft.url,
    }


def _final_view(actor: Actor, draft: Draft) -> dict[str, Any]:
    content = {
        field: getattr(draft, field) for field in ("digest", "state", "recipient", "subject", "body", "format", "cc")
    }
    content["attachments"] = list(map(file_view, draft.attachments))
    content["actions"] = [action_view(action, step) for action, step in steps_of(draft)]
    if not may_know_address(actor, draft.ticket, draft.recipient):
        content["recipient"] = None
    return {"draftId": str(draft.pk), "ticketVersion": draft.ticket_revision, **content}


def _decision_view(decision: Decision) -> dict[str, Any]:
    return {
        "verdict": decision.verdict,
        "reviewer": decision.reviewer_email,
        "role": decision.reviewer_role,
        "standing": bool(decision.standing_id),
        "reason": decision.reason or None,
        "note": decision.note,
        "decidedAt": decision.created_at,
    }


@router.get("/proposals", auth=Token(Permission.READ), response={200: Proposals, **PROBLEMS})
def list_proposals(
    request: Call, state: Annotated[DraftState, Word] | None = None, ticketId: str = "", cursor: str = ""
) -> HttpResponse:
    """Every version of every draft, newest first, 100 at a time. Scope: `draft`."""
    visible = visible_drafts(request.auth)
    drafts = newest_first(visible.exclude(ERASED).prefetch_related("ticket"), cursor, among=visible)
    if state:
        drafts = drafts.filter(state=state)
    if ticketId.strip():
        drafts = drafts.filter(ticket=access_ticket(request.auth, need=Permission.READ, external_id=ticketId.strip()))
    return respond(paged(drafts, _listed_proposal_view))


def _listed_proposal_view(draft: Draft) -> dict[str, Any]:
    return proposal_view(draft) | {
        "origin": draft.origin,
        "followUp": bool(draft.follows_up),
        "createdAt": draft.created_at,
    }
