from allauth.core import context
from allauth.mfa.totp import forms
from allauth.mfa.totp.internal.auth import SECRET_SESSION_KEY


class ActivateTOTPForm(forms.ActivateTOTPForm):
    """django-allauth makes a new key whenever the page is loaded, which spoils the one that was just scanned."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        session = context.request.session
        already_shown = session.get(SECRET_SESSION_KEY)
        super().__init__(*args, **kwargs)
        if already_shown:
            self.secret = already_shown
            session[SECRET_SESSION_KEY] = already_shown
