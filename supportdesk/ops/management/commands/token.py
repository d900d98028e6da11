from argparse import ArgumentParser

from django.utils import timezone

from supportdesk.core.lib.errors import Invalid, NotFound
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.actions.tokens import OVERLAP_HOURS, create_token, revoke_token, rotate_token
from supportdesk.core.tenants.models import Scope, Token
from supportdesk.ops.commands import DeskCommand, acting_on


class Command(DeskCommand):
    help = "Create, list, rotate or revoke API tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add, _, rotate, revoke = verbs = self.verbs(
            parser,
            add="Create a token and print it, once.",
            list="Print the tokens that work, with their last use and expiry.",
            rotate="Print a token's successor. The old one goes on working for a while.",
            revoke="End a token now.",
        )
        for verb in verbs:
            verb.add_argument("--tenant", required=True, metavar="SLUG")
        for verb in (rotate, revoke):
            verb.add_argument("name", metavar="NAME_OR_PREFIX")
        rotate.add_argument("--overlap-hours", type=float, default=OVERLAP_HOURS, metavar="N")
        add.add_argument("name")
        add.add_argument("--scope", action="append", default=[], type=str.lower, choices=Scope.values)
        add.add_argument("--team", action="append", default=[], metavar="NAME", help="Limit it to this team.")
        add.add_argument("--days", type=int, help="Let it expire.")

    def add(self, name: str, tenant: str, scope: list[str], team: list[str], days: int | None, **_: object) -> None:
        self.stdout.write(create_token(actor=acting_on(tenant), name=name, scopes=scope, teams=team, days=days))

    def rotate(self, name: str, tenant: str, overlap_hours: float, **_: object) -> None:
        actor = acting_on(tenant)
        token = _named([each for each in _working(actor) if not each.rotated_at], name)
        self.stdout.write(rotate_token(actor=actor, token_id=token.pk, hours=overlap_hours))

    def revoke(self, name: str, tenant: str, **_: object) -> None:
        actor = acting_on(tenant)
        revoke_token(actor=actor, token_id=_named(_working(actor), name).pk)
        self.tell("It is revoked.")

    def list(self, tenant: str, **_: object) -> None:
        for token in _working(acting_on(tenant)):
            used, ends = (
                f"{at:%Y-%m-%d %H:%M} UTC" if at else "never" for at in (token.last_used_at, token.expires_at)
            )
            self.stdout.write(f"{token.prefix}\t{token}\t{','.join(token.scopes)}\tlast used {used}\texpires {ends}")


def _working(actor: Actor) -> list[Token]:
    return [token for token in actor.scoped(Token.objects.order_by("pk")) if token.works_at(timezone.now())]


def _named(tokens: list[Token], name: str) -> Token:
    match [token for token in tokens if name.strip() in (token.name, token.prefix)]:
        case []:
            raise NotFound("working token")
        case [token]:
            return token
        case several:
            raise Invalid(
                f"Several tokens have that name. Give a prefix: {', '.join(each.prefix for each in several)}."
            )
