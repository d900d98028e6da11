import os
from functools import partial
from importlib.util import find_spec
from typing import Any

from django.conf import settings
from django.db import transaction

from approvals.catalogue.actions import save_action_kind
from approvals.catalogue.entries import catalogue_of
from approvals.delivery.actions.channels import save_channel
from conversations.actions.sources import save_source
from conversations.models import Source
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.vault import new_password
from supportdesk.core.tenants.access import Actor, save
from supportdesk.core.tenants.actions.people import add_member
from supportdesk.core.tenants.actions.tenants import change_settings, create_tenant
from supportdesk.core.tenants.actions.tokens import authenticate, create_token, give_secret
from supportdesk.core.tenants.models import Membership, Role, Scope, Tenant, Token
from supportdesk.ops.demo import memory, past, routine, shop, stories
from supportdesk.ops.demo.mailbox import start_mail_server
from supportdesk.ops.demo.stage import Story
from supportdesk.ops.management.commands import serve
from tickets.actions.policies import revise_policy


class Command(serve.Command):
    help = "Serve separate sample data, with a mailbox that shows what was sent. Each start makes new passwords."

    @transaction.atomic
    def greeting(self) -> str:
        if not settings.DEMO_MAILBOX:
            raise Invalid("Run it as `supportdesk demo`, which keeps its data apart.")
        known = Tenant.objects.filter(slug="acme").first()
        operator = Actor.command_line(known or create_tenant(operator=None, slug="acme", name="Acme"))
        at_first = {"from_address": "Acme Support <help@acme.example>", "signature": "Acme Support"}
        mail: dict[str, Any] = {} if known else at_first
        save_channel(actor=operator, name="email", new=not known, url=start_mail_server(), **mail)
        has_refund = "refund" in catalogue_of(operator.tenant_id)
        refund: dict[str, Any] = {} if has_refund else shop.REFUND
        save_action_kind(actor=operator, name="refund", new=not has_refund, url=shop.start_shop(), **refund)
        passwords = {role: new_password() for role in Role.values}
        people = {}
        for role, password in passwords.items():
            people[role] = add_member(
                actor=operator, email=f"{role}@example.com", role=role, password=password, operator=role == Role.ADMIN
            )
        token = _new_token(operator)
        if not known:
            self.tell("Making the sample data, once.")
            _tell_stories(operator, token, people)
        # The ports of the mail server and of an embedded database can differ from one start to the next.
        is_new = not operator.scoped(Source.objects.filter(name="n8n")).exists()
        save_source(actor=operator, name="n8n", new=is_new, url=os.environ["DATABASE_URL"], table=memory.TABLE)
        logins = "".join(f"  {f'{role}@example.com':<22}{password}\n" for role, password in passwords.items())
        url = f"{settings.SUPPORTDESK_URL}/admin/"
        return f"\nThe demo is running at {url}\nWhat it sends is at {url}mailbox/\n\n{logins}\n  TOKEN={token}\n"


def _new_token(operator: Actor) -> str:
    """A restart gives the same token a new secret, so that the standing approval which it has earned goes on."""
    token = operator.scoped(Token.objects.filter(name="n8n", revoked_at=None, expires_at=None)).order_by("pk").first()
    if not token:
        return create_token(actor=operator, name="n8n", scopes=Scope.values)
    secret = give_secret(token)
    save(token, by=operator)
    return secret


def _tell_stories(operator: Actor, token: str, people: dict[str, Membership]) -> None:
    change_settings(
        actor=operator, values={"hold_seconds": 0, "domains": ["acme.example"], "facts": bool(find_spec("fastembed"))}
    )
    for topic, instruction in stories.POLICIES.items():
        revise_policy(actor=operator, topic=topic, instruction=instruction)
    change_settings(actor=operator, values={"standing_approvals": True})
    reviewer, lead = (Actor.member(Membership.objects.get(pk=people[role].pk)) for role in (Role.REVIEWER, Role.LEAD))
    ticket = partial(Story, authenticate(token), reviewer)
    for chapter in (
        past.live_through,
        partial(routine.earn_a_standing_approval, lead=lead),
        stories.answered,
        partial(stories.erased, lead=lead),
        stories.in_trouble,
        stories.without_a_draft,
        stories.to_review,
        partial(routine.put_aside, lead=lead),
    ):
        chapter(ticket)
    memory.write_memory(authenticate(token))
    change_settings(actor=operator, values={"hold_seconds": 10})
