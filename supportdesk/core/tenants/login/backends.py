"""Every page reads its session and its user, so here those two reads are prepared statements."""

from typing import Any

from allauth.account.auth_backends import AuthenticationBackend
from django.contrib.sessions.backends import db
from django.utils import timezone

from supportdesk.core.lib.prepared import fetch_one
from supportdesk.core.tenants.models import User


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        session = fetch_one(self.model, "session_key = %s AND expire_date > %s", self.session_key, timezone.now())
        return self.decode(session.session_data) if session else super().load()


class Backend(AuthenticationBackend):
    def get_user(self, user_id: int) -> User | None:
        user = fetch_one(User, "id = %s", user_id)
        return user if user and self.user_can_authenticate(user) else None
