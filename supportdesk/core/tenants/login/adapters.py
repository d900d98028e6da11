"""Where django-allauth's habits give way to ours."""

import logging
import threading
import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.http import HttpRequest
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib import vault
from supportdesk.core.lib.errors import Forbidden, Refusal
from supportdesk.core.tenants.actions.invitations import accept_by_provider
from supportdesk.core.tenants.login.two_factor import is_required_of

logger = logging.getLogger(__name__)
FRESH_SECONDS = 300


def _send(mail: Any) -> None:
    try:
        mail.send()
    except OSError as error:
        logger.error("A password reset couldn't be mailed (%s). Check EMAIL_URL.", type(error).__name__)


class Accounts(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": _("That email and password don't match an account."),
        "too_many_login_attempts": _(
            "Ten wrong tries have locked this account. Reset its password, or wait 15 minutes."
        ),
        "too_many_codes": _(
            "Ten wrong codes have locked this account. Wait 15 minutes, or ask whoever runs this installation to run "
            "“supportdesk user unlock EMAIL”. A new password doesn't lift this lock."
        ),
        "enter_current_password": _("That isn't your current password."),
    }

    def validation_error(self, code: str, *args: object) -> Exception:
        """django-allauth has one message for both locks."""
        if code == "too_many_login_attempts" and self.request.resolver_match.url_name.startswith("mfa_"):
            code = "too_many_codes"
        return super().validation_error(code, *args)

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_reauthentication_required(self, **kwargs: object) -> bool:
        """A login of a moment ago is proof enough. So is single sign-on, for someone who has nothing else to give."""
        records = get_authentication_records(self.request, self.request.user)
        is_fresh = any(time.time() - record["at"] < FRESH_SECONDS for record in records)
        return not is_fresh and bool(self.get_reauthentication_methods(self.request.user))

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("admin:index")

    def get_reset_password_from_key_url(self, key: str) -> str:
        """Never from the Host header, which whoever asks for the mail chooses."""
        return settings.SUPPORTDESK_URL + reverse("account_reset_password_from_key", args=key.split("-", 1))

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        """Apart from the request, whose delay or failure would tell that the account exists."""
        threading.Thread(target=_send, args=[self.render_mail(template_prefix, email, context)]).start()

    def add_message(
        self, request: HttpRequest, level: int, message_template: str | None = None, *args: object, **kw: object
    ) -> None:
        if message_template not in ("account/messages/logged_in.txt", "account/messages/logged_out.txt"):
            super().add_message(request, level, message_template, *args, **kw)


class TwoFactor(DefaultMFAAdapter):
    encrypt = staticmethod(vault.encrypt)
    decrypt = staticmethod(vault.decrypt)
    error_messages = DefaultMFAAdapter.error_messages | {
        "cannot_delete_authenticator": _("A tenant that you belong to requires it."),
    }

    def can_delete_authenticator(self, authenticator: Any) -> bool:
        return not is_required_of(authenticator.user)


def _confirmed_email(sent: dict[str, Any]) -> str:
    """A provider's own word counts first. Microsoft Entra gives it as `xms_edov`, and only in the id token."""
    answers = [sent.get("userinfo") or {}, sent.get("id_token") or {}]
    email = next((str(each["email"]) for each in answers if each.get("email")), "")
    about_it = [each for each in answers if str(each.get("email", "")).lower() == email.lower()]
    said = [each[claim] for each in about_it for claim in ("email_verified", "xms_edov") if each.get(claim) is not None]
    if said and all(str(each).lower() in ("true", "1") for each in said):
        return email
    if said or not email:
        raise Forbidden("forbidden", gettext("Your provider didn't confirm your email address."))
    if email.rpartition("@")[2].lower() in settings.OIDC_DOMAINS:
        return email
    detail = gettext(
        "Your provider didn't confirm your email address, nor deny it. Whoever runs this installation can have it send "
        "the claim email_verified or, in Microsoft Entra, xms_edov. Or they can set SUPPORTDESK_OIDC_DOMAINS."
    )
    raise Forbidden("forbidden", detail)


class SingleSignOn(DefaultSocialAccountAdapter):
    """The provider vouches for an email, each time. No identity is linked to an account, so none can be planted."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        try:
            if sociallogin.state.get("process", "login") != "login":
                raise Forbidden("forbidden", gettext("Single sign-on is only for logging in."))
            email = _confirmed_email(sociallogin.account.extra_data)
            sociallogin.user = accept_by_provider(email=email, name=sociallogin.user.name)
        except Refusal as refusal:
            raise ImmediateHttpResponse(
                render(request, "admin/refusal.html", {"refusal": refusal}, status=refusal.status)
            ) from None

    def populate_user(self, request: HttpRequest, sociallogin: Any, data: dict[str, Any]) -> Any:
        sociallogin.user.name = str(data.get("name") or "")
        return sociallogin.user

    def on_authentication_error(self, request: HttpRequest, provider: object, *args: object, **kwargs: object) -> None:
        logger.warning("Single sign-on failed: %s", type(kwargs.get("exception") or kwargs.get("error")).__name__)
        raise ImmediateHttpResponse(render(request, "account/provider_failed.html", status=401))
